//! The commands that manage and use the queues of a running server, and its access file.

pub(crate) mod access;
mod attributes;
pub(crate) mod binding;
pub(crate) mod cell;
pub(crate) mod cluster;
pub(crate) mod completions;
pub(crate) mod connection;
pub(crate) mod describe;
pub(crate) mod exchange;
pub(crate) mod explain;
pub(crate) mod filter;
pub(crate) mod group;
mod hints;
pub(crate) mod man;
pub(crate) mod peek;
mod pick;
pub(crate) mod queue;
mod queue_name;
pub(crate) mod queue_policy;
pub(crate) mod receive;
pub(crate) mod redrive;
mod removal;
pub(crate) mod send;
mod settings;
pub(crate) mod top;
pub(crate) mod topology;
