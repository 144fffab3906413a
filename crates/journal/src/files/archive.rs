//! Reads, checkpoints and trims an open journal, and knows which files it has.
//!
//! Invariant: the catalog's lock, the only one shared with the appender, is never held across I/O.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::directory::{Directory, File, Name};
use super::format::{JournalId, Seal};
use super::landmark::Landmark;
use super::segment::READ_BYTES;
use super::{FileOptions, checkpoint, reserve};
use crate::{
    Cursor, JournalError, JournalReader, Position, RETAINED_CHECKPOINTS, ReadCosts, SegmentId,
    Sequence, Usage,
};

const MAX_READ_HANDLES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    /// Where the last batch ends.
    pub(super) end: u64,
    /// More than `end` while the file has zeros laid ahead, or leftovers of an earlier use.
    pub(super) file_bytes: u64,
    /// `None` if it has no batch, or none that is ever read.
    pub(super) landmark: Option<Landmark>,
}

impl Extent {
    pub(super) fn exact(bytes: u64) -> Self {
        Self { end: bytes, file_bytes: bytes, landmark: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Retained {
    pub(super) number: u64,
    pub(super) next: Cursor,
    pub(super) bytes: u64,
}

pub(super) struct Catalog {
    pub(super) segments: BTreeMap<SegmentId, Extent>,
    /// Each is durably named a spare, so it may be overwritten.
    pub(super) spares: Vec<(SegmentId, u64)>,
    pub(super) synced: Sequence,
    /// The older one first.
    checkpoints: Vec<Retained>,
}

impl Catalog {
    pub(super) fn new(
        segments: BTreeMap<SegmentId, Extent>,
        checkpoints: Vec<Retained>,
        synced: Sequence,
    ) -> Self {
        Self { segments, spares: Vec::new(), synced, checkpoints }
    }

    /// How far the journal is known to reach.
    pub(super) fn seal(&self) -> Seal {
        let segment = *self.segments.keys().next_back().expect("the last segment is never trimmed");
        Seal { segment, synced: self.synced, clean: false }
    }

    fn replay_from(&self) -> SegmentId {
        match self.checkpoints[..] {
            [older, _] => older.next.position.segment(),
            _ => Cursor::START.position.segment(),
        }
    }

    fn allows_checkpoint(&self, next: Cursor) -> bool {
        let newest = self.checkpoints.last().map_or(Cursor::START, |newest| newest.next);
        let extent = self.segments.get(&next.position.segment());
        (newest.sequence.0..=self.synced.0 + 1).contains(&next.sequence.0)
            && newest.position <= next.position
            && extent.is_some_and(|extent| u64::from(next.position.offset()) <= extent.end)
    }
}

pub(super) struct FileReader {
    pub(super) dir: Directory,
    pub(super) journal: JournalId,
    pub(super) options: FileOptions,
    /// Shared with the store, which needs it once more after this opening has failed.
    pub(super) catalog: Arc<Mutex<Catalog>>,
    pub(super) keeps_reserve: bool,
    /// Whether the appender still exists.
    pub(super) appending: AtomicBool,
    retired: AtomicBool,
    /// The most recently used comes last.
    read_handles: Mutex<VecDeque<(SegmentId, Arc<File>)>>,
    /// Held while a checkpoint is written. It guards the last number given to one.
    checkpointing: Mutex<u64>,
    trimming: Mutex<()>,
    _directory_lock: Arc<dyn Send + Sync>,
}

impl FileReader {
    pub(super) fn new(
        dir: Directory,
        journal: JournalId,
        options: FileOptions,
        catalog: Catalog,
        directory_lock: Arc<dyn Send + Sync>,
    ) -> Self {
        Self {
            dir,
            journal,
            options,
            checkpointing: Mutex::new(catalog.checkpoints.last().map_or(0, |newest| newest.number)),
            catalog: Arc::new(Mutex::new(catalog)),
            keeps_reserve: false,
            appending: AtomicBool::new(false),
            retired: AtomicBool::new(false),
            read_handles: Mutex::default(),
            trimming: Mutex::default(),
            _directory_lock: directory_lock,
        }
    }

    /// Refuses all further work and waits for changes under way, so that a thread which still
    /// holds this archive cannot disturb the journal's next opening.
    pub(super) fn retire(&self) {
        self.retired.store(true, Ordering::SeqCst);
        drop(self.checkpointing.lock());
        drop(self.trimming.lock());
        self.read_handles.lock().clear();
    }

    fn ensure_current(&self) -> Result<(), JournalError> {
        if self.retired.load(Ordering::SeqCst) { Err(self.dir.stopped()) } else { Ok(()) }
    }

    fn extent(&self, id: SegmentId) -> Result<Extent, JournalError> {
        self.ensure_current()?;
        let extent = self.catalog.lock().segments.get(&id).copied();
        extent.ok_or_else(|| self.dir.misuse(format!("a read of segment {}, which is gone", id.0)))
    }

    fn read_handle(&self, id: SegmentId) -> Result<Arc<File>, JournalError> {
        let mut handles = self.read_handles.lock();
        let cached = handles.iter().position(|(cached, _)| *cached == id);
        let file = match cached.and_then(|index| handles.remove(index)) {
            Some((_, file)) => file,
            None => Arc::new(self.dir.open(Name::Segment(id))?),
        };
        if handles.len() == MAX_READ_HANDLES {
            handles.pop_front();
        }
        handles.push_back((id, Arc::clone(&file)));
        Ok(file)
    }

    fn read_segment(
        &self,
        id: SegmentId,
        ranges: &[Range<Position>],
        out: &mut Vec<u8>,
    ) -> Result<(), JournalError> {
        let extent = self.extent(id)?;
        let file = self.read_handle(id)?;
        let read = ranges.iter().try_for_each(|Range { start, end }| {
            let (offset, len, at) = (u64::from(start.offset()), end.0 - start.0, out.len());
            if offset + len > extent.end {
                let reason = "the segment ends before the bytes that are needed";
                return Err(file.damaged(offset, reason));
            }
            out.resize(at + len as usize, 0);
            file.read(offset, &mut out[at..])
        });
        let read = read.and_then(|()| extent.landmark.map_or(Ok(()), |it| it.verify(&file)));
        // If the segment was trimmed meanwhile, its file may already hold another's bytes.
        self.extent(id)?;
        // The next read opens the file anew, and so finds a whole one that was put back.
        read.inspect_err(|_| self.forget_handle(id))
    }

    /// Takes a segment out of the log, and notes it in `spares` if its file is kept.
    fn release(
        &self,
        id: SegmentId,
        (spares, max_spares): (&mut Vec<(SegmentId, u64)>, usize),
    ) -> Result<(), JournalError> {
        let catalog = self.catalog.lock();
        let Some(extent) = catalog.segments.get(&id).copied() else { return Ok(()) };
        let keep = catalog.spares.len() + spares.len() < max_spares;
        drop(catalog);
        if keep {
            self.dir.rename(Name::Segment(id), Name::Spare(id))?;
            spares.push((id, extent.file_bytes));
        } else {
            self.dir.remove(Name::Segment(id))?;
        }
        self.catalog.lock().segments.remove(&id);
        // An open handle would keep a removed file's space.
        self.forget_handle(id);
        Ok(())
    }

    /// Says whether it could, which during a backup it cannot.
    fn release_all(&self, dead: &[SegmentId], max_spares: usize) -> Result<bool, JournalError> {
        let _trimming = self.trimming.lock();
        self.ensure_current()?;
        // A backup is reading. Where the lock cannot be had at all, no backup has it either.
        let _alone = match self.dir.disk.claim_dir(&self.dir.path) {
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Ok(false),
            claimed => claimed.ok(),
        };
        let replay_from = self.catalog.lock().replay_from();
        let mut spares = Vec::new();
        let released = (dead.iter().filter(|id| **id < replay_from))
            .try_for_each(|id| self.release(*id, (&mut spares, max_spares)));

        // A removed segment that a crash brings back is only dead weight. A reused one would come
        // back under its old name with other contents, so its new name must be durable first.
        if !spares.is_empty() {
            self.dir.sync().inspect_err(|_| {
                spares.iter().for_each(|(id, _)| self.dir.discard(Name::Spare(*id)));
            })?;
            self.catalog.lock().spares.extend(spares);
        }
        released.map(|()| true)
    }

    fn forget_handle(&self, id: SegmentId) {
        self.read_handles.lock().retain(|(cached, _)| *cached != id);
    }
}

impl JournalReader for FileReader {
    fn read(&self, ranges: &[Range<Position>], out: &mut Vec<u8>) -> Result<(), JournalError> {
        let mut runs = ranges.chunk_by(|one, next| one.start.segment() == next.start.segment());
        runs.try_for_each(|run| self.read_segment(run[0].start.segment(), run, out))
    }

    fn read_costs(&self) -> ReadCosts {
        ReadCosts { gap_bytes: 4 << 10, call_bytes: READ_BYTES as usize }
    }

    fn describe(&self, position: Position) -> String {
        let file = self.dir.path_of(Name::Segment(position.segment()));
        format!("{} at offset {}", file.display(), position.offset())
    }

    fn write_checkpoint(
        &self,
        next: Cursor,
        snapshot: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u64, JournalError> {
        let mut last_number = self.checkpointing.lock();
        self.ensure_current()?;
        if !self.catalog.lock().allows_checkpoint(next) {
            let what = format!("a checkpoint at {next:?}, which is unsynced or superseded");
            return Err(self.dir.misuse(what));
        }
        *last_number += 1;
        let number = *last_number;
        let name = Name::Checkpoint(number);
        let bytes = checkpoint::write(&self.dir, self.journal, next, &self.retired, snapshot)
            .and_then(|bytes| self.dir.rename(Name::NewCheckpoint, name).map(|()| bytes))
            .inspect_err(|_| self.dir.discard(Name::NewCheckpoint))?;
        self.dir.sync().inspect_err(|_| self.dir.discard(name))?;

        let mut catalog = self.catalog.lock();
        catalog.checkpoints.push(Retained { number, next, bytes });
        if catalog.checkpoints.len() > RETAINED_CHECKPOINTS {
            let oldest = catalog.checkpoints.remove(0);
            drop(catalog);
            self.dir.discard(Name::Checkpoint(oldest.number));
        }
        Ok(bytes)
    }

    fn trim(&self, dead: &[SegmentId]) -> Result<(), JournalError> {
        self.release_all(dead, self.options.max_spares).map(drop)
    }

    fn shred(&self, dead: &[SegmentId]) -> Result<bool, JournalError> {
        self.drop_spares()?;
        if !self.release_all(dead, 0)? {
            return Ok(false);
        }
        let _trimming = self.trimming.lock();
        self.ensure_current()?;
        let oldest = self.catalog.lock().checkpoints.first().map_or(0, |kept| kept.number);
        for name in self.dir.list()?.into_keys() {
            match name {
                Name::Torn(_) => self.dir.remove(name)?,
                Name::Checkpoint(number) if number < oldest => self.dir.remove(name)?,
                _ => {}
            }
        }
        self.dir.sync().map(|()| true)
    }

    fn set_aside(&self) -> Result<Vec<String>, JournalError> {
        super::stopped::originals_of(&self.dir)
    }

    fn drop_spares(&self) -> Result<(), JournalError> {
        let _trimming = self.trimming.lock();
        self.ensure_current()?;
        loop {
            let Some(spare) = self.catalog.lock().spares.pop() else { return Ok(()) };
            let removed = self.dir.remove(Name::Spare(spare.0));
            removed.inspect_err(|_| self.catalog.lock().spares.push(spare))?;
        }
    }

    fn tend_reserve(&self) -> Result<(), JournalError> {
        if !self.keeps_reserve {
            return Ok(());
        }
        let _trimming = self.trimming.lock();
        let usage = self.usage()?;
        let checkpoint_bytes = self.catalog.lock().checkpoints.last().map(|last| last.bytes);
        reserve::tend(&self.dir, &usage, checkpoint_bytes);
        Ok(())
    }

    fn usage(&self) -> Result<Usage, JournalError> {
        self.ensure_current()?;
        let space = self.dir.space()?;
        let catalog = self.catalog.lock();
        let segments: Vec<_> =
            catalog.segments.iter().map(|(id, extent)| (*id, extent.file_bytes)).collect();
        let sum = |files: &[(SegmentId, u64)]| files.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let checkpoint_bytes: u64 = catalog.checkpoints.iter().map(|kept| kept.bytes).sum();
        Ok(Usage {
            replay_from: catalog.replay_from().0,
            stored_bytes: sum(&segments) + sum(&catalog.spares) + checkpoint_bytes,
            spare_bytes: sum(&catalog.spares),
            free_bytes: space.free_bytes,
            capacity_bytes: space.capacity_bytes,
            segments,
        })
    }
}
