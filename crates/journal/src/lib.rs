//! The durable log of a cell: batches of opaque records, ranged reads, checkpoints and trimming.
//!
//! Every call blocks and none starts a thread or reads a clock: the caller decides where and when
//! work runs. `docs/storage-format.md` fixes the bytes and the rules of recovery.

#[cfg(any(test, feature = "simulation"))]
pub mod contract;
mod disk;
mod error;
mod files;
mod interface;
mod os_disk;
#[cfg(any(test, feature = "simulation"))]
mod sim;
#[cfg(test)]
mod tests;

pub use disk::{Disk, DiskEntry, DiskFile, DiskSpace};
pub use error::JournalError;
pub use files::{
    Damage, FileOptions, FileStore, Salvager, StoppedStore, Survey, UNFINISHED_MIGRATION, back_up,
};
pub use interface::*;
pub use os_disk::OsDisk;
#[cfg(any(test, feature = "simulation"))]
pub use sim::SimDisk;
