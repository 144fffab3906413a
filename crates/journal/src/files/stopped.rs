//! A data directory that no server is using: surveying its journals, and replacing a damaged one.
//!
//! Invariant: a journal loses its name only once its replacement is durable as `NAME.repaired`, and
//! from then on whoever opens the directory finishes the exchange. No original is ever changed.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::appender::FileAppender;
use super::archive::{Catalog, Extent, FileReader};
use super::directory::Directory;
use super::format::{JournalId, Seal};
use super::roster::Roster;
use super::segment::Segment;
use super::store::{FileOptions, NEW_SUFFIX};
use super::survey::{Salvager, Survey};
use crate::{Disk, JournalError, Opened, Sequence, is_journal_name};

const REPAIRED_SUFFIX: &str = ".repaired";
const ORIGINALS_INFIX: &str = ".damaged-";

/// The directories beside a journal's in which its repairs have left the originals.
pub(super) fn originals_of(journal: &Directory) -> Result<Vec<String>, JournalError> {
    let cells =
        Directory { disk: Arc::clone(&journal.disk), path: journal.path.with_file_name("") };
    let start = format!("{}{ORIGINALS_INFIX}", journal.path.display());
    let paths =
        cells.children()?.into_iter().map(|name| cells.path.join(name).display().to_string());
    Ok(paths.filter(|path| path.starts_with(&start)).collect())
}

pub struct StoppedStore {
    cells: Directory,
    lock: Arc<dyn Send + Sync>,
}

