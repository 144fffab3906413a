//! A survey's pass over the segments, which goes on behind each fault.

use super::{Salvager, Survey};
use crate::files::directory::{Listing, Name};
use crate::files::format::{BatchHeader, JournalId, Seal, SegmentHeader, batch_is_intact};
use crate::files::segment::{Scanner, Segment};
use crate::files::torn;
use crate::{
    BATCH_HEADER_BYTES, Cursor, JournalError, Position, SEGMENT_HEADER_BYTES, SegmentId, Sequence,
};

const FIRST_OFFSET: u64 = SEGMENT_HEADER_BYTES as u64;

/// One pass over the segments, in order.
pub(super) struct Walk<'a> {
    pub(super) survey: &'a mut Survey,
    pub(super) salvager: &'a mut dyn Salvager,
    pub(super) journal: JournalId,
    pub(super) seal: Option<Seal>,
    pub(super) start: Cursor,
    /// The first batch that the salvager has not been told of.
    pub(super) due: Sequence,
    /// The least that the next batch can be, replayed or not.
    pub(super) next: Sequence,
}

impl Walk<'_> {
    pub(super) fn segments(
        mut self,
        listing: &Listing,
        kept_from: SegmentId,
    ) -> Result<(), JournalError> {
        let ids = listing.keys().filter_map(|name| match name {
            Name::Segment(id) => Some(*id),
            _ => None,
        });
        let known = self.survey.beyond.position.segment();
        let last = ids.clone().chain(self.seal.map(|seal| seal.segment)).fold(known, Ord::max);
        let mut wanted = kept_from.0;
        // Where the segment before ended, if nothing was wrong with its end.
        let mut end: Option<Position> = None;
        for id in ids {
            self.note_missing(wanted, id.0 - u32::from(id.0 > 0));
            wanted = wanted.max(id.0.saturating_add(1));
            let before = end.take().filter(|end| end.segment().0 + 1 == id.0);
            let Some(segment) = self.open(id)? else { continue };
            if let Some(end) = before.filter(|_| segment.header.first != self.next) {
                let reason = "the file ends too early, as the next segment shows";
                self.survey.note(Name::Segment(end.segment()), end.offset().into(), reason);
            }
            self.next = self.next.max(segment.header.first);
            self.survey.segments.insert(id);
            end = self.batches(&segment, id == last)?;
        }
        self.note_missing(wanted, last.0);

        let synced = self.synced();
        let is_sealed =
            self.seal.is_some_and(|seal| seal.clean && seal.synced.0 + 1 >= self.next.0);
        if end.is_none_or(|end| end.segment() != last) && !is_sealed {
            self.salvager.gap(self.due, None);
        } else if self.due <= synced {
            self.salvager.gap(self.due, Some(synced));
        }
        self.survey.beyond = Cursor {
            sequence: Sequence(synced.max(self.next).0 + 1),
            position: Position::new(SegmentId(last.0.saturating_add(1)), SEGMENT_HEADER_BYTES),
        };
        Ok(())
    }

    /// The last batch that the seal, a checkpoint or a segment's header vouches for.
    fn synced(&self) -> Sequence {
        let shown = Sequence(self.survey.beyond.sequence.max(self.next).0 - 1);
        self.seal.map_or(shown, |seal| seal.synced.max(shown))
    }

    fn note_missing(&mut self, first: u32, last: u32) {
        let reason = match last.checked_sub(first) {
            None => return,
            Some(0) => "the file is missing".into(),
            Some(_) => {
                format!("the file is missing, as are all up to {}", Name::Segment(SegmentId(last)))
            }
        };
        self.survey.note(Name::Segment(SegmentId(first)), 0, reason);
    }

    /// `None` if the file is another's, or has neither a header nor a batch.
    fn open(&mut self, id: SegmentId) -> Result<Option<Segment>, JournalError> {
        let file = self.survey.dir.open_to_read(Name::Segment(id))?;
        match self.survey.tolerate(file.header::<SegmentHeader>())? {
            Some((owner, header)) if owner == self.journal && header.id == id => {
                return Ok(Some(Segment { file, header }));
            }
            Some(_) => {
                let reason = "the header is that of another journal or segment";
                self.survey.note(Name::Segment(id), 0, reason);
                return Ok(None);
            }
            None => {}
        }
        // Every batch repeats the salt. A reused file's leftovers have older sequences.
        let header = SegmentHeader { id, salt: 0, first: self.next, inherited_bytes: u64::MAX };
        let mut segment = Segment { file, header };
        let found = find_batch(&mut Scanner::new(&segment)?, FIRST_OFFSET, None, self.next)?;
        Ok(found.map(|batch| {
            segment.header.salt = batch.salt;
            if batch.offset == SEGMENT_HEADER_BYTES {
                segment.header.first = batch.sequence;
            }
            segment
        }))
    }

    /// Returns where the batches end, or `None` if they end in a fault.
    fn batches(
        &mut self,
        segment: &Segment,
        is_last: bool,
    ) -> Result<Option<Position>, JournalError> {
        let SegmentHeader { id, salt, .. } = segment.header;
        let mut scanner = Scanner::new(segment)?;
        let mut offset = FIRST_OFFSET;
        loop {
            let at = Cursor { sequence: self.next, position: Position::new(id, offset as u32) };
            let out_of_sequence = match scanner.batch(offset, self.next) {
                Ok(Some((header, batch))) => {
                    self.replay(at, &batch[BATCH_HEADER_BYTES as usize..]);
                    offset += header.batch_bytes();
                    continue;
                }
                Ok(None) => None,
                Err(JournalError::Damaged { reason, .. }) => Some(reason),
                Err(error) => return Err(error),
            };
            let reason = match out_of_sequence {
                Some(reason) => reason,
                None if self.is_end(&mut scanner, offset, is_last)? => {
                    return Ok(Some(at.position));
                }
                None if offset >= scanner.file_bytes => "the file ends too early",
                None => "a batch is cut short or fails its checksum",
            };
            self.survey.note(Name::Segment(id), offset, reason);
            let Some(found) = find_batch(&mut scanner, offset, Some(salt), self.next)? else {
                if offset < segment.header.inherited_bytes && !has_salt(&mut scanner, offset)? {
                    self.survey.leftovers.insert(id, offset);
                }
                return Ok(None);
            };
            (offset, self.next) = (found.offset.into(), found.sequence);
        }
    }

    /// Whether the segment may end at `offset`, where it has no intact batch.
    fn is_end(
        &mut self,
        scanner: &mut Scanner<'_>,
        offset: u64,
        is_last: bool,
    ) -> Result<bool, JournalError> {
        let here = Position::new(scanner.segment.header.id, offset as u32);
        if here.segment() == self.start.position.segment() && here < self.start.position {
            return Ok(false);
        }
        if !is_last {
            return Ok(offset == scanner.file_bytes);
        }
        if self.next <= self.synced() {
            return Ok(false);
        }
        match torn::measure(scanner, offset, self.next) {
            // Without the seal, nothing shows that these bytes were never confirmed.
            Ok(bytes) if bytes > 0 && self.seal.is_none() => Ok(false),
            Ok(bytes) => {
                self.survey.torn_bytes = bytes;
                Ok(true)
            }
            Err(JournalError::Damaged { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }

    fn replay(&mut self, at: Cursor, records: &[u8]) {
        self.survey.intact_batches += 1;
        self.next = Sequence(at.sequence.0 + 1);
        if at.sequence < self.due {
            return;
        }
        if at.sequence > self.due {
            self.salvager.gap(self.due, Some(Sequence(at.sequence.0 - 1)));
        }
        self.due = self.next;
        if let Err(cause) = self.salvager.batch(at.records_position(), records) {
            let name = Name::Segment(at.position.segment());
            self.survey.note(name, at.position.offset().into(), cause.to_string());
        }
    }
}

/// Whether a batch of this segment was begun at `offset`, whatever became of it.
fn has_salt(scanner: &mut Scanner<'_>, offset: u64) -> Result<bool, JournalError> {
    let salt = scanner.segment.header.salt;
    let raw = scanner.bytes(offset, BATCH_HEADER_BYTES.into())?;
    Ok(raw.is_some_and(|raw| BatchHeader::peek(raw).salt == salt))
}

/// The first intact batch at or after `from` whose sequence is at least `least`. No length can be
/// trusted here, so every offset is tried.
fn find_batch(
    scanner: &mut Scanner<'_>,
    from: u64,
    salt: Option<u64>,
    least: Sequence,
) -> Result<Option<BatchHeader>, JournalError> {
    let mut offset = from;
    while let Some(raw) = scanner.bytes(offset, BATCH_HEADER_BYTES.into())? {
        if BatchHeader::claims_offset(raw, offset)
            && let Some(header) =
                BatchHeader::decode(raw, salt.unwrap_or(BatchHeader::peek(raw).salt), offset)
            && header.sequence >= least
            && scanner.bytes(offset, header.batch_bytes())?.is_some_and(batch_is_intact)
        {
            return Ok(Some(header));
        }
        offset += 1;
    }
    Ok(None)
}
