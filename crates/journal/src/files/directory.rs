//! The files of one journal: their names, and access to them with errors that say which file.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind, IoSlice};
use std::path::PathBuf;
use std::sync::Arc;

use super::format::{FILE_HEADER_BYTES, FileHeader, HeaderError, JournalId, Seal};
use crate::{Disk, DiskFile, DiskSpace, JournalError, SegmentId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Name {
    Seal,
    Segment(SegmentId),
    /// Keeps the number of the segment that it was.
    Spare(SegmentId),
    Checkpoint(u64),
    Torn(u64),
    NewSegment,
    NewCheckpoint,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Seal => f.write_str("seal"),
            Self::Segment(id) => write!(f, "{:010}.segment", id.0),
            Self::Spare(id) => write!(f, "{:010}.spare", id.0),
            Self::Checkpoint(number) => write!(f, "{number:010}.checkpoint"),
            Self::Torn(number) => write!(f, "{number:010}.torn"),
            Self::NewSegment => f.write_str("segment.new"),
            Self::NewCheckpoint => f.write_str("checkpoint.new"),
        }
    }
}

impl Name {
    fn parse(text: &str) -> Option<Self> {
        let name = match text.split_once('.') {
            None => Self::Seal,
            Some(("segment", "new")) => Self::NewSegment,
            Some(("checkpoint", "new")) => Self::NewCheckpoint,
            Some((number, "segment")) => Self::Segment(SegmentId(number.parse().ok()?)),
            Some((number, "spare")) => Self::Spare(SegmentId(number.parse().ok()?)),
            Some((number, "checkpoint")) => Self::Checkpoint(number.parse().ok()?),
            Some((number, "torn")) => Self::Torn(number.parse().ok()?),
            Some(_) => return None,
        };
        // Only our own spelling counts: any other file is left alone.
        (name.to_string() == text).then_some(name)
    }
}

/// Each file with its size. Files of one kind are in the order of their numbers.
pub(super) type Listing = BTreeMap<Name, u64>;

pub(super) struct Directory {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) path: PathBuf,
}

impl Directory {
    pub(super) fn path_of(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }

    pub(super) fn list(&self) -> Result<Listing, JournalError> {
        let entries = self.disk.list(&self.path).map_err(JournalError::io("list", &self.path))?;
        Ok(entries
            .iter()
            .filter_map(|entry| Some((Name::parse(&entry.name)?, entry.bytes)))
            .collect())
    }

    pub(super) fn create(&self, name: Name) -> Result<File, JournalError> {
        let path = self.path_of(name);
        let inner = self.disk.create(&path).map_err(JournalError::io("create", &path))?;
        Ok(File { inner, path })
    }

    pub(super) fn open(&self, name: Name) -> Result<File, JournalError> {
        let path = self.path_of(name);
        File::opened(self.disk.open(&path), path)
    }

    pub(super) fn open_to_read(&self, name: Name) -> Result<File, JournalError> {
        let path = self.path_of(name);
        File::opened(self.disk.open_to_read(&path), path)
    }

    /// The names of all entries, for the directory that holds the journals.
    pub(super) fn children(&self) -> Result<Vec<String>, JournalError> {
        let entries = self.disk.list(&self.path).map_err(JournalError::io("list", &self.path))?;
        Ok(entries.into_iter().map(|entry| entry.name).collect())
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self { disk: Arc::clone(&self.disk), path: self.path.join(name) }
    }

    /// Renames durably.
    pub(super) fn move_child(&self, from: &str, to: &str) -> Result<(), JournalError> {
        let from = self.path.join(from);
        self.disk.rename(&from, &self.path.join(to)).map_err(JournalError::io("rename", &from))?;
        self.sync()
    }

    /// Removes a child with all that it holds, if it is there.
    pub(super) fn clear(&self, child: &str) -> Result<(), JournalError> {
        let path = self.path.join(child);
        match self.disk.remove_dir_all(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(JournalError::io("remove", &path)),
        }
    }

    pub(super) fn rename(&self, from: Name, to: Name) -> Result<(), JournalError> {
        let from = self.path_of(from);
        self.disk.rename(&from, &self.path_of(to)).map_err(JournalError::io("rename", &from))
    }

    /// A file that is gone already counts as removed.
    pub(super) fn remove(&self, name: Name) -> Result<(), JournalError> {
        let path = self.path_of(name);
        match self.disk.remove_file(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            result => result.map_err(JournalError::io("remove", &path)),
        }
    }

    /// Removes a file that does no harm if it stays.
    pub(super) fn discard(&self, name: Name) {
        if let Err(error) = self.remove(name) {
            tracing::warn!(%error, "a file that is no longer needed stays for now");
        }
    }

