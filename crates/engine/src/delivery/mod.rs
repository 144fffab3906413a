//! Getting messages to consumers, and what becomes of those that may not stay.

pub(crate) mod dead_letters;
pub(crate) mod dispatch;
mod leases;
pub(crate) mod polls;
mod retries;
mod selectors;
pub(crate) mod stalls;
mod trimming;
pub(crate) mod upcoming;
