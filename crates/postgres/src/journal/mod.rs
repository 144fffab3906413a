//! Journals in PostgreSQL: a row for each group commit, and a table for each segment or checkpoint.
//!
//! Invariant: opening a journal raises its epoch before it reads, and every change is made only
//! under the epoch of its opening. So nothing can be added behind a later opening's back.

mod appender;
mod archive;
mod frames;
mod opening;
mod part;
mod ranges;
mod recovery;
mod succession;

use std::sync::Arc;

use fanq_journal::{Cursor, JournalError, Opened, Position, Replay, Sequence, Store};

use self::opening::Opening;
use self::part::Part;
use crate::database::{Database, runtime};
use crate::error::{DatabaseError, Problem};
use crate::lease::Lease;

/// A node's right to a cell.
#[derive(Clone)]
pub struct Claim {
    /// A journal that was opened under a higher number stays closed to this claim.
    pub number: i64,
    pub lease: Arc<Lease>,
    /// Whether a missing journal is damage, rather than one to create.
    pub is_founded: bool,
}

/// Its calls block, so they must not be made from a runtime's workers.
pub struct PostgresStore {
    pub database: Database,
    /// Without one, an opening lasts until the next.
    pub claim: Option<Claim>,
    pub segment_bytes: u32,
}

impl PostgresStore {
    pub fn new(database: Database, claim: Option<Claim>) -> Self {
        Self { database, claim, segment_bytes: 32 << 20 }
    }

    /// Names become part of statements.
    fn check_name(&self, name: &str) -> Result<(), JournalError> {
        if fanq_journal::is_journal_name(name) && name.len() <= part::MAX_JOURNAL_BYTES {
            return Ok(());
        }
        let place = self.database.url().to_string();
        Err(JournalError::Misuse { place, what: format!("the name {name:?}") })
    }

    /// An earlier commit whose outcome was unknown may be on the primary alone. This one comes later
    /// in the write-ahead log and waits for the standby, so all that is replayed after it is there too.
    async fn fence(&self, name: &str) -> Result<Option<Head>, DatabaseError> {
        let statement = "
            UPDATE fanq.journals SET epoch = epoch + 1, claim = coalesce($2, claim)
            WHERE name = $1 AND claim <= coalesce($2, claim)
            RETURNING epoch, closed_epoch = epoch - 1, next_sequence, next_position";
        let claim = crate::database::Value::Number(self.claim.as_ref().map(|claim| claim.number));
        let rows = self.database.write(statement, &[name.into(), claim]).await?;
        Ok(rows.first().map(|row| Head {
            epoch: row.get(0),
            stopped_cleanly: row.get(1),
            next: cursor(row.get(2), row.get(3)),
        }))
    }

    async fn take_over(&self, name: &str) -> Result<Head, DatabaseError> {
        let database = &self.database;
        if self.claim.as_ref().is_some_and(|claim| !claim.lease.is_held()) {
            return Err(database.error(Problem::LeaseEnded));
        }
        if !database.has_journal(name).await? {
            if self.claim.as_ref().is_some_and(|claim| claim.is_founded) {
                let missing = format!("the journal {name} is missing from fanq.journals");
                return Err(database.error(Problem::Damaged(missing)));
            }
            self.drop_parts(name).await?;
            let create = "
                INSERT INTO fanq.journals VALUES ($1, 0, 0, 0, $2, $3)
                ON CONFLICT DO NOTHING RETURNING 1";
            let Cursor { sequence, position } = Cursor::START;
            database.write(create, &[name.into(), sequence.0.into(), position.0.into()]).await?;
        }
        self.fence(name).await?.ok_or_else(|| database.error(Problem::Fenced))
    }

    /// Of a journal that has no row. One at a time, since a transaction can hold only so many locks.
    async fn drop_parts(&self, name: &str) -> Result<(), DatabaseError> {
        let orphans = "
            SELECT kind, number FROM fanq.parts
            WHERE journal = $1 AND NOT EXISTS (SELECT FROM fanq.journals WHERE name = $1)";
        for row in self.database.read(orphans, &[name.into()]).await? {
            self.database.script(&Part::from_row(&row).dropping(name)).await?;
        }
        Ok(())
    }
}

impl Database {
    async fn has_journal(&self, name: &str) -> Result<bool, DatabaseError> {
        let statement = "SELECT FROM fanq.journals WHERE name = $1";
        Ok(!self.read(statement, &[name.into()]).await?.is_empty())
    }
}

/// A journal's row, as an opening left it.
struct Head {
    epoch: i64,
    stopped_cleanly: bool,
    next: Cursor,
}

fn cursor(sequence: i64, position: i64) -> Cursor {
    Cursor {
        sequence: Sequence(sequence.cast_unsigned()),
        position: Position(position.cast_unsigned()),
    }
}

impl Store for PostgresStore {
    fn list(&self) -> Result<Vec<String>, JournalError> {
        let statement = r#"SELECT name FROM fanq.journals ORDER BY name COLLATE "C""#;
        let rows = runtime().block_on(self.database.read(statement, &[]))?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    fn open(&self, name: &str, replay: &mut dyn Replay) -> Result<Opened, JournalError> {
        self.check_name(name)?;
        let head = runtime().block_on(self.take_over(name))?;
        let lease = self.claim.as_ref().map(|claim| Arc::clone(&claim.lease));
        let opening = Opening::new(self.database.clone(), name, &head, lease);
        recovery::recover(opening, &head, self.segment_bytes, replay)
    }

    fn remove(&self, name: &str) -> Result<(), JournalError> {
        self.check_name(name)?;
        Ok(runtime().block_on(async {
            self.database
                .write("DELETE FROM fanq.journals WHERE name = $1 RETURNING 1", &[name.into()])
                .await?;
            self.drop_parts(name).await
        })?)
    }
}
