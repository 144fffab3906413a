//! Sending, receiving, settling and looking at messages.

use serde_json::value::RawValue;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::types::{AmqpProperties, TypedValue};

/// Strings and numbers, kept as they were written, since parsing would round a long number.
pub type Attributes = BTreeMap<String, Box<RawValue>>;

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewMessages {
    pub messages: Vec<NewMessage>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewMessage {
    pub content: String,
    /// `base64` for a body that is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_encoding: Option<String>,
    /// Strings and numbers, for filters to look at.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub attributes: Attributes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel_id: Option<String>,
    /// The AMQP types of some of `attributes`, and any voids.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribute_types: Option<Vec<TypedValue>>,
    /// What a consumer is told. The message goes to this queue alone, whatever it says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    /// What filters read and a consumer is told.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    /// All that it is to have; by default `deliveryMode` 2 alone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Box<AmqpProperties>>,
}

impl NewMessage {
    /// Whether it has nothing that only AMQP knows of.
    pub fn is_plain(&self) -> bool {
        self.attribute_types.is_none()
            && self.exchange.is_none()
            && self.routing_key.is_none()
            && self.properties.is_none()
    }
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sent {
    pub queue_id: String,
    pub messages: Vec<Confirmation>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Confirmation {
    pub id: u64,
    /// In the year 9999 if it is kept for ever.
    pub expire_after: String,
    /// Absent if a group took it.
    #[serde(default, skip_serializing_if = "Outcome::is_accepted")]
    pub outcome: Outcome,
    /// Its dedup id was seen before, so nothing was stored, and this is the first message.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_repeat: bool,
}

/// `accepted` by at least one group; else `kept` as unmatched, or `dropped`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Accepted,
    Kept,
    Dropped,
}

impl Outcome {
    fn is_accepted(&self) -> bool {
        *self == Self::Accepted
    }
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receive {
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// `live` (the default) or `dead`.
    pub from: Option<String>,
    /// The most to take, by default 1. The server may have a lower limit.
    pub limit: Option<u32>,
    /// How long to wait for the first; by default the queue's poll timeout.
    pub timeout_in_seconds: Option<u32>,
    /// How long they stay hidden from others; by default the queue's time.
    pub visibility_in_seconds: Option<u32>,
    /// Only this channel.
    pub channel_id: Option<String>,
    /// Only the messages that match; the others stay where they are.
    pub filter: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Received {
    pub queue_id: String,
    pub consumer_group_id: String,
    pub messages: Vec<Message>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Receipts {
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// `live` (the default) or `dead`, as when they were received.
    pub from: Option<String>,
    pub receipts: Vec<String>,
    /// Only to extend, which needs it: how long from now the leases last.
    pub visibility_in_seconds: Option<u32>,
}

/// A bad receipt fails alone.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settled {
    pub failures: u64,
    /// One for each receipt.
    pub entries: Vec<Settlement>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Settlement {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible_after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PeekQuery {
    /// The cell (virtual host); by default any for a queue, and `/` for an exchange.
    pub cell: Option<String>,
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// `live` (the default), `dead`, `unmatched` or `history`.
    pub from: Option<String>,
    /// Only the messages that match.
    pub filter: Option<String>,
    /// Only messages with a higher id.
    pub after: Option<u64>,
    /// From 1 to 1000; by default 100.
    pub limit: Option<u32>,
}

/// The oldest first.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MessagePage {
    pub items: Vec<Message>,
    /// The `after` of the next page, or null on the last.
    pub next: Option<u64>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: u64,
    /// Absent only if the message is `unreadable`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// `base64` when the body is not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_encoding: Option<String>,
    pub attributes: BTreeMap<String, String>,
    /// Of the attributes that are not just text. Empty for an empty table of AMQP headers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attribute_types: Option<Vec<TypedValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel_id: Option<String>,
    /// Absent for the default exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    /// Absent if `deliveryMode` 2 is the only one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Box<AmqpProperties>>,
    /// Deliveries so far. Absent where no one group is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery_count: Option<u32>,
    pub created_at: String,
    pub expire_after: String,
    /// Of a peek at one group: `waiting`, `inFlight` or `delayed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
    /// When the lease or the delay ends. An AMQP delivery has no such time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub visible_after: Option<String>,
    /// Of a message that was received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub death: Option<Death>,
    /// Why the stored bytes cannot be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
}

impl Message {
    /// The exchange, the routing key and the properties as text, under names such as `routing-key`.
    pub fn property_texts(&self) -> impl Iterator<Item = (&'static str, String)> {
        let envelope = [("exchange", &self.exchange), ("routing-key", &self.routing_key)];
        let envelope = envelope.into_iter().filter_map(|(name, text)| Some((name, text.clone()?)));
        envelope.chain(self.properties.iter().flat_map(|properties| properties.texts()))
    }
}

/// Why and when a dead letter died.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Death {
    /// `delivery_limit`, `rejected`, `expired`, `maxlen` or `unreadable`.
    pub reason: String,
    pub time: String,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Redrive {
    /// `dead` (the default) or `unmatched`.
    pub from: Option<String>,
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// Only the messages that match.
    pub filter: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Redriven {
    pub moved: u64,
    /// Those that the filter passed over, or that still match no group.
    pub stayed: u64,
}
