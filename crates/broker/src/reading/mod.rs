//! Turning locations in the journal into payloads. None of this runs on the writer loop.

pub(crate) mod ahead;
pub(crate) mod blocks;
pub(crate) mod bodies;
pub(crate) mod long_body;
pub(crate) mod payloads;
pub(crate) mod pins;
pub(crate) mod plan;
pub(crate) mod queue;
