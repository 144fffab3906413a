//! The attributes by which a publisher asks something of the broker. They stay on the message.

use std::borrow::Cow;
use std::time::Duration;

use crate::draft::{DraftError, MAX_MILLIS};
use crate::payload::Head;
use crate::table::{Field, Table};

pub const DELAY: &str = "x-delay";
pub const DEDUP_ID: &str = "x-dedup-id";
pub const CHANNEL: &str = "x-channel";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directives<'a> {
    pub delay: Duration,
    pub dedup_id: Option<Cow<'a, [u8]>>,
    pub(crate) channel: Option<Cow<'a, [u8]>>,
}

impl<'a> Directives<'a> {
    /// Of a repeated key the first counts, as it does for a filter.
    #[inline]
    pub(crate) fn read(attributes: Table<'a>) -> Result<Self, DraftError> {
        if !attributes.entries().any(|(key, _)| key.starts_with(b"x-")) {
            return Ok(Self::default());
        }
        let text = |key: &'static str| match attributes.field(key).and_then(Field::value) {
            None => Ok(None),
            Some(value) => match value.text() {
                Some(text) => Ok(Some(text).filter(|text| !text.is_empty())),
                None => Err(DraftError::BadDirective(key)),
            },
        };
        let delay = text(DELAY)?.map(|text| parse_delay(&text)).transpose()?.unwrap_or_default();
        Ok(Self { delay, dedup_id: text(DEDUP_ID)?, channel: text(CHANNEL)? })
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
        let attributes =
            if self.notes.dead_lettered { Table::default() } else { self.attributes() };
        Directives::read(attributes).unwrap_or_default()
    }
}
