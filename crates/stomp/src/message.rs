//! A SEND as a stored message, and a stored message as a MESSAGE.
//!
//! Invariant: an attribute never appears under the name of a header of ours.

use bytes::BytesMut;
use fanq_broker::Cell;
use fanq_engine::Delivery;
use fanq_filter::Value;
use fanq_message::{Draft, DraftError, Payload};
use fanq_model::Timestamp;

use crate::wire::{Frame, FrameWriter, Version};

const OURS: [&str; 11] = [
    "ack",
    "content-length",
    "delivery-count",
    "destination",
    "expire-after",
    "message-id",
    "oci-message-id",
    "receipt",
    "subscription",
    "transaction",
    "visible-after",
];

pub(crate) fn draft(
    arena: &mut BytesMut,
    frame: &Frame,
    channel: &str,
) -> Result<Draft, DraftError> {
    let attributes = frame
        .headers
        .iter()
        .filter(|(name, _)| !matches!(name.as_str(), "destination" | "receipt" | "content-length"))
        .map(|(name, value)| (name.as_str(), Value::Text(value.as_bytes())));
    Draft::native(arena, channel, attributes, &frame.body)
}

/// What the messages of one subscription have in common.
pub(crate) struct Heading {
    pub(crate) version: Version,
    pub(crate) subscription: String,
    pub(crate) queue: String,
}

impl Heading {
    pub(crate) fn write(
        &self,
        out: &mut Vec<u8>,
        cell: &Cell,
        delivery: &Delivery,
        payload: &Payload,
    ) {
        let (head, receipt) = (payload.head(), cell.receipt(delivery.lease));
        let mut frame = FrameWriter::new(out, self.version, "MESSAGE");
        frame.header("subscription", &self.subscription);
        match head.channel {
            "" => frame.header("destination", &self.queue),
            channel => frame.header("destination", &format!("{}/{channel}", self.queue)),
        }
        if self.version == Version::V1_2 {
            frame.plain("message-id", delivery.lease.message.0);
            frame.plain("ack", receipt);
        } else {
            frame.plain("message-id", receipt);
        }
        frame.plain("oci-message-id", delivery.lease.message.0);
        frame.plain("delivery-count", delivery.count);
        frame.plain("visible-after", delivery.visible_after.0);
        frame.plain("expire-after", delivery.expires_at.unwrap_or(Timestamp::YEAR_9999).0);
        for (key, field) in head.attributes().entries() {
            let name = String::from_utf8_lossy(key);
            let text = field.value().and_then(|value| value.text());
            if let Some(text) = text.filter(|_| is_free(&name, OURS)) {
                frame.header(&name, &String::from_utf8_lossy(&text));
            }
        }
        frame.end_with(payload.body());
    }
}

/// Some clients trim names or ignore their case, and let the last of two win.
pub(crate) fn is_free<'a>(name: &str, taken: impl IntoIterator<Item = &'a str>) -> bool {
    let name = name.trim_matches(|it: char| it.is_whitespace() || it.is_control());
    !name.is_empty() && !taken.into_iter().any(|ours| ours.eq_ignore_ascii_case(name))
}
