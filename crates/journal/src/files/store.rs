//! The data directory: its lock, and creating, opening and removing the journals in it.
//!
//! Invariant: a journal's directory gets and loses its name by one rename, so one that has its name
//! but lacks a file is damaged, never half made.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::appender::FileAppender;
use super::archive::{Catalog, FileReader};
use super::directory::Directory;
use super::format::{JournalId, Seal};
use super::recovery;
use super::roster::Roster;
use super::segment::Segment;
use super::stopped::finish_repairs;
use crate::{Cursor, Disk, JournalError, Opened, Replay, Sequence, Store, is_journal_name};

const MAX_SEGMENT_BYTES: u32 = 1 << 30;
/// The last segment cannot be trimmed, so it must be a small part of the disk.
const LEAST_SEGMENTS_ON_A_DISK: u64 = 32;
const LEAST_DISK_BYTES: u64 = 32 << 20;
pub(super) const NEW_SUFFIX: &str = ".new";
const REMOVED_SUFFIX: &str = ".removed";
/// Holds the cells that are being copied in, until they can be renamed into place.
pub const UNFINISHED_MIGRATION: &str = "migration.new";

#[derive(Clone, Copy, Debug)]
pub struct FileOptions {
    /// The size at which a segment is full. More than 1 GiB counts as 1 GiB.
    pub segment_bytes: u32,
    /// How many trimmed segments each journal keeps for reuse.
    pub max_spares: usize,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self { segment_bytes: 32 << 20, max_spares: 4 }
    }
}

/// The latest opening of one journal, if it has had one. It is locked while that journal is opened
/// or removed.
type Slot = Arc<Mutex<Option<Latest>>>;

struct Latest {
    archive: Weak<FileReader>,
    journal: JournalId,
    catalog: Arc<Mutex<Catalog>>,
}

/// Keeps each journal in `cells/NAME/` under one data directory.
pub struct FileStore {
    cells: Directory,
    roster: Roster,
    options: FileOptions,
    keeps_reserves: bool,
    slots: Mutex<HashMap<String, Slot>>,
    directory_lock: Arc<dyn Send + Sync>,
}

impl FileStore {
    /// Creates `dir` if need be, and locks it until the store and all that it opened are dropped.
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: &Path,
        options: FileOptions,
    ) -> Result<Self, JournalError> {
        let disk = disk.attach();
        let unwritable = |cause| JournalError::Unwritable { dir: dir.to_owned(), cause };
        disk.create_dir_all(dir).map_err(|cause| match cause.kind() {
            ErrorKind::AlreadyExists => unwritable(ErrorKind::NotADirectory.into()),
            _ => unwritable(cause),
        })?;
        let has = |name| Ok(disk.list(dir).map_err(unwritable)?.iter().any(|it| it.name == name));
        // Before the lock is made, which the migration's next attempt would not overwrite.
        if has(UNFINISHED_MIGRATION)? && !has("cells")? {
            return Err(JournalError::Migrating { dir: dir.to_owned() });
        }
        let lock = disk.lock(&dir.join("lock")).map_err(|cause| match cause.kind() {
            ErrorKind::WouldBlock => JournalError::Locked { dir: dir.to_owned() },
            _ => unwritable(cause),
        })?;
        let cells = dir.join("cells");
        if !has("cells")? {
            // Before `cells` exists, so that a start which dies here leaves the job to the next.
            sync_ancestors(&*disk, dir)?;
            disk.create_dir_all(&cells).map_err(unwritable)?;
        }
        disk.sync_dir(dir).map_err(JournalError::io("sync", dir))?;

        let segment_bytes = options.segment_bytes.min(MAX_SEGMENT_BYTES);
        let cells = Directory { disk, path: cells };
        let store = Self {
            roster: Roster::beside(&cells),
            cells,
            options: FileOptions { segment_bytes, ..options },
            keeps_reserves: false,
            slots: Mutex::default(),
            directory_lock: lock.into(),
        };
        // A journal must not be emptied while a crash could still give it its name back.
        store.cells.sync()?;
        finish_repairs(&store.cells)?;
        for entry in store.cells.children()? {
            let stem = entry.strip_suffix(NEW_SUFFIX).or(entry.strip_suffix(REMOVED_SUFFIX));
            if stem.is_some_and(is_journal_name) {
                store.cells.clear(&entry)?;
            }
        }
        Ok(store)
    }

    /// Readies the store to outlast a full disk: segments shrink to suit a small one, and each
    /// journal holds some space back.
    pub fn fitted_to_disk(mut self) -> Result<Self, JournalError> {
        let bytes = self.cells.space()?.capacity_bytes;
        if bytes < LEAST_DISK_BYTES {
            let dir = self.cells.path.parent().unwrap_or(&self.cells.path).to_owned();
            return Err(JournalError::DiskTooSmall { dir, bytes, least_bytes: LEAST_DISK_BYTES });
        }
        let most = u32::try_from(bytes / LEAST_SEGMENTS_ON_A_DISK).unwrap_or(u32::MAX);
        self.options.segment_bytes = self.options.segment_bytes.min(most);
        self.keeps_reserves = true;
        Ok(self)
    }

    fn exists(&self, name: &str) -> Result<bool, JournalError> {
        Ok(self.cells.children()?.iter().any(|entry| entry == name))
    }

    fn directory(&self, name: &str, suffix: &str) -> Directory {
        self.cells.child(&format!("{name}{suffix}"))
    }

    fn slot(&self, name: &str) -> Result<Slot, JournalError> {
        if !is_journal_name(name) {
            return Err(self.cells.misuse(format!("the name {name:?}")));
        }
        Ok(Arc::clone(self.slots.lock().entry(name.to_owned()).or_default()))
    }

    fn create(&self, name: &str) -> Result<(), JournalError> {
        let new = self.directory(name, NEW_SUFFIX);
        self.cells.clear(&format!("{name}{NEW_SUFFIX}"))?;
        new.disk.create_dir_all(&new.path).map_err(JournalError::io("create", &new.path))?;
        let journal = JournalId(new.random()?);
        let seal =
            Seal { segment: Cursor::START.position.segment(), synced: Sequence(0), clean: true };
        new.create_seal(journal, seal)?;
        // This syncs the directory, and so the seal's name too.
        Segment::start(&new, journal, Cursor::START, None)?;
        self.rename(&new.path, &self.directory(name, "").path)
    }

    fn rename(&self, from: &Path, to: &Path) -> Result<(), JournalError> {
        self.cells.disk.rename(from, to).map_err(JournalError::io("rename", from))
    }
}