    pub(super) fn sync(&self) -> Result<(), JournalError> {
        self.disk.sync_dir(&self.path).map_err(JournalError::io("sync", &self.path))
    }

    pub(super) fn space(&self) -> Result<DiskSpace, JournalError> {
        self.disk.space(&self.path).map_err(JournalError::io("measure the space for", &self.path))
    }

    pub(super) fn random(&self) -> Result<u64, JournalError> {
        self.disk.random().map_err(JournalError::io("draw a salt for", &self.path))
    }

    pub(super) fn create_seal(&self, journal: JournalId, seal: Seal) -> Result<(), JournalError> {
        let file = self.create(Name::Seal)?;
        file.write(0, &seal.encode(journal))?;
        file.sync()
    }

    /// Overwrites one sector in place, which is atomic and needs no free space.
    pub(super) fn write_seal(&self, journal: JournalId, seal: Seal) -> Result<File, JournalError> {
        let file = self.open(Name::Seal)?;
        file.write(0, &seal.encode(journal))?;
        file.sync().map(|()| file)
    }

    /// Makes the seal say all that this process knows to have been synced, in case an older copy has
    /// taken its place. Then recovery, a check and a repair all see what the segments lack.
    pub(super) fn restate_seal(&self, journal: JournalId, known: Seal) -> Result<(), JournalError> {
        let file = self.open(Name::Seal)?;
        match file.header::<Seal>()? {
            (owner, _) if owner != journal => {
                Err(file.damaged(0, "another journal has taken the place of the one being served"))
            }
            (_, seal) if seal.synced < known.synced => self.write_seal(journal, known).map(drop),
            _ => Ok(()),
        }
    }

    pub(super) fn misuse(&self, what: impl Into<String>) -> JournalError {
        JournalError::Misuse { place: self.path.display().to_string(), what: what.into() }
    }

    pub(super) fn stopped(&self) -> JournalError {
        JournalError::Stopped { dir: self.path.clone() }
    }
}

pub(super) struct File {
    inner: Box<dyn DiskFile>,
    pub(super) path: PathBuf,
}

impl File {
    fn opened(result: io::Result<Box<dyn DiskFile>>, path: PathBuf) -> Result<Self, JournalError> {
        match result {
            Ok(inner) => Ok(Self { inner, path }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Err(JournalError::Missing { file: path })
            }
            Err(cause) => Err(JournalError::Io { action: "open", path, cause }),
        }
    }

    pub(super) fn size(&self) -> Result<u64, JournalError> {
        self.inner.size().map_err(JournalError::io("measure", &self.path))
    }

    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<(), JournalError> {
        self.inner.read_at(offset, buffer).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => self.damaged(offset, "the file ends too early"),
            _ => JournalError::io("read", &self.path)(cause),
        })
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> Result<(), JournalError> {
        self.write_parts(offset, &mut [IoSlice::new(bytes)])
    }

    pub(super) fn write_parts(
        &self,
        offset: u64,
        parts: &mut [IoSlice<'_>],
    ) -> Result<(), JournalError> {
        self.inner.write_at(offset, parts).map_err(JournalError::io("write", &self.path))
    }

    pub(super) fn truncate(&self, size: u64) -> Result<(), JournalError> {
        self.inner.truncate(size).map_err(JournalError::io("truncate", &self.path))
    }

    pub(super) fn sync(&self) -> Result<(), JournalError> {
        self.inner.sync().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => JournalError::Missing { file: self.path.clone() },
            _ => JournalError::io("sync", &self.path)(cause),
        })
    }

    /// What is written to a file that was moved aside would never be replayed.
    pub(super) fn ensure_in_place(&self) -> Result<(), JournalError> {
        match self.inner.is_at(&self.path).map_err(JournalError::io("find", &self.path))? {
            true => Ok(()),
            false => Err(JournalError::Missing { file: self.path.clone() }),
        }
    }

    pub(super) fn header<H: FileHeader>(&self) -> Result<(JournalId, H), JournalError> {
        let mut raw = [0; FILE_HEADER_BYTES];
        self.read(0, &mut raw)?;
        H::decode(&raw).map_err(|error| match error {
            HeaderError::Damaged(reason) => self.damaged(0, reason),
            HeaderError::UnknownVersion(version) => {
                JournalError::UnknownVersion { file: self.path.clone(), version }
            }
        })
    }

    pub(super) fn header_of<H: FileHeader>(&self, journal: JournalId) -> Result<H, JournalError> {
        match self.header()? {
            (owner, header) if owner == journal => Ok(header),
            _ => Err(self.damaged(0, "the file and the seal belong to different journals")),
        }
    }

    pub(super) fn damaged(&self, offset: u64, reason: &'static str) -> JournalError {
        JournalError::Damaged { file: self.path.clone(), offset, reason }
    }
}
