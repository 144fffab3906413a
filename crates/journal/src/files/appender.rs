//! Appends batches of records to the journal and makes them durable.
//!
//! Invariants: the segment of the next batch exists, and every earlier segment is synced and ends
//! with its last batch. So only the last segment can ever be torn. A sync succeeds only if the
//! file that a recovery would open has every batch, and the seal has been told so.

use std::io::IoSlice;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::archive::{Extent, FileReader};
use super::directory::{File, Name};
use super::format::{BatchHeader, FileHeader, MAX_RECORDS_BYTES, RawBatchHeader, Seal};
use super::landmark::Landmark;
use super::segment::Segment;
use crate::{Appender, BATCH_HEADER_BYTES, Batch, Cursor, JournalError, Sequence};

const STRIDE_BYTES: u32 = 256 * 1024;
/// Larger writes gain too little to be worth writing twice.
const WRITES_IN_A_STRIDE: u64 = 16;

pub(super) struct FileAppender {
    archive: Arc<FileReader>,
    segment: Segment,
    seal: File,
    extent: Extent,
    next: Cursor,
    synced: Sequence,
    failed: bool,
}

impl FileAppender {
    /// `segment` ends at `next`, and all of it is synced.
    pub(super) fn new(
        archive: Arc<FileReader>,
        segment: Segment,
        next: Cursor,
    ) -> Result<Self, JournalError> {
        let seal = archive.dir.open(Name::Seal)?;
        archive.appending.store(true, Ordering::SeqCst);
        let extent = archive.catalog.lock().segments[&segment.header.id];
        let synced = Sequence(next.sequence.0 - 1);
        Ok(Self { archive, segment, seal, extent, next, synced, failed: false })
    }

    /// The kernel may drop dirty pages on an error, so a retry could report success for lost data.
    /// Only recovery can tell what is on disk.
    fn unless_failed(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<(), JournalError>,
    ) -> Result<(), JournalError> {
        if self.failed {
            return Err(self.archive.dir.stopped());
        }
        let result = work(self);
        self.failed = result.is_err();
        result
    }

    /// Writes those of `batches` that go into the current segment, in one call, and counts them.
    fn write_run(&mut self, batches: &[Batch]) -> Result<usize, JournalError> {
        let mut headers = Vec::with_capacity(batches.len());
        let mut end = self.extent.end;
        for batch in batches {
            headers.push(self.header_for(batch)?);
            end += u64::from(BATCH_HEADER_BYTES) + batch.records.len() as u64;
            self.next = batch.next(self.archive.options.segment_bytes);
            if self.segment_is_full() {
                break;
            }
        }
        let mut parts: Vec<_> = std::iter::zip(&headers, batches)
            .flat_map(|(header, batch)| [IoSlice::new(header), IoSlice::new(&batch.records)])
            .collect();
        self.verify_landmark()?;
        self.segment.file.write_parts(self.extent.end, &mut parts)?;
        let file_bytes = match self.extent.file_bytes {
            bytes if bytes >= end => bytes,
            _ => self.lay_zeros_ahead(end, end - self.extent.end),
        };
        self.set_extent(Extent {
            end,
            file_bytes,
            landmark: headers.last().copied().map(Landmark),
        });
        Ok(headers.len())
    }

    /// A copy that was written over the file leaves the handle good, and the next write would hide
    /// that the file has become shorter.
    fn verify_landmark(&self) -> Result<(), JournalError> {
        self.extent.landmark.map_or(Ok(()), |landmark| landmark.verify(&self.segment.file))
    }

    /// A sync that grows the file also commits the file system's own journal, which doubles the time
    /// of a small one. So a small write grows it for many more. Returns at least the file's size.
    fn lay_zeros_ahead(&mut self, end: u64, written: u64) -> u64 {
        let ahead = u64::from(STRIDE_BYTES.min(self.archive.options.segment_bytes / 8));
        if written * WRITES_IN_A_STRIDE > ahead || self.segment_is_full() {
            return end;
        }
        // They only save time, so a disk that is too full for them stops nothing.
        _ = self.segment.file.write(end, &vec![0; ahead as usize]);
        end + ahead
    }

