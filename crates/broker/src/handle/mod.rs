//! What a front end holds of a cell, and the calls that it makes through that.

pub(crate) mod browse;
pub(crate) mod cell;
pub(crate) mod client;
pub(crate) mod explain;
pub(crate) mod notices;
pub(crate) mod polling;
pub(crate) mod receipt;
