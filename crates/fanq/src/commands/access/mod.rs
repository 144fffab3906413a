//! The commands that work on the access file, and so need no server.

mod check;
mod file;
mod keys;
pub(crate) mod policy;
mod stored;
pub(crate) mod user;