    fn header_for(&self, batch: &Batch) -> Result<RawBatchHeader, JournalError> {
        let (at, len, due) = (batch.at, batch.records.len(), self.next);
        if at != due {
            return Err(self.archive.dir.misuse(format!("a batch at {at:?} when {due:?} was due")));
        }
        let room = u32::MAX - at.position.offset();
        if len > MAX_RECORDS_BYTES || BATCH_HEADER_BYTES + len as u32 >= room {
            return Err(self.archive.dir.misuse(format!("a batch of {len} bytes")));
        }
        let header = BatchHeader {
            salt: self.segment.header.salt,
            sequence: at.sequence,
            synced: self.synced,
            offset: at.position.offset(),
            records_len: len as u32,
        };
        Ok(header.encode(&batch.records))
    }

    fn segment_is_full(&self) -> bool {
        self.next.position.segment() != self.segment.header.id
    }

    fn roll(&mut self) -> Result<(), JournalError> {
        self.finish_segment()?;
        let spare = self.archive.catalog.lock().spares.pop().map(|(id, _)| id);
        self.segment = Segment::start(&self.archive.dir, self.archive.journal, self.next, spare)?;
        let empty = Extent::exact(self.next.position.offset().into());
        self.set_extent(Extent { file_bytes: self.segment.header.inherited_bytes, ..empty });
        // Nothing else could tell that a lost last segment ever existed.
        self.seal(false)
    }

    /// Cuts off zeros and a reused file's leftovers, so that its size says where its batches end, and syncs.
    fn finish_segment(&mut self) -> Result<(), JournalError> {
        if self.extent.file_bytes == self.extent.end {
            return self.sync_if_needed();
        }
        self.verify_landmark()?;
        self.segment.file.truncate(self.extent.end)?;
        self.set_extent(Extent { file_bytes: self.extent.end, ..self.extent });
        self.sync_segment()
    }

    fn sync_if_needed(&mut self) -> Result<(), JournalError> {
        if self.synced.0 + 1 == self.next.sequence.0 { Ok(()) } else { self.sync_segment() }
    }

    fn sync_segment(&mut self) -> Result<(), JournalError> {
        self.segment.file.sync()?;
        self.segment.file.ensure_in_place()?;
        self.verify_landmark()?;
        self.synced = Sequence(self.next.sequence.0 - 1);
        self.archive.catalog.lock().synced = self.synced;
        // Only a witness outside the segment can show that an older copy lacks these batches. A
        // second sync would double a commit's time, and this is true whenever it reaches the disk.
        self.seal.write(0, &self.reach(false).encode(self.archive.journal))
    }

    fn reach(&self, clean: bool) -> Seal {
        Seal { segment: self.segment.header.id, synced: self.synced, clean }
    }

    fn seal(&mut self, clean: bool) -> Result<(), JournalError> {
        self.seal = self.archive.dir.write_seal(self.archive.journal, self.reach(clean))?;
        Ok(())
    }

    fn set_extent(&mut self, extent: Extent) {
        self.extent = extent;
        self.archive.catalog.lock().segments.insert(self.segment.header.id, extent);
    }
}

impl Appender for FileAppender {
    fn append(&mut self, mut batches: &[Batch]) -> Result<(), JournalError> {
        self.unless_failed(|this| {
            while !batches.is_empty() {
                batches = &batches[this.write_run(batches)?..];
                if this.segment_is_full() {
                    this.roll()?;
                }
            }
            Ok(())
        })
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        self.unless_failed(Self::sync_if_needed)
    }

    fn is_plain_write(&self, batches: &[Batch]) -> bool {
        batches.last().is_none_or(|last| {
            let next = last.next(self.archive.options.segment_bytes);
            next.position.segment() == self.segment.header.id
        })
    }

    fn keeps_unsynced(&self) -> bool {
        true
    }

    fn close(mut self: Box<Self>) -> Result<(), JournalError> {
        self.unless_failed(|this| {
            // No recovery follows in this process, so what it knows must be left in the seal.
            this.finish_segment().inspect_err(|_| {
                _ = this.archive.dir.restate_seal(this.archive.journal, this.reach(false));
            })?;
            this.seal(true)
        })
    }
}

impl Drop for FileAppender {
    fn drop(&mut self) {
        self.archive.appending.store(false, Ordering::SeqCst);
    }
}
