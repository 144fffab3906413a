//! Who has signed in to the console. Only a token's hash is stored.

use std::time::Duration;

use crate::database::{Database, Value};
use crate::error::DatabaseError;

type Result<T> = std::result::Result<T, DatabaseError>;

impl Database {
    /// Also ends the sessions that have expired, and the oldest beyond `most`.
    pub async fn open_session(
        &self,
        token: &str,
        holder: &str,
        lifetime: Duration,
        most: usize,
    ) -> Result<()> {
        let steps = "
            ended AS (
                DELETE FROM fanq.sessions WHERE expires_at < now() OR token_hash IN
                    (SELECT token_hash FROM fanq.sessions ORDER BY expires_at DESC OFFSET $4 - 1)),
            changed AS (
                INSERT INTO fanq.sessions VALUES (sha256($1), $2, now() + $3 * interval '1 s')
                RETURNING 1)";
        let (token, most) = (Value::Bytes(token.as_bytes()), most as u64);
        let values = [token, holder.into(), lifetime.as_secs().into(), most.into()];
        self.write_steps(steps, &values).await.map(drop)
    }

    pub async fn session_holder(&self, token: &str) -> Result<Option<String>> {
        let statement =
            "SELECT holder FROM fanq.sessions WHERE token_hash = sha256($1) AND expires_at > now()";
        let rows = self.read(statement, &[Value::Bytes(token.as_bytes())]).await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    pub async fn close_sessions_of(&self, holders: &[String]) -> Result<()> {
        let statement = "
            DELETE FROM fanq.sessions WHERE holder IN (SELECT json_array_elements_text($1::json))
            RETURNING 1";
        let holders = serde_json::Value::from(holders).to_string();
        self.write(statement, &[holders.as_str().into()]).await.map(drop)
    }

    pub async fn close_session(&self, token: &str) -> Result<()> {
        let statement = "DELETE FROM fanq.sessions WHERE token_hash = sha256($1) RETURNING 1";
        self.write(statement, &[Value::Bytes(token.as_bytes())]).await.map(drop)
    }
}
