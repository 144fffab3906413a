//! A message on its way in, prepared by a front end.

use bytes::BytesMut;
use fanq_filter::Value;

use crate::directives::Directives;
use crate::payload::Payload;
use crate::properties::{Properties, Property};
use crate::table::{Array, Table, TableWriter};

/// An attribute's key is an AMQP short string.
pub const MAX_KEY_BYTES: usize = 255;
pub const MAX_CHANNEL_CHARS: usize = 255;

/// The longest TTL, delay or timeout: ten years, as in RabbitMQ.
pub const MAX_MILLIS: u64 = 315_360_000_000;
const TRANSIENT: &[u8] = &[1];
const PERSISTENT: &[u8] = &[2];

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DraftError {
    #[error("an attribute's key has {0} bytes; shorten it to at most {MAX_KEY_BYTES}")]
    KeyTooLong(usize),
    #[error("the channel id has {0} characters; shorten it to at most {MAX_CHANNEL_CHARS}")]
    ChannelTooLong(usize),
    #[error("invalid expiration '{0}': give a whole number of milliseconds, at most {MAX_MILLIS}")]
    BadExpiration(String),
    #[error("invalid x-delay {0:?}: give a number of milliseconds, at most {MAX_MILLIS}")]
    BadDelay(String),
}

/// Where a message was sent. Each part may be empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Envelope<'a> {
    pub exchange: &'a str,
    pub routing_key: &'a str,
    pub channel: &'a str,
    pub notes: Notes<'a>,
}

/// What the broker keeps with a message and never shows a consumer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Notes<'a> {
    /// The routing keys of the `BCC` header.
    pub blind_keys: Array<'a>,
    /// The broker made this copy, so its `x-death` header can be believed.
    pub dead_lettered: bool,
    /// A dead-letter routing key has replaced the keys of its `CC` header.
    pub ignores_cc: bool,
}

#[derive(Clone, Debug)]
pub struct Draft {
    pub payload: Payload,
    /// The body and the attributes' keys and values.
    pub size: u32,
    pub priority: u8,
    /// How long the message may wait, in milliseconds.
    pub ttl_ms: Option<u64>,
    /// It says delivery mode 1. Each queue decides whether that lets a restart drop it.
    pub transient: bool,
    /// Whether `Head::directives` has a delay or a dedup id.
    pub has_directives: bool,
}

impl Draft {
    /// A persistent message from a protocol that has only attributes and a body. `arena` is
    /// scratch space: pass the same one for each message of a batch.
    pub fn native<'a>(
        arena: &mut BytesMut,
        channel: &str,
        attributes: impl IntoIterator<Item = (&'a str, Value<'a>)>,
        body: &[u8],
    ) -> Result<Self, DraftError> {
        let mut headers = TableWriter::default();
        for (key, value) in attributes {
            if key.len() > MAX_KEY_BYTES {
                return Err(DraftError::KeyTooLong(key.len()));
            }
            headers.put_value(key, value);
        }
        Directives::check(headers.table(), channel)?;
        let mut properties = Properties::default();
        properties.set(Property::Headers, Some(headers.table().0).filter(|all| !all.is_empty()));
        properties.set(Property::DeliveryMode, Some(PERSISTENT));
        let envelope = Envelope { channel, ..Envelope::default() };
        Self::new(arena, envelope, &properties, &properties.to_vec(), body)
    }

    /// `encoded` holds the bytes of `properties`, which are stored as they are.
    pub fn new(
        arena: &mut BytesMut,
        envelope: Envelope<'_>,
        properties: &Properties<'_>,
        encoded: &[u8],
        body: &[u8],
    ) -> Result<Self, DraftError> {
        let asking =
            if envelope.notes.dead_lettered { Table::default() } else { properties.headers() };
        let directives = Directives::read(asking);
        let envelope = match &directives.channel {
            Some(channel) if envelope.channel.is_empty() => Envelope { channel, ..envelope },
            _ => envelope,
        };
        Ok(Self {
            has_directives: !directives.delay.is_zero() || directives.dedup_id.is_some(),
            ..Self::of(Payload::write(arena, envelope, encoded, body), properties)?
        })
    }

    /// A stored message on its way to another queue, byte for byte. Its directives have had their
    /// effect, so it is not taken for a repeat.
    pub fn moved(payload: &Payload) -> Self {
        let properties = Properties::parse(payload.head().properties).unwrap_or_default();
        Self::of(payload.clone(), &properties).expect("its expiration was accepted before")
    }

    #[inline]
    fn of(payload: Payload, properties: &Properties<'_>) -> Result<Self, DraftError> {
        Ok(Self {
            ttl_ms: properties.get(Property::Expiration).map(parse_expiration).transpose()?,
            priority: properties.get(Property::Priority).map_or(0, |byte| byte[0]),
            transient: properties.get(Property::DeliveryMode) == Some(TRANSIENT),
            has_directives: false,
            size: u32::try_from(payload.body().len() + properties.headers().size())
                .unwrap_or(u32::MAX),
            payload,
        })
    }
}

fn parse_expiration(text: &[u8]) -> Result<u64, DraftError> {
    let text = String::from_utf8_lossy(text);
    let millis = text.parse().ok().filter(|&millis| millis <= MAX_MILLIS);
    millis.ok_or_else(|| DraftError::BadExpiration(text.into_owned()))
}
