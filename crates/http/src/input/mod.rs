//! Reads bodies and query strings. Every refusal names the field and the rule.

mod fields;
mod json;
mod query;
mod settings;

use std::fmt::Display;

use fanq_model::bounds::Bounds;
use fanq_model::text::quoted;

use crate::server::error::{ApiError, Code};

pub(crate) use fields::{Field, Object};
pub(crate) use json::Document;
pub(crate) use query::Query;
pub(crate) use settings::read_settings;

/// The meaning of one of a closed set of words. Case is ignored, because Terraform passes on
/// whatever its user wrote.
pub(crate) fn choose<T: Copy>(
    name: impl Display,
    given: &str,
    words: &[(&str, T)],
) -> Result<T, ApiError> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(given));
    found.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let words: Vec<_> = words.iter().map(|&(word, _)| word).collect();
        let (words, given) = (words.join(", "), quoted(given));
        Code::InvalidParameter.because(format!("{name} must be one of {words}, not {given}"))
    })
}

/// `checked` is from one of the checks of [`Bounds`].
pub(crate) fn within(name: impl Display, checked: Result<(), String>) -> Result<(), ApiError> {
    checked.map_err(|why| Code::InvalidParameter.because(format!("{name} {why}")))
}

pub(crate) fn integer(name: impl Display, given: i128, bounds: Bounds) -> Result<u32, ApiError> {
    within(name, bounds.check(given)).map(|()| given as u32)
}
