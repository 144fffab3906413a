//! The attributes by which a publisher asks something of the broker. They stay on the message.

use std::borrow::Cow;
use std::time::Duration;

use crate::draft::{DraftError, MAX_CHANNEL_CHARS, MAX_MILLIS};
use crate::payload::Head;
use crate::table::Table;

pub const DELAY: &str = "x-delay";
pub const DEDUP_ID: &str = "x-dedup-id";
pub const CHANNEL: &str = "x-channel";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directives<'a> {
    pub delay: Duration,
    pub dedup_id: Option<Cow<'a, [u8]>>,
    pub(crate) channel: Option<String>,
}

impl<'a> Directives<'a> {
    /// A value that cannot be used asks for nothing, since it may be an application's own header.
    /// Of a repeated key the first counts, as it does for a filter.
    #[inline]
    pub(crate) fn read(attributes: Table<'a>) -> Self {
        if !attributes.entries().any(|(key, _)| key.starts_with(b"x-")) {
            return Self::default();
        }
        let text = |key| text_of(attributes, key);
        Self {
            delay: text(DELAY).and_then(|text| parse_delay(&text).ok()).unwrap_or_default(),
            dedup_id: text(DEDUP_ID),
            channel: text(CHANNEL)
                .map(|name| String::from_utf8_lossy(&name).into_owned())
                .filter(|name| check_channel(name).is_ok()),
        }
    }

    /// Refuses what `read` would pass over, for the protocols in which these keys are fanq's alone.
    pub fn check(attributes: Table<'_>, channel: &str) -> Result<(), DraftError> {
        text_of(attributes, DELAY).map(|text| parse_delay(&text)).transpose()?;
        match text_of(attributes, CHANNEL) {
            Some(named) if channel.is_empty() => check_channel(&String::from_utf8_lossy(&named)),
            _ => check_channel(channel),
        }
    }
}

fn text_of<'a>(attributes: Table<'a>, key: &str) -> Option<Cow<'a, [u8]>> {
    attributes.field(key)?.value()?.text().filter(|text| !text.is_empty())
}

fn check_channel(name: &str) -> Result<(), DraftError> {
    match name.chars().count() {
        ..=MAX_CHANNEL_CHARS => Ok(()),
        chars => Err(DraftError::ChannelTooLong(chars)),
    }
}

/// RabbitMQ's delay plugin marks a message that it has released by negating the header, so a
/// negative delay is none.
fn parse_delay(text: &[u8]) -> Result<Duration, DraftError> {
    let text = String::from_utf8_lossy(text);
    match text.parse::<f64>() {
        Ok(millis) if millis.is_finite() && millis <= MAX_MILLIS as f64 => {
            Ok(Duration::from_millis(millis.ceil() as u64))
        }
        _ => Err(DraftError::BadDelay(text.chars().take(40).collect())),
    }
}

impl<'a> Head<'a> {
    /// A copy for a dead-letter exchange is neither delayed again nor a repeat of its original.
    pub fn directives(&self) -> Directives<'a> {
        let attributes = if self.notes.dead_lettered { Table::default() } else { self.headers() };
        Directives::read(attributes)
    }
}
