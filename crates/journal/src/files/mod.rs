//! The journal on files.

mod appender;
mod archive;
mod checkpoint;
mod directory;
mod format;
mod recovery;
mod segment;
mod store;
mod torn;

pub use store::{FileOptions, FileStore};
