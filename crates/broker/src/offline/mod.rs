//! Work on the journals of a stopped server.

pub(crate) mod migrate;
pub(crate) mod repair;
pub(crate) mod rewrite;
