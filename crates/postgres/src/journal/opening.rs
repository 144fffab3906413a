//! One opening of a journal: its epoch, and whether it still holds.
//!
//! Invariant: after one failure of the database nothing more is written. So a message that could
//! not be read for a moment is never recorded as lost.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use fanq_journal::JournalError;
use tokio_postgres::Row;

use super::Head;
use super::part::Part;
use crate::database::{Database, Value, runtime};
use crate::error::{DatabaseError, Problem};
use crate::lease::Lease;

/// One statement brings at most this much, so that it is done within its time.
pub(super) const READ_BYTES: u64 = 4 << 20;

pub(super) struct Opening {
    database: Database,
    pub(super) journal: String,
    pub(super) epoch: i64,
    /// The sequence after the last batch that this opening has seen committed.
    pub(super) reached: AtomicU64,
    lease: Option<Arc<Lease>>,
    failure: OnceLock<DatabaseError>,
}

impl Opening {
    pub(super) fn new(
        database: Database,
        journal: &str,
        head: &Head,
        lease: Option<Arc<Lease>>,
    ) -> Self {
        Self {
            database,
            journal: journal.into(),
            epoch: head.epoch,
            reached: head.next.sequence.0.into(),
            lease,
            failure: OnceLock::new(),
        }
    }

    pub(super) fn check(&self) -> Result<(), DatabaseError> {
        match self.failure.get() {
            Some(failure) => Err(failure.clone()),
            None if self.lease.as_ref().is_some_and(|lease| !lease.is_held()) => {
                Err(self.fail(Problem::LeaseEnded))
            }
            None => Ok(()),
        }
    }

    pub(super) fn fail(&self, problem: Problem) -> DatabaseError {
        self.failure.get_or_init(|| self.database.error(problem)).clone()
    }

    pub(super) fn damage(&self, part: Part, offset: u64, what: &str) -> DatabaseError {
        self.database.error(Problem::Damaged(format!("{} {what}", self.place(part, offset))))
    }

    pub(super) fn misuse(&self, what: impl Into<String>) -> JournalError {
        JournalError::Misuse { place: self.database.url().to_string(), what: what.into() }
    }

    pub(super) fn place(&self, part: Part, offset: u64) -> String {
        format!("{} at offset {offset}", part.table(&self.journal))
    }

    fn run<T>(
        &self,
        request: impl Future<Output = Result<T, DatabaseError>>,
    ) -> Result<T, DatabaseError> {
        self.check()?;
        runtime().block_on(request).inspect_err(|error| _ = self.failure.set(error.clone()))
    }

    pub(super) fn read(
        &self,
        query: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<Row>, DatabaseError> {
        self.run(self.database.read(query, values))
    }

    /// `$1` and `$2` are the journal and the epoch. The step `changed` returns a row unless it is
    /// fenced.
    pub(super) fn write(&self, steps: &str, values: &[Value<'_>]) -> Result<(), DatabaseError> {
        let values = [&[self.journal.as_str().into(), self.epoch.into()], values].concat();
        let rows = self.run(self.database.write_steps(steps, &values))?;
        if rows.is_empty() { Err(self.fail(Problem::Fenced)) } else { Ok(()) }
    }

    fn fenced(&self, statements: &str) -> String {
        let reached = self.reached.load(Ordering::SeqCst);
        format!("SELECT fanq.fence('{}', {}, {reached}); {statements}", self.journal, self.epoch)
    }

    pub(super) fn script(&self, statements: &str) -> Result<(), DatabaseError> {
        self.run(self.database.script(&self.fenced(statements)))
    }

    /// False if another session is reading it.
    pub(super) fn drop_part(&self, part: Part) -> Result<bool, DatabaseError> {
        self.run(async {
            match self.database.script(&self.fenced(&part.dropping(&self.journal))).await {
                Err(DatabaseError { problem: Problem::Busy, .. }) => Ok(false),
                dropped => dropped.map(|()| true),
            }
        })
    }

    /// Adds the part's bytes from `start` up to `end` to `out`.
    pub(super) fn read_range(
        &self,
        part: Part,
        start: u64,
        end: u64,
        out: &mut Vec<u8>,
    ) -> Result<(), DatabaseError> {
        let table = part.table(&self.journal);
        let query = format!(
            "SELECT greatest(start, $1),
                    substring(bytes FROM greatest($1 - start, 0)::int + 1
                                    FOR ($2 - greatest(start, $1))::int)
             FROM {table}
             WHERE start >= (SELECT max(start) FROM {table} WHERE start <= $1) AND start < $2
             ORDER BY start"
        );
        let mut at = start;
        while at < end {
            let until = end.min(at + READ_BYTES);
            for row in self.read(&query, &[at.into(), until.into()])? {
                let (offset, bytes): (i64, &[u8]) = (row.get(0), row.get(1));
                if offset.cast_unsigned() == at {
                    out.extend_from_slice(bytes);
                    at += bytes.len() as u64;
                }
            }
            if at != until {
                return Err(self.damage(part, at, "lacks a row"));
            }
        }
        Ok(())
    }
}
