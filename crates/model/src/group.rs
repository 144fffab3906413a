//! A consumer group's settings.

use std::hash::BuildHasher;
use std::time::Duration;

use fanq_filter::Filter;
use foldhash::quality::FixedState;

use crate::ids::{GroupId, MessageId, QueueId, Revision};
use crate::names::DEFAULT_PRIMARY_NAME;
use crate::queue::Labels;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub name: String,
    pub filter: Filter,
    pub enabled: bool,
    /// It goes on taking messages, and delivers none.
    pub paused: bool,
    /// `None` follows the queue, and 0 means no maximum.
    pub max_deliveries: Option<u32>,
    pub backoff: Option<Backoff>,
    pub labels: Labels,
}

/// How long a message rests after a delivery that failed: `least` at first, doubling up to `most`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub least: Duration,
    pub most: Duration,
}

impl Backoff {
    /// Give or take a fifth, within the bounds, so that messages that failed together do not all
    /// return together.
    pub fn after(self, deliveries: u32, id: MessageId) -> Duration {
        let most = self.most.max(self.least);
        let doubled =
            self.least.saturating_mul(2u32.saturating_pow(deliveries.saturating_sub(1))).min(most);
        let (low, high) = (
            (doubled - doubled / 5).max(self.least),
            doubled.saturating_add(doubled / 5).min(most),
        );
        let scatter = FixedState::default().hash_one((id, deliveries)) % 1000;
        low + (high - low) / 1000 * scatter as u32
    }
}

impl GroupSettings {
    /// The settings that pace deliveries, which concern a plain queue as much as one with groups.
    pub const OF_ANY_QUEUE: [&str; 2] = ["backoff", "paused"];

    /// An enabled group that takes everything.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            filter: Filter::default(),
            enabled: true,
            paused: false,
            max_deliveries: None,
            backoff: None,
            labels: Labels::default(),
        }
    }

    /// With the [`Self::OF_ANY_QUEUE`] settings of `other`.
    pub fn with_pacing_of(self, other: &Self) -> Self {
        Self { backoff: other.backoff, paused: other.paused, ..self }
    }

    /// For a primary group: whether it has a setting that needs the consumer-groups capability.
    pub fn needs_groups(&self) -> bool {
        let plain = Self { filter: self.filter.clone(), ..Self::new(DEFAULT_PRIMARY_NAME) };
        *self != plain.with_pacing_of(self)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupInfo {
    pub id: GroupId,
    pub queue: QueueId,
    pub revision: Revision,
    pub settings: GroupSettings,
}

impl GroupInfo {
    pub fn is_primary(&self) -> bool {
        self.id == self.queue.primary()
    }
}
