//! What an AMQP declare says of a queue. It is fixed at creation, and kept as it was given so that
//! a later declare can be compared with it.

use std::fmt::Display;
use std::time::Duration;

/// How many redeliveries a quorum queue allows unless it is told otherwise.
const QUORUM_DELIVERY_LIMIT: i64 = 20;
/// A quorum queue has two levels, and priorities above this one make the upper.
pub(crate) const QUORUM_NORMAL_PRIORITY: u8 = 4;
const AT_LEAST_ONCE: &str = "at-least-once";

/// How a consumer tag names a message's tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TagMatch {
    /// Bounded by the ends, or by anything but letters and digits.
    #[default]
    Word,
    Contains,
}

impl TagMatch {
    pub const ALL: [Self; 2] = [Self::Word, Self::Contains];

    pub fn name(self) -> &'static str {
        match self {
            Self::Word => "word",
            Self::Contains => "contains",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    DropHead,
    RejectPublish,
    RejectPublishDlx,
}

impl Overflow {
    pub const ALL: [Self; 3] = [Self::DropHead, Self::RejectPublish, Self::RejectPublishDlx];

    pub fn name(self) -> &'static str {
        match self {
            Self::DropHead => "drop-head",
            Self::RejectPublish => "reject-publish",
            Self::RejectPublishDlx => "reject-publish-dlx",
        }
    }
}

/// The default is a plain durable queue, which is what one made over REST is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Declaration {
    /// Not durable.
    pub transient: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub quorum: bool,
    pub message_ttl: Option<Duration>,
    pub expires: Option<Duration>,
    pub max_length: Option<u64>,
    pub max_length_bytes: Option<u64>,
    pub overflow: Option<Overflow>,
    pub dead_letter_exchange: Option<String>,
    pub dead_letter_routing_key: Option<String>,
    /// `x-dead-letter-strategy`: a dead letter that no queue takes is kept, and tried again.
    pub at_least_once: bool,
    pub max_priority: Option<u8>,
    pub single_active_consumer: Option<bool>,
    /// Negative means none.
    pub delivery_limit: Option<i64>,
    pub consumer_timeout: Option<Duration>,
}

/// The first thing in which a declare differs from what exists, with both values as shown.
pub(crate) struct Difference {
    pub(crate) argument: &'static str,
    pub(crate) received: String,
    pub(crate) current: String,
}

/// Compares one argument. `show` gives its value, or `None` where it was not given.
pub(crate) fn compare<'a, T, V: Display + PartialEq>(
    argument: &'static str,
    (received, current): (&'a T, &'a T),
    show: impl Fn(&'a T) -> Option<V>,
) -> Result<(), Difference> {
    let (received, current) = (show(received), show(current));
    if received == current {
        return Ok(());
    }
    let shown = |value: Option<V>| value.map_or("none".into(), |value| format!("'{value}'"));
    Err(Difference { argument, received: shown(received), current: shown(current) })
}

impl Declaration {
    /// The value of `x-dead-letter-strategy` that stands for each state of `at_least_once`.
    pub fn strategy_name(at_least_once: bool) -> &'static str {
        if at_least_once { AT_LEAST_ONCE } else { "at-most-once" }
    }

    pub fn survives_restart(&self) -> bool {
        !self.transient && !self.exclusive
    }

    pub(crate) fn has_length_limit(&self) -> bool {
        self.max_length.is_some() || self.max_length_bytes.is_some()
    }

    pub(crate) fn drops_head(&self) -> bool {
        self.overflow.unwrap_or_default() == Overflow::DropHead
    }

    pub(crate) fn has_single_active_consumer(&self) -> bool {
        self.single_active_consumer == Some(true)
    }

    /// The highest of the levels by which its messages go out. RabbitMQ never makes fewer than two.
    pub(crate) fn top_level(&self) -> u8 {
        self.max_priority.map_or(self.quorum.into(), |most| most.max(1))
    }

    pub(crate) fn is_exceeded_by(&self, messages: u64, body_bytes: u64) -> bool {
        self.max_length.is_some_and(|most| messages > most)
            || self.max_length_bytes.is_some_and(|most| body_bytes > most)
    }

    /// A limit of n redeliveries is a maximum of n + 1 deliveries. 0 means no maximum.
    pub fn max_deliveries(&self) -> u32 {
        match self.delivery_limit.or(self.quorum.then_some(QUORUM_DELIVERY_LIMIT)) {
            // OCI's clients read the figure into a signed 32-bit integer.
            Some(limit @ 0..) => limit.saturating_add(1).min(i32::MAX.into()) as u32,
            _ => 0,
        }
    }

    pub(crate) fn check_equivalent(&self, current: &Self) -> Result<(), Difference> {
        let both = (self, current);
        let millis = |span: Option<Duration>| span.map(|span| span.as_millis());
        compare("durable", both, |it| Some(!it.transient || current.exclusive))?;
        compare("auto_delete", both, |it| Some(it.auto_delete))?;
        compare("x-queue-type", both, |it| Some(if it.quorum { "quorum" } else { "classic" }))?;
        compare("x-expires", both, |it| millis(it.expires))?;
        compare("x-message-ttl", both, |it| millis(it.message_ttl))?;
        compare("x-dead-letter-exchange", both, |it| it.dead_letter_exchange.as_ref())?;
        compare("x-dead-letter-routing-key", both, |it| it.dead_letter_routing_key.as_ref())?;
        compare("x-dead-letter-strategy", both, |it| it.at_least_once.then_some(AT_LEAST_ONCE))?;
        compare("x-max-length", both, |it| it.max_length)?;
        compare("x-max-length-bytes", both, |it| it.max_length_bytes)?;
        compare("x-max-priority", both, |it| it.max_priority)?;
        compare("x-overflow", both, |it| it.overflow.map(Overflow::name))?;
        compare("x-single-active-consumer", both, |it| it.single_active_consumer)?;
        compare("x-delivery-limit", both, |it| it.delivery_limit)
    }
}
