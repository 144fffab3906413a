//! Replays a journal and readies it for appending.
//!
//! Invariant: [`examine`] only reads, and it finds every reason to refuse. So a refused start
//! leaves each byte as it was.

use std::collections::BTreeMap;

use super::archive::{Catalog, Extent, Retained};
use super::directory::{Directory, Listing, Name};
use super::format::{CheckpointHeader, JournalId, Seal};
use super::landmark::{Landmark, OLDER_COPY};
use super::segment::{Scanner, Segment};
use super::{checkpoint, torn};
use crate::{
    BATCH_HEADER_BYTES, Cursor, JournalError, Position, RETAINED_CHECKPOINTS, Replay,
    SEGMENT_HEADER_BYTES, SegmentId, Sequence,
};

/// A journal that is sound and was replayed.
pub(super) struct Examined {
    pub(super) journal: JournalId,
    pub(super) last: Segment,
    pub(super) tail: Tail,
    pub(super) stopped_cleanly: bool,
    pub(super) checkpoint_bytes: u64,
    listing: Listing,
    checkpoints: Vec<Retained>,
    torn_bytes: u64,
    /// Of the last segment, and of each that the state reads from.
    extents: BTreeMap<SegmentId, Extent>,
}

/// How far the replay has come.
pub(super) struct Tail {
    pub(super) next: Cursor,
    pub(super) bytes: u64,
    /// The first batch of the current segment that is not known to be synced.
    unsynced: Cursor,
}

pub(super) fn examine(dir: &Directory, replay: &mut dyn Replay) -> Result<Examined, JournalError> {
    let listing = dir.list()?;
    let (journal, seal): (_, Seal) = dir.open(Name::Seal)?.header()?;

    let checkpoints = retained_checkpoints(dir, journal, &listing)?;
    let (start, checkpoint_bytes) = match checkpoints.last() {
        Some(newest) => {
            checkpoint::replay(&dir.open(Name::Checkpoint(newest.number))?, journal, replay)?;
            (newest.next, newest.bytes)
        }
        None => (Cursor::START, 0),
    };

    let last_id = segments(&listing).map(|(id, _)| id).fold(seal.segment, SegmentId::max);
    let mut tail = Tail { next: start, bytes: 0, unsynced: start };
    let mut segment = Segment::open(dir, journal, start.position.segment())?;
    let torn_bytes = loop {
        let mut scanner = Scanner::new(&segment)?;
        tail.replay(&mut scanner, seal, replay)?;
        let end = u64::from(tail.next.position.offset());
        if segment.header.id >= last_id {
            if tail.next.sequence <= seal.synced {
                let reason = "a batch is bad or gone, and the seal says that it was synced";
                return Err(segment.file.damaged(end, reason));
            }
            break torn::measure(&mut scanner, end, tail.next.sequence)?;
        }
        // A segment is cut to size and synced before the next one exists, so it cannot be torn.
        let following = Segment::open(dir, journal, SegmentId(segment.header.id.0 + 1))?;
        if end != scanner.file_bytes || following.header.first != tail.next.sequence {
            let reason = "a batch is bad or gone, and a later segment shows that it was synced";
            return Err(segment.file.damaged(end, reason));
        }
        tail.next.position = Position::new(following.header.id, SEGMENT_HEADER_BYTES);
        segment = following;
    };

    let mut extents =
        BTreeMap::from([(segment.header.id, whole(&segment, tail.next.position.offset().into())?)]);
    for id in replay.needed_segments().into_iter().filter(|id| *id != segment.header.id) {
        let needed = Segment::open(dir, journal, id)?;
        extents.insert(id, whole(&needed, needed.file.size()?)?);
    }
    // A copy that ends with a batch looks whole, and the segment after it may have been trimmed.
    for end in replay.needed_ends() {
        if let Some(extent) = extents.get(&end.segment())
            && extent.end < end.offset().into()
        {
            let file = dir.path_of(Name::Segment(end.segment()));
            return Err(JournalError::Damaged { file, offset: extent.end, reason: OLDER_COPY });
        }
    }
    let stopped_cleanly = seal.clean && seal.synced.0 + 1 == tail.next.sequence.0;
    Ok(Examined {
        journal,
        last: segment,
        tail,
        stopped_cleanly,
        checkpoint_bytes,
        listing,
        checkpoints,
        torn_bytes,
        extents,
    })
}

/// Fails unless a batch ends at `end`. Those before a checkpoint are not replayed, so nothing else
/// would show that they are gone.
fn whole(segment: &Segment, end: u64) -> Result<Extent, JournalError> {
    Ok(Extent { landmark: Landmark::find(segment, end)?, ..Extent::exact(end) })
}