impl Store for FileStore {
    fn list(&self) -> Result<Vec<String>, JournalError> {
        let mut names = self.cells.children()?;
        names.retain(|name| is_journal_name(name));
        names.extend(self.roster.names()?);
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn open(&self, name: &str, replay: &mut dyn Replay) -> Result<Opened, JournalError> {
        let slot = self.slot(name)?;
        let mut latest = slot.lock();
        retire(latest.as_ref())?;
        let dir = self.directory(name, "");
        if !self.exists(name)? {
            // An empty journal in its place would hide the loss, and give its ids out again.
            if latest.is_some() || self.roster.has(name)? {
                return Err(JournalError::Missing { file: dir.path });
            }
            self.create(name)?;
        }
        // Also when it exists: an earlier call may have failed right after the rename.
        self.cells.sync()?;

        if let Some(Latest { journal, catalog, .. }) = &*latest {
            let known = catalog.lock().seal();
            dir.restate_seal(*journal, known)?;
        }
        let found = recovery::examine(&dir, replay)?;
        self.roster.enter(name)?;
        let catalog = found.settle(&dir, self.options.max_spares)?;
        let lock = Arc::clone(&self.directory_lock);
        let mut archive = FileReader::new(dir, found.journal, self.options, catalog, lock);
        archive.keeps_reserve = self.keeps_reserves;
        let archive = Arc::new(archive);
        *latest = Some(Latest {
            archive: Arc::downgrade(&archive),
            journal: found.journal,
            catalog: Arc::clone(&archive.catalog),
        });
        Ok(Opened {
            appender: Box::new(FileAppender::new(
                Arc::clone(&archive),
                found.last,
                found.tail.next,
            )?),
            archive,
            next: found.tail.next,
            segment_bytes: self.options.segment_bytes,
            stopped_cleanly: found.stopped_cleanly,
            checkpoint_bytes: found.checkpoint_bytes,
            tail_bytes: found.tail.bytes,
        })
    }

    fn remove(&self, name: &str) -> Result<(), JournalError> {
        let slot = self.slot(name)?;
        let mut latest = slot.lock();
        retire(latest.as_ref())?;
        *latest = None;
        self.roster.strike_out(name)?;
        let removed = format!("{name}{REMOVED_SUFFIX}");
        if self.exists(name)? {
            self.cells.clear(&removed)?;
            self.rename(&self.directory(name, "").path, &self.cells.path.join(&removed))?;
        }
        self.cells.sync()?;
        self.cells.clear(&removed)
    }
}

fn retire(latest: Option<&Latest>) -> Result<(), JournalError> {
    let Some(archive) = latest.and_then(|latest| latest.archive.upgrade()) else { return Ok(()) };
    if archive.appending.load(Ordering::SeqCst) {
        return Err(archive.dir.misuse("to be opened or removed while its appender exists"));
    }
    archive.retire();
    Ok(())
}

/// Makes the path to `dir` durable, however much of it is new.
pub(super) fn sync_ancestors(disk: &dyn Disk, dir: &Path) -> Result<(), JournalError> {
    // We made no entry in a directory that is closed to us or that cannot be synced at all.
    let not_ours = |cause: &io::Error| {
        use ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
        matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | InvalidInput | Unsupported)
    };
    for ancestor in dir.ancestors().skip(1) {
        let ancestor = if ancestor.as_os_str().is_empty() { Path::new(".") } else { ancestor };
        match disk.sync_dir(ancestor) {
            Err(cause) if not_ours(&cause) => {}
            result => result.map_err(JournalError::io("sync", ancestor))?,
        }
    }
    Ok(())
}
