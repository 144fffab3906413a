//! Starts a segment file, and reads the batches in one.
//!
//! Invariant: a file gets a segment's name only after that segment's header is durable in it, so a
//! bad header is always damage and a spare never passes as data.

use super::directory::{Directory, File, Name};
use super::format::{BatchHeader, FileHeader, JournalId, SegmentHeader, batch_is_intact};
use crate::{BATCH_HEADER_BYTES, Cursor, JournalError, SEGMENT_HEADER_BYTES, SegmentId, Sequence};

/// How much is read at a time. It stays in the processor's cache for checksum and replay.
pub(super) const READ_BYTES: u64 = 256 << 10;

pub(super) struct Segment {
    pub(super) file: File,
    pub(super) header: SegmentHeader,
}

impl Segment {
    /// Durably makes the segment that `at` opens, out of a spare if there is one.
    pub(super) fn start(
        dir: &Directory,
        journal: JournalId,
        at: Cursor,
        spare: Option<SegmentId>,
    ) -> Result<Self, JournalError> {
        let (name, mut file) = match spare {
            Some(spare) => (Name::Spare(spare), dir.open(Name::Spare(spare))?),
            None => (Name::NewSegment, dir.create(Name::NewSegment)?),
        };
        let header = SegmentHeader {
            id: at.position.segment(),
            salt: dir.random()?,
            first: at.sequence,
            inherited_bytes: file.size()?.max(SEGMENT_HEADER_BYTES.into()),
        };
        file.write(0, &header.encode(journal))?;
        file.sync()?;
        dir.rename(name, Name::Segment(header.id))?;
        dir.sync()?;
        file.path = dir.path_of(Name::Segment(header.id));
        Ok(Self { file, header })
    }

    pub(super) fn open(
        dir: &Directory,
        journal: JournalId,
        id: SegmentId,
    ) -> Result<Self, JournalError> {
        let file = dir.open(Name::Segment(id))?;
        let header: SegmentHeader = file.header_of(journal)?;
        if header.id != id {
            return Err(file.damaged(0, "the header is that of another segment"));
        }
        Ok(Self { file, header })
    }
}

/// Reads forward through a segment, holding no more than one read or one batch in memory.
pub(super) struct Scanner<'a> {
    pub(super) segment: &'a Segment,
    pub(super) file_bytes: u64,
    window: Vec<u8>,
    window_offset: u64,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(segment: &'a Segment) -> Result<Self, JournalError> {
        Ok(Self { segment, file_bytes: segment.file.size()?, window: Vec::new(), window_offset: 0 })
    }

    /// `None` if the file ends first. That check comes before any allocation.
    pub(super) fn bytes(&mut self, offset: u64, len: u64) -> Result<Option<&[u8]>, JournalError> {
        if offset + len > self.file_bytes {
            return Ok(None);
        }
        let window_end = self.window_offset + self.window.len() as u64;
        if offset < self.window_offset || offset + len > window_end {
            self.window.resize(len.max(READ_BYTES).min(self.file_bytes - offset) as usize, 0);
            self.window_offset = offset;
            self.segment.file.read(offset, &mut self.window)?;
        }
        Ok(Some(&self.window[(offset - self.window_offset) as usize..][..len as usize]))
    }

    /// The batch at `offset`, header included, if it is intact.
    pub(super) fn batch(
        &mut self,
        offset: u64,
        sequence: Sequence,
    ) -> Result<Option<(BatchHeader, &[u8])>, JournalError> {
        let salt = self.segment.header.salt;
        let raw = self.bytes(offset, BATCH_HEADER_BYTES.into())?;
        let Some(header) = raw.and_then(|raw| BatchHeader::decode(raw, salt, offset)) else {
            return Ok(None);
        };
        if header.sequence != sequence {
            // No tear can produce this.
            return Err(self.segment.file.damaged(offset, "a batch is out of sequence"));
        }
        let batch = self.bytes(offset, header.batch_bytes())?;
        Ok(batch.filter(|batch| batch_is_intact(batch)).map(|batch| (header, batch)))
    }
}
