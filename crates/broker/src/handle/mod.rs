//! What a front end holds of a cell, and the calls that it makes through that.

pub(crate) mod browse;
pub(crate) mod cell;
pub(crate) mod client;
pub(crate) mod erasure;
pub(crate) mod explain;
mod moving;
pub(crate) mod notices;
pub(crate) mod polling;
pub(crate) mod progress;
pub(crate) mod receipt;
mod replay;
pub(crate) mod trace;
mod walk;
