//! Questions about a cell. None of them writes a record.

pub(crate) mod activity;
pub(crate) mod browse;
pub(crate) mod explain;
pub(crate) mod report;
pub(crate) mod routes;
pub(crate) mod status;
pub(crate) mod trace;
