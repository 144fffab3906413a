//! The commands that manage and use the queues of a running server.

mod describe;
pub(crate) mod group;
mod printer;
pub(crate) mod queue;
pub(crate) mod receive;
pub(crate) mod send;
