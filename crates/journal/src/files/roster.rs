//! Remembers which journals a data directory has, so that one whose whole directory is gone does not
//! pass for one that never existed.
//!
//! Invariant: a name is entered only once its journal is durable, and struck out before it goes.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::directory::Directory;
use crate::{JournalError, is_journal_name};

/// An empty file for each journal, beside `cells` so that it outlasts that too.
pub(super) struct Roster(Directory);

impl Roster {
    pub(super) fn beside(cells: &Directory) -> Self {
        Self(Directory { disk: Arc::clone(&cells.disk), path: cells.path.with_file_name("roster") })
    }

    pub(super) fn path(&self) -> &Path {
        &self.0.path
    }

    pub(super) fn names(&self) -> Result<Vec<String>, JournalError> {
        match self.0.children() {
            Err(JournalError::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {
                Ok(vec![])
            }
            listed => Ok(listed?.into_iter().filter(|name| is_journal_name(name)).collect()),
        }
    }

    pub(super) fn has(&self, name: &str) -> Result<bool, JournalError> {
        Ok(self.names()?.iter().any(|listed| listed == name))
    }

    /// A full disk must not stop a start, so then it is left to the next.
    pub(super) fn enter(&self, name: &str) -> Result<(), JournalError> {
        if self.has(name)? {
            return Ok(());
        }
        let Directory { disk, path } = &self.0;
        let entered = (disk.create_dir_all(path))
            .and_then(|()| disk.sync_dir(path.parent().unwrap_or(path)))
            .and_then(|()| disk.create(&path.join(name)))
            .and_then(|_| disk.sync_dir(path));
        match entered.map_err(JournalError::io("add to", path)) {
            Err(error) if error.is_out_of_space() => Ok(()),
            entered => entered,
        }
    }

    pub(super) fn strike_out(&self, name: &str) -> Result<(), JournalError> {
        let Directory { disk, path } = &self.0;
        let unless_absent = |outcome: std::io::Result<()>| match outcome {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            outcome => outcome.map_err(JournalError::io("remove from", path)),
        };
        unless_absent(disk.remove_file(&path.join(name)))?;
        // Also if it was absent: an earlier call may have failed before this.
        unless_absent(disk.sync_dir(path))
    }
}
