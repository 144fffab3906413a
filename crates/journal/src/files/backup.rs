//! Copies a data directory while a server may be writing to it.
//!
//! Invariant: no segment is trimmed while its journal is copied, and the seal is read first, then
//! the checkpoints, then the log. So the copy is what a crash at one moment would have left.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use super::directory::{Directory, File, Name};
use super::format::{JournalId, Seal};
use super::roster::Roster;
use super::segment::{READ_BYTES, Scanner, Segment};
use super::stopped::{cells_of, journals};
use super::store::sync_ancestors;
use super::torn;
use crate::{Disk, JournalError, RETAINED_CHECKPOINTS, SEGMENT_HEADER_BYTES, SegmentId, Sequence};

/// A read can race with a write, but not so many times in a row.
const ATTEMPTS: usize = 4;
/// The server's sync may have to wait for all dirty pages of the file system, so we keep few.
const SYNC_STEP_BYTES: u64 = 8 * READ_BYTES;

/// Makes `target`, which must be empty or absent, a data directory with all that was written to
/// `dir` before this call.
pub fn back_up(disk: Arc<dyn Disk>, dir: &Path, target: &Path) -> Result<(), JournalError> {
    let from = cells_of(disk.attach(), dir)?;
    let to = Directory { disk: Arc::clone(&from.disk), path: target.join("cells") };
    let disk = &*to.disk;
    let list = || disk.list(target).map_err(JournalError::io("list", target));
    let not_empty = || JournalError::NotEmpty { dir: target.to_owned() };
    disk.create_dir_all(target).map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => not_empty(),
        _ => JournalError::io("create", target)(cause),
    })?;
    list()?.is_empty().then_some(()).ok_or_else(not_empty)?;
    let lock = target.join("lock");
    let _lock = disk.lock(&lock).map_err(JournalError::io("lock", &lock))?;
    // Another backup may have come and gone since the first look.
    (list()?.len() == 1).then_some(()).ok_or_else(not_empty)?;
    copy_journals(&from, &to).inspect_err(|_| {
        _ = disk.remove_dir_all(&to.path);
        _ = disk.remove_dir_all(Roster::beside(&to).path());
        _ = disk.remove_file(&lock);
    })
}

fn copy_journals(from: &Directory, to: &Directory) -> Result<(), JournalError> {
    let journals = journals(from)?;
    // A journal without a seal is refused, so from here on an unfinished copy cannot pass.
    for (name, _) in &journals {
        let path = to.child(name).path;
        to.disk.create_dir_all(&path).map_err(JournalError::io("create", &path))?;
    }
    to.disk.create_dir_all(&to.path).map_err(JournalError::io("create", &to.path))?;
    to.sync()?;
    sync_ancestors(&*to.disk, &to.path)?;
    for (name, source) in &journals {
        match copy_journal(source, &to.child(name)) {
            // The cell was deleted meanwhile.
            Err(_) if !self::journals(from)?.iter().any(|(other, _)| other == name) => {
                to.clear(name)?;
                to.sync()?;
            }
            copied => copied.and_then(|()| Roster::beside(to).enter(name))?,
        }
    }
    Ok(())
}

fn copy_journal(from: &Directory, to: &Directory) -> Result<(), JournalError> {
    let _no_trimming =
        from.disk.share_dir(&from.path).map_err(JournalError::io("lock", &from.path))?;
    let (journal, seal): (_, Seal) = again(|| from.open_to_read(Name::Seal)?.header())?;
    // One that is open stays readable when a newer one replaces it.
    let checkpoints: Vec<_> = again(|| {
        let names = from.list()?.into_keys().rev();
        let names = names.filter(|name| matches!(name, Name::Checkpoint(_)));
        names.take(RETAINED_CHECKPOINTS).map(|name| Ok((name, from.open_to_read(name)?))).collect()
    })?;
    let segments = || -> Result<Vec<_>, JournalError> {
        let id = |name| if let Name::Segment(id) = name { Some(id) } else { None };
        Ok(from.list()?.into_keys().filter_map(id).collect())
    };
    let last = segments()?.into_iter().fold(seal.segment, Ord::max);
    let (end, synced) = match reach(from, journal, last) {
        Ok((end, synced)) => (Some(end), synced.max(seal.synced)),
        // It is copied whole, so that the copy can be repaired.
        Err(JournalError::Damaged { .. }) => (None, seal.synced),
        Err(error) => return Err(error),
    };

    for (name, file) in &checkpoints {
        copy(file, None, &to.create(*name)?)?;
    }
    // Listed anew, since a listing may miss a file that was named while it was made.
    for id in segments()?.into_iter().filter(|id| *id <= last) {
        let (name, end) = (Name::Segment(id), end.filter(|_| id == last));
        copy(&from.open_to_read(name)?, end, &to.create(name)?)?;
    }
    to.sync()?;
    // Not clean: the server may go on to deliver these messages, and to give out further ids.
    to.create_seal(journal, Seal { segment: last, synced, clean: false })?;
    to.sync()
}

fn again<T>(mut read: impl FnMut() -> Result<T, JournalError>) -> Result<T, JournalError> {
    for _ in 1..ATTEMPTS {
        match read() {
            Err(JournalError::Damaged { .. } | JournalError::Missing { .. }) => {}
            result => return result,
        }
    }
    read()
}

/// Where the batches that a growing segment has by now end, and the sequence of the last.
fn reach(
    dir: &Directory,
    journal: JournalId,
    id: SegmentId,
) -> Result<(u64, Sequence), JournalError> {
    let file = dir.open_to_read(Name::Segment(id))?;
    let segment = Segment { header: file.header_of(journal)?, file };
    let (mut end, mut next) = (u64::from(SEGMENT_HEADER_BYTES), segment.header.first);
    let mut stopped_at = None;
    again(|| {
        let mut scanner = Scanner::new(&segment)?;
        while let Some((header, _)) = scanner.batch(end, next)? {
            (end, next) = (end + header.batch_bytes(), Sequence(next.0 + 1));
        }
        // Batches behind a bad one show damage only if it is still bad when it is read again.
        if stopped_at.replace(end).is_none_or(|before| before == end) {
            torn::measure(&mut scanner, end, next)?;
        }
        Ok((end, Sequence(next.0 - 1)))
    })
}

fn copy(from: &File, end: Option<u64>, to: &File) -> Result<(), JournalError> {
    let end = end.map_or_else(|| from.size(), Ok)?;
    let mut buffer = Vec::new();
    for offset in (0..end).step_by(READ_BYTES as usize) {
        buffer.resize(READ_BYTES.min(end - offset) as usize, 0);
        from.read(offset, &mut buffer)?;
        to.write(offset, &buffer)?;
        if (offset + READ_BYTES).is_multiple_of(SYNC_STEP_BYTES) {
            to.sync()?;
        }
    }
    to.sync()
}
