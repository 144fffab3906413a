//! One opening of a journal: its epoch, and whether it still holds.
//!
//! Invariant: every change can be repeated, so one whose answer was lost is sent again. After one
//! that fails for good nothing more is written.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use fanq_journal::JournalError;
use tokio_postgres::Row;

use super::Head;
use super::part::Part;
use crate::database::{Database, Retry, Value, runtime};
use crate::error::{DatabaseError, Problem};
use crate::lease::Lease;

pub(super) struct Opening {
    pub(super) database: Database,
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
            database: database.retrying(Retry::Always),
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

    /// Gives up when the lease ends, so that no client waits for longer than that.
    pub(super) fn run<T>(
        &self,
        request: impl Future<Output = Result<T, DatabaseError>>,
    ) -> Result<T, DatabaseError> {
        self.check()?;
        let Some(lease) = &self.lease else { return runtime().block_on(request) };
        runtime().block_on(async {
            tokio::select! {
                biased;
                outcome = request => outcome,
                () = lease.ended() => Err(self.fail(Problem::LeaseEnded)),
            }
        })
    }

    fn change<T>(
        &self,
        request: impl Future<Output = Result<T, DatabaseError>>,
    ) -> Result<T, DatabaseError> {
        self.run(request).inspect_err(|error| _ = self.failure.set(error.clone()))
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
        let rows = self.change(self.database.write_steps(steps, &values))?;
        if rows.is_empty() { Err(self.fail(Problem::Fenced)) } else { Ok(()) }
    }

    fn fenced(&self, statements: &str) -> String {
        let reached = self.reached.load(Ordering::SeqCst);
        format!("SELECT fanq.fence('{}', {}, {reached}); {statements}", self.journal, self.epoch)
    }

    pub(super) fn script(&self, statements: &str) -> Result<(), DatabaseError> {
        self.change(self.database.script(&self.fenced(statements)))
    }

    /// False if another session is reading it.
    pub(super) fn drop_part(&self, part: Part) -> Result<bool, DatabaseError> {
        self.change(async {
            match self
                .database
                .retrying(Retry::UnlessLocked)
                .script(&self.fenced(&part.dropping(&self.journal)))
                .await
            {
                Err(DatabaseError { problem: Problem::Busy, .. }) => Ok(false),
                dropped => dropped.map(|()| true),
            }
        })
    }
}
