//! The server's settings that the engine obeys. They are not stored.

use std::time::Duration;

use crate::declaration::TagMatch;
use crate::queue::{Capability, QueueSettings};

const KIB: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Enforce OCI's sizes for a message and for a publish.
    pub oci: bool,
    pub max_message_bytes: u32,
    /// Not counting the primary.
    pub max_groups_per_queue: usize,
    pub max_queues: Option<usize>,
    /// For each group of a queue.
    pub max_channels_per_queue: Option<usize>,
    /// For each group of a queue.
    pub max_in_flight: Option<u64>,
    /// For each group of a queue.
    pub max_queue_bytes: Option<u64>,
    pub max_selectors_per_group: usize,
    /// Not counting the built-in ones. No setting changes this or the next.
    pub max_exchanges: usize,
    pub max_bindings: usize,
    /// How long an AMQP delivery may stay unacknowledged, unless its queue or consumer says.
    pub consumer_timeout: Duration,
}

/// One of the limits above, for a refusal that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Oci,
    MessageBytes,
    GroupsPerQueue,
    Queues,
    ChannelsPerQueue,
    QueueBytes,
    SelectorsPerGroup,
}

impl Limit {
    /// What it counts, and the server's flag that sets it.
    pub fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Oci => ("bytes", "--oci-limits"),
            Self::MessageBytes => ("bytes in a message", "--max-message-bytes"),
            Self::GroupsPerQueue => ("consumer groups in a queue", "--max-groups-per-queue"),
            Self::Queues => ("queues", "--max-queues"),
            Self::ChannelsPerQueue => ("channels in a queue", "--max-channels-per-queue"),
            Self::QueueBytes => ("bytes in a queue", "--max-queue-bytes"),
            Self::SelectorsPerGroup => {
                ("selectors in use on a consumer group", "--max-selectors-per-group")
            }
        }
    }
}

/// What a new queue gets unless it is told otherwise.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Defaults {
    pub tag_header: Option<String>,
    pub tag_match: TagMatch,
}

impl Limits {
    /// The most that `max_message_bytes` may be set to.
    pub const MESSAGE_BYTES_CEILING: u32 = 128 * KIB * KIB;

    /// OCI's limits on one message and on the sum of one publish, if they are in force.
    pub fn oci_sizes(&self, queue: &QueueSettings) -> Option<(u32, u32)> {
        let large = || queue.capabilities.contains(&Capability::LargeMessages);
        self.oci.then(|| if large() { (1024 * KIB, 2048 * KIB) } else { (256 * KIB, 512 * KIB) })
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            oci: false,
            max_message_bytes: 16 * KIB * KIB,
            max_groups_per_queue: 10_000,
            max_queues: None,
            max_channels_per_queue: None,
            max_in_flight: None,
            max_queue_bytes: None,
            max_selectors_per_group: 1024,
            max_exchanges: 100_000,
            max_bindings: 1_000_000,
            consumer_timeout: Duration::from_secs(30 * 60),
        }
    }
}

impl Defaults {
    /// What a queue like this one has where nobody has asked for anything.
    pub fn unasked(&self, like: &QueueSettings) -> QueueSettings {
        let plain = QueueSettings::new("", "");
        QueueSettings {
            dedup_window: if like.is_declared { Duration::ZERO } else { plain.dedup_window },
            max_deliveries: like.declaration.max_deliveries(),
            tag_header: self.tag_header.clone(),
            tag_match: Some(self.tag_match),
            ..plain
        }
    }
}
