//! Blocking work beside the writer loop: checkpoints, trimming and copying forward.

pub(crate) mod compaction;
pub(crate) mod job;
pub(crate) mod scheduler;
pub(crate) mod scrub;
