//! Commands that change queues, groups and what they hold, other than by traffic.

pub(crate) mod backfill;
mod erasure;
mod expiry;
mod groups;
pub(crate) mod history;
pub(crate) mod impact;
pub(crate) mod moving;
pub(crate) mod policies;
pub(crate) mod purge;
mod queues;
pub(crate) mod redrive;
pub(crate) mod topology;
mod work;
