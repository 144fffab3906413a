//! The commands that manage and use the queues of a running server.

pub(crate) mod cell;
pub(crate) mod completions;
mod describe;
pub(crate) mod group;
mod printer;
pub(crate) mod queue;
mod queue_name;
pub(crate) mod receive;
pub(crate) mod send;
pub(crate) mod topology;
mod view;
