//! What users say about queues and groups, and what is kept beside it.

use std::fmt;
use std::hash::BuildHasher;
use std::time::Duration;

use fanq_filter::Filter;
use foldhash::quality::FixedState;

use crate::declaration::{Declaration, TagMatch};
use crate::ids::{GroupId, MessageId, QueueId, Timestamp};
use crate::ocid::CellId;

pub const DEFAULT_PRIMARY_NAME: &str = "Primary Consumer Group";
/// The stored format leaves these two out where they hold, so they must never change.
pub(crate) const MAX_UNMATCHED_BYTES: u64 = 1024 * 1024 * 1024;
pub(crate) const DEDUP_WINDOW: Duration = Duration::from_secs(5 * 60);

/// What a cell is given when it is made, and keeps for good.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    pub id: CellId,
    /// Signs receipts, and hashes dedup ids.
    pub secret: [u8; 16],
    pub name: String,
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("name", &self.name).finish_non_exhaustive()
    }
}

/// OCI's resource tags as JSON objects, which the engine only keeps. Empty text means none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub freeform: String,
    pub defined: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueSettings {
    pub display_name: String,
    pub compartment: String,
    /// From when a message is due. Fixed at creation. `None` keeps messages for ever.
    pub retention: Option<Duration>,
    pub visibility: Duration,
    pub poll_timeout: Duration,
    /// 0 means no maximum.
    pub max_deliveries: u32,
    /// The share of the queue's size limit that one channel may fill.
    pub channel_percent: u8,
    /// In the order given.
    pub capabilities: Vec<Capability>,
    /// Only kept, for clients that expect it back. Empty means none.
    pub encryption_key: String,
    /// The attribute that holds a message's tag. A change affects only later messages. At creation
    /// `None` means the server's default, here and for the next, and the empty name means none.
    pub tag_header: Option<String>,
    pub tag_match: Option<TagMatch>,
    /// Whether messages that no group takes are kept, rather than dropped.
    pub keep_unmatched: bool,
    /// Past this the oldest of them are dropped.
    pub max_unmatched_bytes: u64,
    /// How long a dedup id is remembered. Zero turns de-duplication off.
    pub dedup_window: Duration,
    /// Whether a channel has one message out at a time in each group.
    pub ordered: bool,
    /// Fixed at creation.
    pub declaration: Declaration,
    /// An AMQP declare made it, so it behaves as on RabbitMQ where OCI differs. Fixed at creation.
    pub is_declared: bool,
    /// On whose behalf its dead-letter exchange publishes. Only the engine changes it.
    pub declarer: Declarer,
    pub labels: Labels,
}

/// With neither field, as for a queue that no signed-in user declared, nothing is forbidden.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Declarer {
    /// `None` once the user is removed, so that a later user of that name lends the queue nothing.
    pub user: Option<String>,
    /// What `Authority::rights_of` last gave for the user.
    pub rights: Option<String>,
}

impl Declarer {
    /// Whether the user is gone, or was by the time that its rights were first asked for.
    pub(crate) fn is_removed(&self) -> bool {
        self.user.is_some() != self.rights.is_some()
    }
}

impl QueueSettings {
    pub fn new(display_name: impl Into<String>, compartment: impl Into<String>) -> Self {
        Self {
            display_name: display_name.into(),
            compartment: compartment.into(),
            retention: None,
            visibility: Duration::from_secs(30),
            poll_timeout: Duration::from_secs(30),
            max_deliveries: 0,
            channel_percent: 100,
            capabilities: Vec::new(),
            encryption_key: String::new(),
            tag_header: None,
            tag_match: None,
            keep_unmatched: false,
            max_unmatched_bytes: MAX_UNMATCHED_BYTES,
            dedup_window: DEDUP_WINDOW,
            ordered: false,
            declaration: Declaration::default(),
            is_declared: false,
            declarer: Declarer::default(),
            labels: Labels::default(),
        }
    }

    /// Whether a restart drops the messages that say delivery mode 1.
    #[inline]
    pub(crate) fn drops_transient(&self) -> bool {
        self.is_declared && !self.declaration.quorum
    }

    /// Whether a restart keeps a message that does, or does not, say delivery mode 1.
    #[inline]
    pub(crate) fn keeps(&self, is_transient: bool) -> bool {
        self.declaration.survives_restart() && !(is_transient && self.drops_transient())
    }

    /// `Some` when the consumer-groups capability is on.
    pub fn primary_options(&self) -> Option<&PrimaryOptions> {
        self.capabilities.iter().find_map(|capability| match capability {
            Capability::ConsumerGroups(options) => Some(options),
            Capability::LargeMessages => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capability {
    ConsumerGroups(PrimaryOptions),
    LargeMessages,
}

/// What was said of the primary group when the capability was added. It counts only then, and is
/// kept as given so that it can be shown again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrimaryOptions {
    pub enabled: Option<bool>,
    pub display_name: Option<String>,
    pub filter: Option<String>,
    pub max_deliveries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupSettings {
    pub name: String,
    pub filter: Filter,
    pub enabled: bool,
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
    pub(crate) fn after(self, deliveries: u32, id: MessageId) -> Duration {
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
    /// An enabled group that takes everything.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            filter: Filter::default(),
            enabled: true,
            max_deliveries: None,
            backoff: None,
            labels: Labels::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    pub created: Timestamp,
    pub updated: Timestamp,
    /// Rises with each update and never with traffic, so it serves as the etag.
    pub number: u64,
}

impl Revision {
    pub(crate) fn first(now: Timestamp) -> Self {
        Self { created: now, updated: now, number: 1 }
    }

    pub(crate) fn next(self, now: Timestamp) -> Self {
        Self { created: self.created, updated: now, number: self.number + 1 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueInfo {
    pub id: QueueId,
    /// Unique in the cell and fixed at creation: the display name if that was free, else the OCID.
    pub name: String,
    pub revision: Revision,
    pub settings: QueueSettings,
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
