//! The cells of one server: their names, how each is opened, and its threads.

pub(crate) mod broker;
mod clock;
pub(crate) mod embedded;
pub(crate) mod names;
mod pace;
pub(crate) mod replay;
pub(crate) mod runner;
mod turns;
mod writes;
