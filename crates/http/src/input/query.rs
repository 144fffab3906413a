//! Checks the parameters of a query string. Unknown ones are ignored.

use std::borrow::Cow;
use std::time::Duration;

use fanq_model::bounds::Bounds;
use fanq_model::text::quoted;

use crate::server::error::{ApiError, Code};

#[derive(Clone, Copy)]
pub(crate) struct Query<'a>(pub(crate) &'a str);

impl<'a> Query<'a> {
    pub(crate) fn names(self) -> impl Iterator<Item = Cow<'a, str>> {
        form_urlencoded::parse(self.0.as_bytes()).map(|(name, _)| name)
    }

    /// Each value of a parameter that may be repeated.
    pub(crate) fn all(self, name: &str) -> impl Iterator<Item = Cow<'a, str>> {
        let pairs = form_urlencoded::parse(self.0.as_bytes());
        pairs.filter(move |(key, _)| key == name).map(|(_, value)| value)
    }

    pub(crate) fn text(self, name: &str) -> Option<Cow<'a, str>> {
        self.all(name).next()
    }

    pub(crate) fn text_of(self, name: &str, chars: Bounds) -> Result<Option<String>, ApiError> {
        self.text(name)
            .map(|text| super::within(name, chars.check_chars(&text)).map(|()| text.into_owned()))
            .transpose()
    }

    pub(crate) fn word<T: Copy>(
        self,
        name: &str,
        words: &[(&str, T)],
    ) -> Result<Option<T>, ApiError> {
        self.text(name).map(|given| super::choose(name, &given, words)).transpose()
    }

    pub(crate) fn integer(self, name: &str, range: Bounds) -> Result<Option<u32>, ApiError> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let given = text.parse().map_err(|_| {
            let text = quoted(&text);
            Code::InvalidParameter.because(format!("{name} must be an integer, not {text}"))
        })?;
        super::integer(name, given, range).map(Some)
    }

    pub(crate) fn seconds(self, name: &str, range: Bounds) -> Result<Option<Duration>, ApiError> {
        Ok(self.integer(name, range)?.map(|seconds| Duration::from_secs(seconds.into())))
    }
}
