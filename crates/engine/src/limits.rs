//! The limits that the engine enforces. They are the server's settings and are not stored.

use crate::settings::{Capability, QueueSettings};

const KIB: u32 = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Enforce OCI's sizes for a message and for a publish.
    pub oci: bool,
    pub max_message_bytes: u32,
    /// Not counting the primary.
    pub max_groups_per_queue: usize,
    pub max_queues: Option<usize>,
    /// This and the next two hold for each group of a queue separately.
    pub max_channels_per_queue: Option<usize>,
    pub max_in_flight: Option<u64>,
    pub max_queue_bytes: Option<u64>,
}

impl Limits {
    /// The most that `max_message_bytes` may be set to.
    pub const MESSAGE_BYTES_CEILING: u32 = 128 * KIB * KIB;

    /// OCI's limits on one message and on the sum of one publish, if they are in force.
    pub(crate) fn oci_sizes(&self, queue: &QueueSettings) -> Option<(u32, u32)> {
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
        }
    }
}
