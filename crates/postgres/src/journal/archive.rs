//! Reads, checkpoints and trims an open journal, and knows which parts it has.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::sync::atomic::Ordering;

use fanq_journal::{
    Cursor, JournalError, JournalReader, Position, RETAINED_CHECKPOINTS, ReadCosts,
    SEGMENT_HEADER_BYTES, SegmentId, Usage,
};
use parking_lot::Mutex;

use super::frames;
use super::opening::Opening;
use super::part::Part;
use super::ranges::READ_BYTES;
use crate::database::Value;
use crate::error::DatabaseError;

const BLOCK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub(super) number: i64,
    pub(super) next: Cursor,
    pub(super) bytes: u64,
}

pub(super) struct Catalog {
    /// Where each ends.
    pub(super) segments: BTreeMap<SegmentId, u64>,
    /// The older one first.
    pub(super) checkpoints: Vec<Checkpoint>,
    pub(super) last_checkpoint: i64,
    /// Checkpoints that are unfinished or surplus.
    pub(super) waste: Vec<Part>,
    pub(super) committed: Cursor,
}

impl Catalog {
    pub(super) fn retain(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.push(checkpoint);
        if self.checkpoints.len() > RETAINED_CHECKPOINTS {
            self.waste.push(Part::Checkpoint(self.checkpoints.remove(0).number));
        }
    }

    fn replay_from(&self) -> SegmentId {
        match self.checkpoints[..] {
            [older, _] => older.next.position.segment(),
            _ => Cursor::START.position.segment(),
        }
    }
}

pub(super) struct PostgresReader {
    pub(super) opening: Opening,
    /// Never held across a request.
    pub(super) catalog: Mutex<Catalog>,
}

impl PostgresReader {
    /// `segment` now ends at `end`, and the next batch goes to `next`.
    pub(super) fn note_commit(
        &self,
        segment: SegmentId,
        end: u64,
        next: Cursor,
    ) -> Result<(), JournalError> {
        self.opening.reached.store(next.sequence.0, Ordering::SeqCst);
        self.catalog.lock().segments.insert(segment, end);
        if next.position.segment() != segment {
            let size = format!("bytes = {end}");
            let ending = Part::Segment(segment).updating(&self.opening.journal, &size);
            self.start_segment(next.position.segment(), &ending)?;
        }
        self.catalog.lock().committed = next;
        Ok(())
    }

    pub(super) fn start_segment(&self, id: SegmentId, beside: &str) -> Result<(), DatabaseError> {
        self.opening.script(&(Part::Segment(id).creating(&self.opening.journal) + beside))?;
        self.catalog.lock().segments.insert(id, SEGMENT_HEADER_BYTES.into());
        Ok(())
    }

    /// What a backup is reading stays until a later call.
    fn drop_waste(&self) -> Result<(), DatabaseError> {
        let waste = std::mem::take(&mut self.catalog.lock().waste);
        for part in waste {
            if !self.opening.drop_part(part)? {
                self.catalog.lock().waste.push(part);
            }
        }
        Ok(())
    }

    fn fill(
        &self,
        part: Part,
        snapshot: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u64, JournalError> {
        let blocks = Blocks { opening: &self.opening, part, count: 0, bytes: 0 };
        let mut out = BufWriter::with_capacity(BLOCK_BYTES, blocks);
        let written = snapshot(&mut out).and_then(|()| out.flush());
        let (blocks, _) = out.into_parts();
        self.opening.check()?;
        written.map_err(|cause| JournalError::Database(cause.into()))?;
        Ok(blocks.bytes)
    }
}

impl JournalReader for PostgresReader {
    fn check(&self) -> Result<(), JournalError> {
        Ok(self.opening.check()?)
    }

    fn read(&self, ranges: &[Range<Position>], out: &mut Vec<u8>) -> Result<(), JournalError> {
        let catalog = self.catalog.lock();
        let mut segments = ranges.iter().map(|range| range.start.segment());
        if let Some(id) = segments.find(|id| !catalog.segments.contains_key(id)) {
            return Err(self.opening.misuse(format!("a read of segment {}, which is gone", id.0)));
        }
        drop(catalog);
        let in_part = |Range { start, end }: &Range<Position>| {
            (Part::Segment(start.segment()), start.offset().into()..end.offset().into())
        };
        Ok(self.opening.read_ranges(ranges.iter().map(in_part), out)?)
    }

