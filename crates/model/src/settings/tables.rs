//! The tables. Their order is that of an export, of `--help` and of the console's form.

use std::time::Duration;

use super::Code::{Apart, Argument, Field as Stored};
use super::Kind::{self, Choice, Count, Flag, Millis, Seconds, ShortText, Size, Window};
use super::value::Field;
use super::{Code, InOci, Invalid, Patch, Setting, Settings, Value};
use crate::bounds::Bounds;
use crate::declaration::{Overflow, TagMatch};
use crate::exchange::{ExchangeInfo, ExchangeKind};
use crate::group::GroupSettings;
use crate::queue::{Capability, QueueSettings};

const QUEUE_TYPES: &[&str] = &["classic", "quorum"];
const STRATEGIES: &[&str] = &["at-most-once", "at-least-once"];

/// Each is a setting's name, whether it is at fault, and why.
fn first_conflict<T: Settings>(
    conflicts: impl IntoIterator<Item = (&'static str, bool, &'static str)>,
) -> Result<(), Invalid> {
    let conflict = conflicts.into_iter().find(|&(_, holds, _)| holds);
    conflict.map_or(Ok(()), |(name, _, why)| Err(T::setting(name).invalid(why)))
}

/// `row!(name, JSON field, kind, field.of.the.struct, code)`, or with two closures for the field.
macro_rules! row {
    ($name:literal, $json:literal, $kind:expr, $($field:ident).+, $code:expr) => {
        Setting::new($name, $json, $kind, $code, |it: &Self| it.$($field).+.to_value(), |it, value| {
            it.$($field).+ = Field::from_value(value).expect("a value of the row's kind");
        })
    };
    ($name:literal, $json:literal, $kind:expr, $get:expr, $set:expr, $code:expr) => {
        Setting::<Self>::new($name, $json, $kind, $code, $get, $set)
    };
}

impl<T> Setting<T> {
    const fn new(
        name: &'static str,
        json: &'static str,
        kind: Kind,
        code: Code,
        get: fn(&T) -> Value,
        set: fn(&mut T, Value),
    ) -> Self {
        let (argument, unset, is_fixed, in_oci) = (None, None, false, InOci::Ignored);
        Self {
            name,
            json,
            argument,
            code,
            kind,
            unset,
            is_fixed,
            in_oci,
            label: "",
            help: "",
            get,
            set,
        }
    }

    const fn argument(self, argument: &'static str) -> Self {
        Self { argument: Some(argument), ..self }
    }

    const fn or(self, unset: &'static str) -> Self {
        Self { unset: Some(unset), ..self }
    }

    const fn fixed(self) -> Self {
        Self { is_fixed: true, ..self }
    }

    /// One of OCI's own.
    const fn oci(self) -> Self {
        Self { in_oci: InOci::TakenAndShown, ..self }
    }

    const fn added_to_oci(self) -> Self {
        Self { in_oci: InOci::Taken, ..self }
    }

    const fn about(self, label: &'static str, help: &'static str) -> Self {
        Self { label, help, ..self }
    }
}

