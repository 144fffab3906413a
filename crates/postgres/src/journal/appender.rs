//! Gathers batches, and commits them as one row.
//!
//! Invariant: the row is inserted only if the journal's epoch and head are what this opening left.
//! A repeat finds the head already moved, and only waits for that to be durable.

use std::sync::Arc;

use fanq_journal::{Appender, Batch, Cursor, JournalError};

use super::archive::PostgresReader;
use super::frames;
use super::part::Part;
use crate::database::Value;

/// More than this is committed without waiting for a sync.
const ROW_BYTES: usize = 8 << 20;

pub(super) struct PostgresAppender {
    archive: Arc<PostgresReader>,
    segment_bytes: u32,
    committed: Cursor,
    next: Cursor,
    /// The frames from `committed` up to `next`.
    row: Vec<u8>,
}

impl PostgresAppender {
    pub(super) fn new(archive: Arc<PostgresReader>, segment_bytes: u32, next: Cursor) -> Self {
        Self { archive, segment_bytes, committed: next, next, row: Vec::new() }
    }
}

impl Appender for PostgresAppender {
    fn append(&mut self, batches: &[Batch]) -> Result<(), JournalError> {
        self.archive.opening.check()?;
        for batch @ Batch { at, records, .. } in batches {
            if *at != self.next {
                return Err(self.archive.opening.misuse(format!("a batch at {at:?}")));
            }
            frames::write(at.sequence.0, records, &mut self.row);
            self.next = batch.next(self.segment_bytes);
            if self.row.len() >= ROW_BYTES || self.next.position.segment() != at.position.segment()
            {
                self.sync()?;
            }
        }
        Ok(())
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        let (opening, row) = (&self.archive.opening, std::mem::take(&mut self.row));
        if row.is_empty() {
            return Ok(opening.check()?);
        }
        let (from, to) = (self.committed, self.next);
        let table = Part::Segment(from.position.segment()).table(&opening.journal);
        let steps = format!(
            "changed AS (
                 UPDATE fanq.journals SET next_sequence = $4, next_position = $5
                 WHERE name = $1 AND epoch = $2 AND next_sequence IN ($3, $4)
                 RETURNING 1),
             stored AS (INSERT INTO {table} SELECT $6, $7 FROM changed ON CONFLICT DO NOTHING)"
        );
        let start = u64::from(from.position.offset());
        let [before, after, position, offset] =
            [from.sequence.0, to.sequence.0, to.position.0, start].map(Value::from);
        opening.write(&steps, &[before, after, position, offset, Value::Bytes(&row)])?;
        self.committed = to;
        self.archive.note_commit(from.position.segment(), start + row.len() as u64, to)
    }

    fn close(mut self: Box<Self>) -> Result<(), JournalError> {
        self.sync()?;
        let steps = "
            changed AS (
                UPDATE fanq.journals SET closed_epoch = epoch
                WHERE name = $1 AND epoch = $2 AND next_sequence = $3 RETURNING 1)";
        Ok(self.archive.opening.write(steps, &[self.next.sequence.0.into()])?)
    }
}
