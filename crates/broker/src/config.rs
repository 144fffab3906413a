//! The settings of a broker.

use std::sync::Arc;
use std::time::Duration;

use fanq_engine::Authority;
use fanq_model::{Defaults, Limits};

use crate::memory::Memory;

pub(crate) const MIB: u64 = 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Config {
    pub limits: Limits,
    pub defaults: Defaults,
    /// What signed-in clients may do. Call `Broker::review_access` when its answers change.
    pub authority: Option<Arc<dyn Authority>>,
    /// Lets an idle cell take its turns, and sync a quick disk, on the thread that brings the work.
    pub front_ends: Option<tokio::runtime::Handle>,
    /// One for the process.
    pub memory: Memory,
    /// For the latest batches of each cell. The operating system's cache stands behind it, so it can be small.
    pub cache_bytes: usize,
    /// Publishing stops when less is free, or less than a quarter of a smaller disk.
    pub min_free_bytes: u64,
    /// The least that the journal grows between two checkpoints.
    pub checkpoint_after_bytes: u64,
    /// This much of awaited records goes to the disk at once, while the rest of the turn is worked out.
    pub head_start_bytes: usize,
    /// So often the leases of a poll start again, until its answer is ready.
    pub renew_leases_every: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limits: Limits::default(),
            defaults: Defaults::default(),
            authority: None,
            front_ends: None,
            memory: Memory::default(),
            cache_bytes: 4 * MIB as usize,
            min_free_bytes: 256 * MIB,
            checkpoint_after_bytes: 64 * MIB,
            head_start_bytes: 32 * 1024,
            renew_leases_every: Duration::from_millis(100),
        }
    }
}
