//! Turning locations in the journal into payloads.

pub(crate) mod blocks;
pub(crate) mod bodies;