impl Tail {
    /// Feeds the intact batches of one segment to `replay`, and stops at the first that is not.
    fn replay(
        &mut self,
        scanner: &mut Scanner<'_>,
        seal: Seal,
        replay: &mut dyn Replay,
    ) -> Result<(), JournalError> {
        let file = &scanner.segment.file;
        if u64::from(self.next.position.offset()) > scanner.file_bytes {
            return Err(file.damaged(scanner.file_bytes, "the file ends before the checkpoint"));
        }
        self.unsynced = self.next;
        loop {
            let at = self.next;
            let offset = at.position.offset().into();
            let Some((header, batch)) = scanner.batch(offset, at.sequence)? else { return Ok(()) };
            replay.batch(at.records_position(), &batch[BATCH_HEADER_BYTES as usize..]).map_err(
                |cause| JournalError::ReplayRefused { file: file.path.clone(), offset, cause },
            )?;
            self.bytes += header.batch_bytes();
            self.next = at.after(header.records_len, u32::MAX);
            if at.sequence <= seal.synced {
                self.unsynced = self.next;
            } else if header.synced.0 == at.sequence.0 - 1 {
                self.unsynced = at;
            }
        }
    }
}

impl Examined {
    /// Makes durable what was replayed, cuts what was not, and opens the seal. It needs no free
    /// space, and a crash at any step leaves a journal that recovers.
    pub(super) fn settle(
        &self,
        dir: &Directory,
        max_spares: usize,
    ) -> Result<Catalog, JournalError> {
        // The last run may have left renames unsynced, and all that follows relies on the names.
        dir.sync()?;
        let end = u64::from(self.tail.next.position.offset());
        if self.torn_bytes > 0 {
            torn::set_aside(dir, &self.listing, &self.last, end, self.torn_bytes);
        }
        if !self.stopped_cleanly || self.last.file.size()? != end {
            self.rewrite_unsynced()?;
            // Intact batches may lie behind a tear. Left there, one could line up with the new
            // batches and come back.
            self.last.file.truncate(end)?;
            self.last.file.sync()?;
        }
        let synced = Sequence(self.tail.next.sequence.0 - 1);
        dir.write_seal(self.journal, Seal { segment: self.last.header.id, synced, clean: false })?;

        let mut segments: BTreeMap<_, _> =
            segments(&self.listing).map(|(id, bytes)| (id, Extent::exact(bytes))).collect();
        segments.extend(&self.extents);
        let mut catalog = Catalog::new(segments, self.checkpoints.clone(), synced);
        for (&name, &bytes) in &self.listing {
            match name {
                Name::Spare(id) if catalog.spares.len() < max_spares => {
                    catalog.spares.push((id, bytes));
                }
                Name::Checkpoint(number) if self.checkpoints.iter().any(|c| c.number == number) => {
                }
                Name::Spare(_) | Name::Checkpoint(_) | Name::NewSegment | Name::NewCheckpoint => {
                    dir.discard(name);
                }
                Name::Seal | Name::Segment(_) | Name::Torn(_) => {}
            }
        }
        Ok(catalog)
    }

    /// After a failed sync the kernel shows pages that it will never write, and another sync alone
    /// would report success. Writing them again makes them dirty again.
    fn rewrite_unsynced(&self) -> Result<(), JournalError> {
        let file = &self.last.file;
        let mut scanner = Scanner::new(&self.last)?;
        let mut at = self.tail.unsynced;
        while at.sequence < self.tail.next.sequence {
            let offset = at.position.offset().into();
            // Checked anew, because such pages can be evicted at any moment.
            let Some((header, batch)) = scanner.batch(offset, at.sequence)? else {
                let cause = std::io::Error::other("a batch changed between two reads");
                return Err(JournalError::io("recover", &file.path)(cause));
            };
            file.write(offset, batch)?;
            at = at.after(header.records_len, u32::MAX);
        }
        Ok(())
    }
}

fn segments(listing: &Listing) -> impl Iterator<Item = (SegmentId, u64)> {
    listing.iter().filter_map(|(name, bytes)| match name {
        Name::Segment(id) => Some((*id, *bytes)),
        _ => None,
    })
}

/// The newest checkpoints, the older one first.
fn retained_checkpoints(
    dir: &Directory,
    journal: JournalId,
    listing: &Listing,
) -> Result<Vec<Retained>, JournalError> {
    let newest_first = listing.iter().rev().filter_map(|(name, bytes)| match name {
        Name::Checkpoint(number) => Some((*number, *bytes)),
        _ => None,
    });
    let mut retained = Vec::new();
    for (number, bytes) in newest_first.take(RETAINED_CHECKPOINTS) {
        let next = match dir.open(Name::Checkpoint(number))?.header_of(journal) {
            Ok(CheckpointHeader { next, .. }) => next,
            Err(error @ JournalError::Damaged { .. }) if !retained.is_empty() => {
                tracing::warn!(%error, "ignoring the older checkpoint; the newer one is in use");
                Cursor::START
            }
            Err(error) => return Err(error),
        };
        retained.insert(0, Retained { number, next, bytes });
    }
    Ok(retained)
}
