//! The console's sessions, kept in the database so that every node knows them.

use std::sync::Arc;
use std::time::Duration;

use crate::Cluster;
use crate::error::Unserved;
use crate::member::Member;

/// On the journals' connections, since strangers can ask, and must not hold up a renewal.
pub struct SharedSessions(Arc<Member>);

impl Cluster {
    /// `None` on an embedded server.
    pub fn shared_sessions(&self) -> Option<SharedSessions> {
        self.member.clone().map(SharedSessions)
    }
}

impl SharedSessions {
    /// Past `most` sessions the oldest ends.
    pub async fn open(
        &self,
        token: &str,
        holder: &str,
        lifetime: Duration,
        most: usize,
    ) -> Result<(), Unserved> {
        Ok(self.0.home.open_session(token, holder, lifetime, most).await?)
    }

    pub async fn holder(&self, token: &str) -> Result<Option<String>, Unserved> {
        Ok(self.0.home.session_holder(token).await?)
    }

    pub async fn close_all_of(&self, holders: &[String]) -> Result<(), Unserved> {
        Ok(self.0.home.close_sessions_of(holders).await?)
    }

    pub async fn close(&self, token: &str) -> Result<(), Unserved> {
        Ok(self.0.home.close_session(token).await?)
    }
}
