//! Replays a journal that has just been fenced. Commits are atomic, so there is no torn tail:
//! whatever is missing or wrong is damage.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use fanq_journal::{
    Cursor, JournalError, Opened, Position, Replay, ReplayError, SEGMENT_HEADER_BYTES, SegmentId,
};

use super::appender::PostgresAppender;
use super::archive::{Catalog, Checkpoint, PostgresReader};
use super::frames::Frames;
use super::opening::Opening;
use super::part::Part;
use super::{Head, cursor};
use crate::error::{DatabaseError, Problem};

const FIRST_OFFSET: u64 = SEGMENT_HEADER_BYTES as u64;

pub(super) fn recover(
    opening: Opening,
    head: &Head,
    segment_bytes: u32,
    replay: &mut dyn Replay,
) -> Result<Opened, JournalError> {
    let catalog = read_catalog(&opening, head.next)?;
    let newest = catalog.checkpoints.last().copied();
    if let Some(checkpoint) = newest {
        restore(&opening, checkpoint, replay)?;
    }
    let from = newest.map_or(Cursor::START, |newest| newest.next);
    let tail_bytes = replay_tail(&opening, &catalog, from, replay)?;
    if let Some(&id) = replay.needed_segments().iter().find(|id| !catalog.segments.contains_key(id))
    {
        return Err(missing(&opening, id).into());
    }

    let last = head.next.position.segment();
    let has_last = catalog.segments.contains_key(&last);
    let archive = Arc::new(PostgresReader { opening, catalog: catalog.into() });
    if !has_last {
        archive.start_segment(last, "")?;
    }
    Ok(Opened {
        appender: Box::new(PostgresAppender::new(Arc::clone(&archive), segment_bytes, head.next)),
        archive,
        next: head.next,
        segment_bytes,
        stopped_cleanly: head.stopped_cleanly,
        checkpoint_bytes: newest.map_or(0, |newest| newest.bytes),
        tail_bytes,
    })
}

fn read_catalog(opening: &Opening, committed: Cursor) -> Result<Catalog, DatabaseError> {
    let query = "
        SELECT kind, number, bytes, next_sequence, next_position,
               to_regclass(format('fanq.%s_%s_%s', kind, journal, number)) IS NOT NULL
        FROM fanq.parts WHERE journal = $1 ORDER BY number";
    let mut catalog = Catalog {
        segments: BTreeMap::new(),
        checkpoints: Vec::new(),
        last_checkpoint: 0,
        waste: Vec::new(),
        committed,
    };
    for row in opening.read(query, &[opening.journal.as_str().into()])? {
        let (part, exists) = (Part::from_row(&row), row.get::<_, bool>(5));
        if let Part::Checkpoint(number) = part {
            catalog.last_checkpoint = number;
        }
        let bytes = row.get::<_, Option<i64>>(2).map(i64::cast_unsigned);
        match (part, bytes, row.get::<_, Option<i64>>(3).zip(row.get(4))) {
            (Part::Segment(_), ..) if !exists => {}
            (Part::Segment(id), Some(end), _) => _ = catalog.segments.insert(id, end),
            (Part::Segment(id), None, _) => {
                _ = catalog.segments.insert(id, measure(opening, part)?)
            }
            (Part::Checkpoint(number), Some(bytes), Some((sequence, position))) if exists => {
                catalog.retain(Checkpoint { number, next: cursor(sequence, position), bytes });
            }
            (Part::Checkpoint(_), ..) => catalog.waste.push(part),
        }
    }
    Ok(catalog)
}

fn measure(opening: &Opening, part: Part) -> Result<u64, DatabaseError> {
    let table = part.table(&opening.journal);
    let query = format!("SELECT start + length(bytes) FROM {table} ORDER BY start DESC LIMIT 1");
    let rows = opening.read(&query, &[])?;
    Ok(rows.first().map_or(FIRST_OFFSET, |row| row.get::<_, i64>(0).cast_unsigned()))
}

fn restore(
    opening: &Opening,
    checkpoint: Checkpoint,
    replay: &mut dyn Replay,
) -> Result<(), DatabaseError> {
    let part = Part::Checkpoint(checkpoint.number);
    let frames = Frames::new(opening, part, 0, checkpoint.bytes, 0);
    let mut snapshot = Snapshot { frames, block: io::Cursor::default(), failure: None };
    let restored = replay.checkpoint(&mut snapshot);
    snapshot.failure.map_or(Ok(()), Err)?;
    restored.map_err(|cause| refused(opening, part, 0, &cause))
}

/// Returns the size of what it replayed.
fn replay_tail(
    opening: &Opening,
    catalog: &Catalog,
    mut at: Cursor,
    replay: &mut dyn Replay,
) -> Result<u64, DatabaseError> {
    let (head, mut bytes) = (catalog.committed, 0);
    while at.sequence < head.sequence {
        let (id, start) = (at.position.segment(), u64::from(at.position.offset()));
        let (part, end) = (Part::Segment(id), catalog.segments.get(&id));
        let end = *end.ok_or_else(|| missing(opening, id))?;
        let mut frames = Frames::new(opening, part, start, end, at.sequence.0);
        while let Some((offset, records)) = frames.next()? {
            let replayed = replay.batch(Position::new(id, offset as u32), records);
            replayed.map_err(|cause| refused(opening, part, offset, &cause))?;
        }
        bytes += frames.offset - start;
        at.sequence.0 = frames.number;
        if id == head.position.segment() {
            at.position = Position::new(id, frames.offset as u32);
            break;
        }
        at.position = Position::new(SegmentId(id.0 + 1), SEGMENT_HEADER_BYTES);
    }
    if at != head {
        let (part, offset) = (Part::Segment(at.position.segment()), at.position.offset().into());
        return Err(opening.damage(part, offset, "does not end where fanq.journals says"));
    }
    Ok(bytes)
}

fn missing(opening: &Opening, id: SegmentId) -> DatabaseError {
    let table = Part::Segment(id).table(&opening.journal);
    opening.fail(Problem::Damaged(format!("the table {table} is missing")))
}

fn refused(opening: &Opening, part: Part, offset: u64, cause: &ReplayError) -> DatabaseError {
    opening.fail(Problem::ReplayRefused(opening.place(part, offset), cause.to_string()))
}

struct Snapshot<'a> {
    frames: Frames<'a>,
    block: io::Cursor<Vec<u8>>,
    /// Kept, since the reader's caller would report it as a snapshot that it cannot understand.
    failure: Option<DatabaseError>,
}

impl Read for Snapshot<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.block.position() == self.block.get_ref().len() as u64 {
            match self.frames.next() {
                Ok(Some((_, block))) => self.block = io::Cursor::new(block.to_vec()),
                Ok(None) => {}
                Err(error) => return Err(io::Error::other(self.failure.insert(error).clone())),
            }
        }
        self.block.read(out)
    }
}