#[rustfmt::skip]
impl Settings for QueueSettings {
    const TABLE: &[Setting<Self>] = &[
        row!("display-name", "displayName", Kind::Name, display_name, Apart).oci()
            .about("Name", "A queue keeps its first name as its AMQP name"),
        row!("compartment", "compartmentId", Kind::Compartment, compartment, Apart).oci()
            .about("Compartment", "The compartment that OCI's clients find it in, or its cell's name"),
        row!("retention", "retentionInSeconds", Seconds(Bounds::RETENTION_SECONDS), retention, Stored(1))
            .or("forever").oci().argument("x-retention")
            .about("Retention", "How long a message is kept once it is due"),
        row!("visibility", "visibilityInSeconds", Seconds(Bounds::VISIBILITY_SECONDS), visibility, Stored(2))
            .oci().argument("x-visibility")
            .about("Visibility timeout", "How long a message that REST or STOMP received stays hidden from others"),
        row!("poll-timeout", "timeoutInSeconds", Seconds(Bounds::POLL_SECONDS), poll_timeout, Stored(3))
            .oci().argument("x-poll-timeout")
            .about("Poll timeout", "How long a receive waits if its client does not say"),
        row!("max-deliveries", "deadLetterQueueDeliveryCount", Count(Bounds::DELIVERIES), max_deliveries, Stored(4))
            .oci().argument("x-max-deliveries")
            .about("Maximum of deliveries", "Deliveries before a message becomes a dead letter; 0 is no maximum"),
        row!("channel-limit", "channelConsumptionLimit", Count(Bounds::new(1, 100)), channel_percent, Stored(5))
            .oci().argument("x-channel-limit")
            .about("Channel limit", "The percentage of the server's --max-queue-bytes that one channel may fill"),
        row!("consumer-groups", "hasConsumerGroups", Flag,
            |it| Value::Flag(it.primary_options().is_some()),
            |it, on| it.switch(Capability::ConsumerGroups(Default::default()), on == Value::Flag(true)), Apart)
            .about("Consumer groups", "OCI's capability, which the first group turns on"),
        row!("large-messages", "hasLargeMessages", Flag,
            |it| Value::Flag(it.capabilities.contains(&Capability::LargeMessages)),
            |it, on| it.switch(Capability::LargeMessages, on == Value::Flag(true)), Apart)
            .about("Large messages", "OCI's capability, which matters only under --oci-limits"),
        row!("encryption-key", "customEncryptionKeyId", Kind::EncryptionKey, encryption_key, Stored(6)).oci()
            .about("Encryption key", "Only stored, and only under --oci-limits"),
        // The engine reads `None` as the server's default, and the empty name as none.
        row!("tag-header", "tagHeader", ShortText,
            |it| it.tag_header.clone().filter(|name| !name.is_empty()).to_value(),
            |it, name| it.tag_header = Some(name.as_text().unwrap_or_default().into()), Stored(10))
            .or("").added_to_oci().argument("x-tag-header")
            .about("Tag header", "The attribute that holds each later message's tag, by which AMQP consumers share the queue"),
        row!("tag-match", "tagMatch", Choice(TagMatch::NAMES),
            |it| it.tag_match.unwrap_or_default().to_value(),
            |it, how| it.tag_match = Field::from_value(how), Stored(11))
            .added_to_oci().argument("x-tag-match")
            .about("Tag match", "How an AMQP consumer tag names the tags that it takes"),
        row!("keep-unmatched", "keepUnmatched", Flag, keep_unmatched, Stored(13))
            .added_to_oci().argument("x-keep-unmatched")
            .about("Keep unmatched messages", "Keep the messages that no group takes, for a redrive or a backfill"),
        row!("max-unmatched-bytes", "maxUnmatchedBytes", Size, max_unmatched_bytes, Stored(14))
            .added_to_oci().argument("x-max-unmatched-bytes")
            .about("Size of the unmatched", "The size past which the oldest unmatched messages are dropped"),
        row!("dedup-window", "dedupWindowInSeconds", Window(Bounds::INT32), dedup_window, Stored(15))
            .added_to_oci().argument("x-dedup-window")
            .about("De-duplication window", "How long a dedup id is remembered; 0 turns de-duplication off"),
        row!("ordered", "ordered", Flag, ordered, Stored(16))
            .added_to_oci().argument("x-ordered")
            .about("Ordered channels", "Give out one message of a channel at a time, in each group"),
        row!("history", "historyInSeconds", Seconds(Bounds::INT32), |it| it.history.to_value(),
            |it, span| it.history = Field::from_value(span).filter(|span: &Duration| !span.is_zero()), Stored(24))
            .or("off").argument("x-history")
            .about("History", "How long every message is kept, also once it is consumed, for a trace or a replay"),
        row!("max-history-bytes", "maxHistoryBytes", Size, max_history_bytes, Stored(25))
            .argument("x-max-history-bytes")
            .about("Size of the history", "The size past which the oldest history goes early"),
        row!("auto-delete", "autoDelete", Flag, declaration.auto_delete, Apart).fixed()
            .about("Auto-delete", "Delete the queue when its last AMQP consumer leaves"),
        row!("queue-type", "queueType", Choice(QUEUE_TYPES),
            |it| Value::text(it.declaration.queue_type()),
            |it, name| it.declaration.quorum = name.as_text() == Some(QUEUE_TYPES[1]), Apart)
            .fixed().argument("x-queue-type")
            .about("Queue type", "Which of RabbitMQ's types it behaves as"),
        row!("message-ttl", "messageTtlInMilliseconds", Millis(Bounds::MILLIS), declaration.message_ttl, Argument(1))
            .or("none").argument("x-message-ttl")
            .about("Message TTL", "How long a message may wait before it expires or is dead-lettered"),
        row!("expires", "expiresInMilliseconds", Millis(Bounds::MILLIS.from(1)), declaration.expires, Argument(2))
            .or("none").argument("x-expires")
            .about("Expiry when unused", "Delete the queue, with its messages, once it has been unused this long"),
        row!("max-length", "maxLength", Count(Bounds::new(0, i64::MAX as i128)), declaration.max_length, Argument(3))
            .or("none").argument("x-max-length")
            .about("Length limit", "The most messages that may wait in a group"),
        row!("max-length-bytes", "maxLengthBytes", Size, declaration.max_length_bytes, Argument(4))
            .or("none").argument("x-max-length-bytes")
            .about("Size limit", "The most bytes of bodies that may wait in a group"),
        row!("overflow", "overflow", Choice(Overflow::NAMES), declaration.overflow, Argument(5))
            .or("none").argument("x-overflow")
            .about("Overflow", "What a full group does; without this, it drops its oldest message"),
        row!("dead-letter-exchange", "deadLetterExchange", ShortText, declaration.dead_letter_exchange, Argument(6))
            .or("none").argument("x-dead-letter-exchange")
            .about("Dead-letter exchange", "Where rejected, expired and surplus messages are published"),
        row!("dead-letter-routing-key", "deadLetterRoutingKey", ShortText, declaration.dead_letter_routing_key, Argument(7))
            .or("none").argument("x-dead-letter-routing-key")
            .about("Dead-letter routing key", "The key that they get in place of their own"),
        row!("dead-letter-strategy", "deadLetterStrategy", Choice(STRATEGIES),
            |it| Value::text(STRATEGIES[usize::from(it.declaration.at_least_once)]),
            |it, name| it.declaration.at_least_once = name.as_text() == Some(STRATEGIES[1]), Argument(12))
            .argument("x-dead-letter-strategy")
            .about("Dead-letter strategy", "Whether a quorum queue keeps a dead letter until a queue has taken it"),
        row!("max-priority", "maxPriority", Count(Bounds::new(0, 255)), declaration.max_priority, Argument(8))
            .or("none").fixed().argument("x-max-priority")
            .about("Highest priority", "Messages with a higher priority, up to this one, go first"),
        row!("single-active-consumer", "singleActiveConsumer", Flag, declaration.single_active_consumer, Argument(9))
            .or("none").fixed().argument("x-single-active-consumer")
            .about("Single active consumer", "Deliver to one AMQP consumer of a group at a time"),
        row!("delivery-limit", "deliveryLimit", Count(Bounds::new(i64::MIN as i128, i64::MAX as i128)), declaration.delivery_limit, Argument(10))
            .or("none").argument("x-delivery-limit")
            .about("Delivery limit", "A quorum queue's redeliveries, which set its maximum of deliveries; -1 is no limit"),
        row!("consumer-timeout", "consumerTimeoutInMilliseconds", Millis(Bounds::MILLIS.from(1)), declaration.consumer_timeout, Argument(11))
            .or("none").argument("x-consumer-timeout")
            .about("Consumer timeout", "How long a later AMQP consumer has to acknowledge, in place of the server's time"),
        row!("freeform-tags", "freeformTags", Kind::FreeformTags, labels.freeform, Apart).oci()
            .about("Free-form tags", "OCI's tags, as JSON"),
        row!("defined-tags", "definedTags", Kind::DefinedTags, labels.defined, Apart).oci()
            .about("Defined tags", "OCI's tags by namespace, as JSON"),
    ];