impl StoppedStore {
    /// Keeps a server out until it is dropped, and changes nothing.
    pub fn open_to_read(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, JournalError> {
        Self::open(disk, dir, false)
    }

    pub fn open_to_repair(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self, JournalError> {
        let store = Self::open(disk, dir, true)?;
        finish_repairs(&store.cells)?;
        Ok(store)
    }

    fn open(disk: Arc<dyn Disk>, dir: &Path, writing: bool) -> Result<Self, JournalError> {
        let cells = cells_of(disk.attach(), dir)?;
        let path = dir.join("lock");
        let entries = cells.disk.list(dir).map_err(JournalError::io("list", dir))?;
        if !writing && !entries.iter().any(|entry| entry.name == "lock") {
            return Ok(Self { cells, lock: Arc::new(()) });
        }
        let lock = match cells.disk.lock(&path) {
            Ok(lock) => lock.into(),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => {
                return Err(JournalError::Locked { dir: dir.to_owned() });
            }
            Err(cause) if !writing && cause.kind() == ErrorKind::ReadOnlyFilesystem => {
                Arc::new(()) as _
            }
            Err(cause) => return Err(JournalError::io("lock", &path)(cause)),
        };
        Ok(Self { cells, lock })
    }

    pub fn list(&self) -> Result<Vec<String>, JournalError> {
        Ok(journals(&self.cells)?.into_iter().map(|(name, _)| name).collect())
    }

    /// Feeds all that is intact in a journal to `salvager`.
    pub fn survey(&self, name: &str, salvager: &mut dyn Salvager) -> Result<Survey, JournalError> {
        let found = journals(&self.cells)?.into_iter().find(|(listed, _)| listed == name);
        Survey::take(found.map_or_else(|| self.cells.child(name), |(_, dir)| dir), salvager)
    }

    /// Puts a new journal, which `fill` writes, checkpoints and closes, in the place of a surveyed
    /// one. Returns the directory that now holds the originals.
    pub fn replace(
        &self,
        name: &str,
        survey: &mut Survey,
        fill: impl FnOnce(&mut Survey, Opened) -> Result<(), JournalError>,
    ) -> Result<PathBuf, JournalError> {
        let new = format!("{name}{NEW_SUFFIX}");
        self.cells.clear(&new)?;
        self.start(self.cells.child(&new), survey)
            .and_then(|opened| fill(survey, opened))
            .inspect_err(|_| _ = self.cells.clear(&new))?;
        let repaired = format!("{name}{REPAIRED_SUFFIX}");
        self.cells.move_child(&new, &repaired)?;
        let taken = self.cells.children()?;
        let mut names =
            (1..=taken.len() + 1).map(|number| format!("{name}{ORIGINALS_INFIX}{number}"));
        let originals = names.find(|name| !taken.contains(name)).expect("more names than entries");
        // The whole directory may be what is missing.
        let old = self.cells.path.join(name);
        self.cells.disk.create_dir_all(&old).map_err(JournalError::io("create", &old))?;
        self.cells.move_child(name, &originals)?;
        self.cells.move_child(&repaired, name)?;
        Ok(self.cells.path.join(originals))
    }

    /// Its numbers go on from the old journal's, so that it cannot pass without a checkpoint.
    fn start(&self, dir: Directory, survey: &Survey) -> Result<Opened, JournalError> {
        dir.disk.create_dir_all(&dir.path).map_err(JournalError::io("create", &dir.path))?;
        let (journal, next) = (JournalId(dir.random()?), survey.beyond);
        let (id, synced) = (next.position.segment(), Sequence(next.sequence.0 - 1));
        dir.create_seal(journal, Seal { segment: id, synced, clean: false })?;
        let segment = Segment::start(&dir, journal, next, None)?;
        let extent = Extent::exact(next.position.offset().into());
        let catalog = Catalog::new([(id, extent)].into(), Vec::new(), synced);
        let (options, lock) = (FileOptions::default(), Arc::clone(&self.lock));
        let archive = Arc::new(FileReader::new(dir, journal, options, catalog, lock));
        Ok(Opened {
            appender: Box::new(FileAppender::new(Arc::clone(&archive), segment, next)?),
            archive,
            next,
            segment_bytes: options.segment_bytes,
            stopped_cleanly: true,
            checkpoint_bytes: 0,
            tail_bytes: 0,
        })
    }
}

/// The `cells` of a data directory that must exist already.
pub(super) fn cells_of(disk: Arc<dyn Disk>, dir: &Path) -> Result<Directory, JournalError> {
    let path = dir.join("cells");
    match disk.list(&path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(JournalError::NoData { dir: dir.to_owned() })
        }
        Err(cause) => Err(JournalError::io("list", &path)(cause)),
        Ok(_) => Ok(Directory { disk, path }),
    }
}

/// Each journal by name, as a start would find it.
pub(super) fn journals(cells: &Directory) -> Result<Vec<(String, Directory)>, JournalError> {
    let entries = cells.children()?;
    let journal = |entry: &String| {
        let name = match entry.strip_suffix(REPAIRED_SUFFIX) {
            Some(name) if entries.iter().any(|other| other == name) => return None,
            name => name.unwrap_or(entry),
        };
        is_journal_name(name).then(|| (name.to_owned(), cells.child(entry)))
    };
    let mut journals: Vec<_> = entries.iter().filter_map(journal).collect();
    for name in Roster::beside(cells).names()? {
        if !journals.iter().any(|(found, _)| *found == name) {
            journals.push((name.clone(), cells.child(&name)));
        }
    }
    journals.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(journals)
}

/// Completes a repair that a crash cut short, or drops it if the originals still have their name.
pub(super) fn finish_repairs(cells: &Directory) -> Result<(), JournalError> {
    let entries = cells.children()?;
    for entry in &entries {
        let name = entry.strip_suffix(REPAIRED_SUFFIX).filter(|name| is_journal_name(name));
        let Some(name) = name else { continue };
        // What follows relies on the names as they are now.
        cells.sync()?;
        if entries.iter().any(|other| other == name) {
            let new = format!("{name}{NEW_SUFFIX}");
            cells.clear(&new)?;
            cells.move_child(entry, &new)?;
            cells.clear(&new)?;
        } else {
            cells.move_child(entry, name)?;
        }
    }
    Ok(())
}
