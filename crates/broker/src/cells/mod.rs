//! The cells of one server: their names, how each is opened, and its threads.

pub(crate) mod broker;
pub(crate) mod embedded;
pub(crate) mod names;
pub(crate) mod replay;
pub(crate) mod runner;
