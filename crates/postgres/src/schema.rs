//! Creates fanq's tables, and refuses those of another version.

use tokio_postgres::Client;

use crate::database::Database;
use crate::error::{DatabaseError, Problem};

const VERSION: i32 = 1;
const AMENDMENTS: &str = include_str!("amendments.sql");

pub(crate) async fn check_version(client: &Client) -> Result<(), Problem> {
    let row = client.query_typed_one("SELECT max(version)::int FROM fanq.format", &[]).await?;
    match row.get::<_, Option<i32>>(0).unwrap_or_default() {
        VERSION => Ok(()),
        other => Err(Problem::UnknownVersion(other)),
    }
}

impl Database {
    /// Whether fanq has ever used this database.
    pub async fn has_schema(&self) -> Result<bool, DatabaseError> {
        Ok(self.read("SELECT to_regclass('fanq.format') IS NOT NULL", &[]).await?[0].get(0))
    }

    /// Also brings an earlier release's tables up to date. Any number of nodes may do this at once.
    pub async fn create_schema(&self) -> Result<(), DatabaseError> {
        let amending = format!(
            "SELECT pg_advisory_xact_lock(1717661297);
             DO $amend$ DECLARE amendment text; BEGIN
                 FOR amendment IN {AMENDMENTS} LOOP EXECUTE amendment; END LOOP;
             END $amend$"
        );
        if !self.has_schema().await? {
            self.script(&[include_str!("schema.sql"), &amending].concat()).await?;
        }
        while !self.read(AMENDMENTS, &[]).await?.is_empty() {
            // Other nodes' commits queue behind a wait for these locks.
            self.script(&format!("SET LOCAL lock_timeout = '50ms'; {amending}")).await?;
        }
        Ok(())
    }
}
