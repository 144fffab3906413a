//! Tells a segment from an older or shorter copy of it.
//!
//! Such a copy has the right header and sound batches. It lacks the last of them, and in their place
//! has nothing, zeros, or a reused file's leftovers, in which payloads pass their own checksums.

use super::directory::File;
use super::format::{BatchHeader, RawBatchHeader};
use super::segment::Segment;
use crate::{BATCH_HEADER_BYTES, JournalError, SEGMENT_HEADER_BYTES};

const HEADER_BYTES: u64 = BATCH_HEADER_BYTES as u64;
/// Most batches are small, so a search begins with one page, and reads more each time.
const FIRST_READ_BYTES: u64 = 4 << 10;
const MAX_READ_BYTES: u64 = 256 << 10;
pub(super) const OLDER_COPY: &str =
    "the last batch is bad or gone, as in an older or shorter copy of the file";

/// The header of a segment's last batch, which no earlier state of its file has.
#[derive(Clone, Copy, Debug)]
pub(super) struct Landmark(pub(super) RawBatchHeader);

impl Landmark {
    /// Of a segment whose batches must end at `end`. `None` if that leaves room for none.
    pub(super) fn find(segment: &Segment, end: u64) -> Result<Option<Self>, JournalError> {
        let first = u64::from(SEGMENT_HEADER_BYTES);
        if end == first {
            return Ok(None);
        }
        let (mut until, mut len, mut window) = (end, FIRST_READ_BYTES, Vec::new());
        while until >= first + HEADER_BYTES {
            let from = until.saturating_sub(len).max(first);
            window.resize((until - from) as usize, 0);
            segment.file.read(from, &mut window)?;
            for (index, raw) in window.array_windows().enumerate().rev() {
                let offset = from + index as u64;
                if BatchHeader::claims_offset(raw, offset)
                    && let Some(header) = BatchHeader::decode(raw, segment.header.salt, offset)
                {
                    return match offset + header.batch_bytes() {
                        reach if reach == end => Ok(Some(Self(*raw))),
                        reach => Err(segment.file.damaged(reach.min(end), OLDER_COPY)),
                    };
                }
            }
            // Windows overlap, so that a header across their border is seen.
            (until, len) = (from + HEADER_BYTES - 1, MAX_READ_BYTES.min(2 * len));
        }
        Err(segment.file.damaged(first, OLDER_COPY))
    }

    /// Fails if the file no longer reaches as far as it did.
    pub(super) fn verify(&self, file: &File) -> Result<(), JournalError> {
        let header = BatchHeader::peek(&self.0);
        let (offset, mut found) = (u64::from(header.offset), [0; BATCH_HEADER_BYTES as usize]);
        if file.size()? >= offset + header.batch_bytes() {
            file.read(offset, &mut found)?;
        }
        if found == self.0 { Ok(()) } else { Err(file.damaged(offset, OLDER_COPY)) }
    }
}
