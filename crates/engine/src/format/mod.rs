//! The bytes of records and snapshots, which `docs/storage-format.md` fixes.

mod catalog;
pub(crate) mod codec;
mod history;
pub(crate) mod log;
mod policies;
mod records;
pub(crate) mod restore;
mod routes;
mod settings;
pub(crate) mod snapshot;