    fn read_costs(&self) -> ReadCosts {
        ReadCosts { gap_bytes: 2 << 10, call_bytes: READ_BYTES as usize }
    }

    fn describe(&self, position: Position) -> String {
        self.opening.place(Part::Segment(position.segment()), position.offset().into())
    }

    fn write_checkpoint(
        &self,
        next: Cursor,
        snapshot: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u64, JournalError> {
        let (opening, journal) = (&self.opening, &self.opening.journal);
        let number = {
            let mut catalog = self.catalog.lock();
            let newest = catalog.checkpoints.last().map_or(Cursor::START, |newest| newest.next);
            if !(newest.sequence..=catalog.committed.sequence).contains(&next.sequence) {
                let what = format!("a checkpoint at {next:?}, which is unsynced or superseded");
                return Err(opening.misuse(what));
            }
            catalog.last_checkpoint += 1;
            catalog.last_checkpoint
        };
        let part = Part::Checkpoint(number);
        opening.script(&part.creating(journal))?;
        let filled = self.fill(part, snapshot);
        if let Ok(bytes) = filled {
            let (sequence, position) = (next.sequence.0, next.position.0.cast_signed());
            let columns =
                format!("bytes = {bytes}, next_sequence = {sequence}, next_position = {position}");
            opening.script(&part.updating(journal, &columns))?;
            self.catalog.lock().retain(Checkpoint { number, next, bytes });
        } else {
            self.catalog.lock().waste.push(part);
        }
        self.drop_waste()?;
        filled
    }

    fn trim(&self, dead: &[SegmentId]) -> Result<(), JournalError> {
        let replay_from = self.catalog.lock().replay_from();
        for &id in dead.iter().filter(|id| **id < replay_from) {
            if !self.opening.drop_part(Part::Segment(id))? {
                return Ok(());
            }
            self.catalog.lock().segments.remove(&id);
        }
        Ok(self.drop_waste()?)
    }

    fn shred(&self, dead: &[SegmentId]) -> Result<bool, JournalError> {
        self.trim(dead)?;
        let catalog = self.catalog.lock();
        Ok(catalog.waste.is_empty() && !dead.iter().any(|id| catalog.segments.contains_key(id)))
    }

    fn usage(&self) -> Result<Usage, JournalError> {
        self.opening.check()?;
        let catalog = self.catalog.lock();
        let checkpoint_bytes: u64 = catalog.checkpoints.iter().map(|kept| kept.bytes).sum();
        Ok(Usage {
            segments: catalog.segments.iter().map(|(&id, &end)| (id, end)).collect(),
            replay_from: catalog.replay_from().0,
            stored_bytes: catalog.segments.values().sum::<u64>() + checkpoint_bytes,
            spare_bytes: 0,
            free_bytes: Usage::UNKNOWN_BYTES,
            capacity_bytes: Usage::UNKNOWN_BYTES,
        })
    }
}

/// Makes a row of each write.
struct Blocks<'a> {
    opening: &'a Opening,
    part: Part,
    count: u64,
    bytes: u64,
}

impl Write for Blocks<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (block, mut row) = (&bytes[..bytes.len().min(BLOCK_BYTES)], Vec::new());
        frames::write(self.count, block, &mut row);
        let table = self.part.table(&self.opening.journal);
        let steps = format!(
            "changed AS (SELECT 1 WHERE fanq.fence($1, $2, 0)),
             stored AS (INSERT INTO {table} SELECT $3, $4 FROM changed ON CONFLICT DO NOTHING)"
        );
        let values = [self.bytes.into(), Value::Bytes(&row)];
        self.opening.write(&steps, &values).map_err(io::Error::other)?;
        self.count += 1;
        self.bytes += row.len() as u64;
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
