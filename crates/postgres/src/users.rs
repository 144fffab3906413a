//! The one row that holds the stored users.

use crate::database::Database;
use crate::error::DatabaseError;

type Result<T> = std::result::Result<T, DatabaseError>;

impl Database {
    /// The revision and the document. A database that only an earlier release has used has no table.
    pub async fn users(&self) -> Result<(i64, Option<String>)> {
        if !self.read("SELECT to_regclass('fanq.users') IS NOT NULL", &[]).await?[0]
            .get::<_, bool>(0)
        {
            return Ok((0, None));
        }
        let rows = self.read("SELECT revision, document FROM fanq.users", &[]).await?;
        Ok(rows.first().map_or((0, None), |row| (row.get(0), row.get(1))))
    }

    pub async fn users_revision(&self) -> Result<i64> {
        Ok(self
            .read("SELECT revision FROM fanq.users", &[])
            .await?
            .first()
            .map_or(0, |row| row.get(0)))
    }

    /// Gives the new revision, unless the stored one is not `revision`. A write that is repeated
    /// after its answer was lost finds its own document.
    pub async fn save_users(&self, revision: i64, document: &str) -> Result<Option<i64>> {
        let statement = "
            UPDATE fanq.users SET revision = $1 + 1, document = $2
            WHERE revision = $1 OR (revision = $1 + 1 AND document = $2) RETURNING revision";
        let rows = self.write(statement, &[revision.into(), document.into()]).await?;
        Ok(rows.first().map(|row| row.get(0)))
    }
}
