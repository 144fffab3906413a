//! The table of one segment or checkpoint. It is only added to, and is dropped whole, so it never
//! needs a vacuum.

use fanq_journal::SegmentId;
use tokio_postgres::Row;

/// With a kind and a number it must fit PostgreSQL's 63 bytes.
pub(super) const MAX_JOURNAL_BYTES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Segment(SegmentId),
    Checkpoint(i64),
}

impl Part {
    /// From a row that starts with `kind, number`.
    pub(super) fn from_row(row: &Row) -> Self {
        let number: i64 = row.get(1);
        match row.get(0) {
            "segment" => Self::Segment(SegmentId(number as u32)),
            _ => Self::Checkpoint(number),
        }
    }

    fn key(self) -> (&'static str, i64) {
        match self {
            Self::Segment(id) => ("segment", id.0.into()),
            Self::Checkpoint(number) => ("checkpoint", number),
        }
    }

    pub(super) fn table(self, journal: &str) -> String {
        let (kind, number) = self.key();
        format!("fanq.{kind}_{journal}_{number}")
    }

    /// The condition for its row in `fanq.parts`.
    fn row(self, journal: &str) -> String {
        let (kind, number) = self.key();
        format!("journal = '{journal}' AND kind = '{kind}' AND number = {number}")
    }

    /// It belongs to the owner of the other tables, so that the next login role can read it too.
    pub(super) fn creating(self, journal: &str) -> String {
        let ((kind, number), table) = (self.key(), self.table(journal));
        format!(
            "CREATE TABLE IF NOT EXISTS {table} (LIKE fanq.part INCLUDING ALL)
                 WITH (autovacuum_enabled = off, toast.autovacuum_enabled = off);
             DO $owner$ BEGIN
                 EXECUTE (SELECT format('ALTER TABLE {table} OWNER TO %s', relowner::regrole)
                          FROM pg_class WHERE oid = 'fanq.part'::regclass);
             EXCEPTION WHEN insufficient_privilege THEN END $owner$;
             INSERT INTO fanq.parts VALUES ('{journal}', '{kind}', {number}) ON CONFLICT DO NOTHING;"
        )
    }

    /// `columns` are assignments.
    pub(super) fn updating(self, journal: &str, columns: &str) -> String {
        format!("UPDATE fanq.parts SET {columns} WHERE {};", self.row(journal))
    }

    /// It does not wait for a backup that is reading the table.
    pub(super) fn dropping(self, journal: &str) -> String {
        let (table, row) = (self.table(journal), self.row(journal));
        format!(
            "SET LOCAL lock_timeout = '50ms';
             DROP TABLE IF EXISTS {table};
             DELETE FROM fanq.parts WHERE {row};"
        )
    }
}