    /// What an AMQP declare refuses is refused everywhere, or no client could declare the queue again.
    fn reconcile(&mut self, given: &Patch<Self>) -> Result<(), Invalid> {
        const NOT_QUORUM: &str = "is not allowed in a quorum queue; leave one of the two out";
        let it = &self.declaration;
        let sets_a_limit = ["queue-type", "delivery-limit"].iter().any(|name| given.get(name).is_some());
        if sets_a_limit && given.get("max-deliveries").is_none() {
            self.max_deliveries = it.max_deliveries();
        }
        first_conflict::<Self>([
            ("auto-delete", it.quorum && it.auto_delete, NOT_QUORUM),
            ("max-priority", it.quorum && it.max_priority.is_some(), NOT_QUORUM),
            ("delivery-limit", !it.quorum && it.delivery_limit.is_some(),
                r#"needs queue-type = "quorum"; add that, or use max-deliveries"#),
            ("dead-letter-strategy", !it.quorum && it.at_least_once,
                r#"needs queue-type = "quorum"; add that, or leave the strategy out"#),
            ("dead-letter-routing-key", it.dead_letter_routing_key.is_some() && it.dead_letter_exchange.is_none(),
                "needs dead-letter-exchange; add that, or remove the key"),
        ])
    }
}

#[rustfmt::skip]
impl Settings for GroupSettings {
    const TABLE: &[Setting<Self>] = &[
        row!("name", "displayName", Kind::Name, name, Apart).oci()
            .about("Name", "The group's name, in which letter case does not count"),
        row!("filter", "filter", Kind::Filter, filter, Stored(1)).oci()
            .about("Filter", "Which later messages the group gets; an empty filter takes all"),
        row!("enabled", "isEnabled", Flag, enabled, Stored(2)).added_to_oci()
            .about("Enabled", "Take and deliver messages; a disabled group misses all that is published meanwhile"),
        row!("paused", "isPaused", Flag, paused, Stored(6))
            .about("Paused", "Deliver nothing, and go on collecting messages"),
        row!("max-deliveries", "deadLetterQueueDeliveryCount", Count(Bounds::DELIVERIES), max_deliveries, Stored(3))
            .or("inherit").oci()
            .about("Maximum of deliveries", "Deliveries before a message becomes a dead letter; 0 is no maximum"),
        row!("backoff", "backoff", Kind::Backoff, backoff, Stored(5)).or("none").added_to_oci()
            .about("Backoff", "How long a message rests after a failed delivery: LEAST..MOST, doubling each time, or one duration"),
        row!("freeform-tags", "freeformTags", Kind::FreeformTags, labels.freeform, Apart).oci()
            .about("Free-form tags", "OCI's tags, as JSON"),
        row!("defined-tags", "definedTags", Kind::DefinedTags, labels.defined, Apart).oci()
            .about("Defined tags", "OCI's tags by namespace, as JSON"),
    ];
}

#[rustfmt::skip]
impl Settings for ExchangeInfo {
    const TABLE: &[Setting<Self>] = &[
        row!("type", "type", Choice(ExchangeKind::NAMES), kind, Apart).fixed()
            .about("Type", "How it matches a message with its bindings"),
        row!("auto-delete", "autoDelete", Flag, auto_delete, Apart).fixed()
            .about("Auto-delete", "Delete the exchange with its last binding"),
        row!("internal", "internal", Flag, internal, Apart).fixed()
            .about("Internal", "Take messages only from other exchanges"),
        row!("alternate-exchange", "alternateExchange", ShortText, alternate, Stored(1))
            .or("none").argument("alternate-exchange")
            .about("Alternate exchange", "Where a message goes that matches no binding"),
        row!("delayed-type", "delayedType", Choice(ExchangeKind::NAMES), delayed_type, Stored(3))
            .or("none").fixed().argument("x-delayed-type")
            .about("Delayed type", "How an x-delayed-message exchange matches a message with its bindings"),
        row!("hash-header", "hashHeader", ShortText, hash_header, Stored(4))
            .or("none").fixed().argument("hash-header")
            .about("Hash header", "The header that an x-consistent-hash exchange hashes in place of the routing key"),
        row!("hash-property", "hashProperty", ShortText, hash_property, Stored(5))
            .or("none").fixed().argument("hash-property")
            .about("Hash property", "The property that it hashes: correlation_id, message_id or timestamp"),
    ];

    fn reconcile(&mut self, _: &Patch<Self>) -> Result<(), Invalid> {
        const NOT_HASHING: &str = "is only for an exchange of the type x-consistent-hash; leave it out";
        let (delays, hashes) = (self.kind == ExchangeKind::Delayed, self.routes_as() == ExchangeKind::ConsistentHash);
        let is_known = |name: &str| ["correlation_id", "message_id", "timestamp"].contains(&name);
        first_conflict::<Self>([
            ("delayed-type", delays && self.routes_as() == ExchangeKind::Delayed,
                "must be an existing exchange type; give the one to route as, such as direct or topic"),
            ("delayed-type", !delays && self.delayed_type.is_some(),
                "is only for an exchange of the type x-delayed-message; leave it out"),
            ("hash-header", !hashes && self.hash_header.is_some(), NOT_HASHING),
            ("hash-property", !hashes && self.hash_property.is_some(), NOT_HASHING),
            ("hash-property", self.hash_header.is_some() && self.hash_property.is_some(),
                "and hash-header are mutually exclusive; keep one"),
            ("hash-property", !self.hash_property.as_deref().is_none_or(is_known),
                "must be correlation_id, message_id or timestamp"),
        ])
    }
}
