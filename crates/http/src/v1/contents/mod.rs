//! A stored message as `/v1` shows it, and the draft of one that is given in the same form.
//!
//! Invariant: what is shown makes the same message again, but for the order of its headers.

mod draft;
mod headers;

use data_encoding::BASE64;
use fanq_client::types::{AmqpProperties, Message};
use fanq_message::{Payload, Properties, Property};

pub(super) use self::draft::draft;
use crate::oci::messages::metadata::attribute_texts;

/// All that the sender gave. The id, the times and the state are left to the caller.
pub fn message_contents(payload: &Payload) -> Message {
    let (head, text) = (payload.head(), str::from_utf8(payload.body()));
    let stored = Properties::parse(head.properties).unwrap_or_default();
    let properties = AmqpProperties::of(&stored);
    let name = |bytes: &[u8]| (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into());
    Message {
        content: Some(text.map_or_else(|_| BASE64.encode(payload.body()), Into::into)),
        content_encoding: text.is_err().then(|| "base64".into()),
        attributes: attribute_texts(stored.headers()),
        attribute_types: stored
            .get(Property::Headers)
            .and_then(|_| headers::types(stored.headers())),
        channel_id: name(head.channel.as_bytes()),
        exchange: name(head.exchange),
        routing_key: name(head.routing_key),
        properties: (properties != AmqpProperties::persistent()).then(|| properties.into()),
        ..Message::default()
    }
}
