//! The durable log of a cell: batches of opaque records, ranged reads, checkpoints and trimming.
//!
//! Every call blocks and none starts a thread or reads a clock: the caller decides where and when
//! work runs.

mod interface;

pub use interface::*;
