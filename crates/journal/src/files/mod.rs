//! The journal on files.

mod appender;
mod archive;
mod backup;
mod checkpoint;
mod directory;
mod format;
mod landmark;
mod recovery;
mod reserve;
mod roster;
mod segment;
mod stopped;
mod store;
mod survey;
mod torn;

pub use backup::back_up;
pub use stopped::StoppedStore;
pub use store::{FileOptions, FileStore, UNFINISHED_MIGRATION};
pub use survey::{Damage, Salvager, Survey};
