//! The settings that a queue shares with RabbitMQ's.

use std::time::Duration;

/// How many redeliveries a quorum queue allows unless it is told otherwise.
const QUORUM_DELIVERY_LIMIT: i64 = 20;
/// A quorum queue has two levels, and priorities above this one make the upper.
pub const QUORUM_NORMAL_PRIORITY: u8 = 4;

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
    pub(crate) const NAMES: &[&str] = &["word", "contains"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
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
    pub(crate) const NAMES: &[&str] = &["drop-head", "reject-publish", "reject-publish-dlx"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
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

impl Declaration {
    pub fn queue_type(&self) -> &'static str {
        if self.quorum { "quorum" } else { "classic" }
    }

    pub fn survives_restart(&self) -> bool {
        !self.transient && !self.exclusive
    }

    pub fn has_length_limit(&self) -> bool {
        self.max_length.is_some() || self.max_length_bytes.is_some()
    }

    pub fn drops_head(&self) -> bool {
        self.overflow.unwrap_or_default() == Overflow::DropHead
    }

    pub fn has_single_active_consumer(&self) -> bool {
        self.single_active_consumer == Some(true)
    }

    /// The highest of the levels by which its messages go out. RabbitMQ never makes fewer than two.
    pub fn top_level(&self) -> u8 {
        self.max_priority.map_or(self.quorum.into(), |most| most.max(1))
    }

    pub fn is_exceeded_by(&self, messages: u64, body_bytes: u64) -> bool {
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
}
