//! What a session keeps of a sign-in, and the changes of the rules that make it void.

use std::collections::HashSet;
use std::future::pending;
use std::sync::Arc;

use data_encoding::HEXLOWER;
use ring::digest::{SHA256, digest};
use tokio::sync::watch;

use crate::authenticator::Authenticator;
use crate::rules::{Rules, User};

impl User {
    pub(crate) fn ticket(&self) -> String {
        let marked = [&self.password_hash, &self.added].map(|it| it.as_deref().unwrap_or_default());
        let mark = digest(&SHA256, marked.concat().as_bytes());
        format!("{} {}", HEXLOWER.encode(mark.as_ref()), self.name)
    }
}

/// A user who is put back into the access file has their old ticket again, so whoever keeps
/// tickets must drop each one when it becomes void.
pub struct VoidTickets {
    changes: watch::Receiver<Arc<Rules>>,
    seen: Arc<Rules>,
}

impl Authenticator {
    /// `None` if it is open.
    pub fn void_tickets(&self) -> Option<VoidTickets> {
        let mut changes = self.0.as_ref()?.rules.subscribe();
        let seen = Arc::clone(&changes.borrow_and_update());
        Some(VoidTickets { changes, seen })
    }
}

impl VoidTickets {
    /// Waits for a change of the rules that removes users or changes their passwords.
    pub async fn next(&mut self) -> HashSet<String> {
        while self.changes.changed().await.is_ok() {
            let now = Arc::clone(&self.changes.borrow_and_update());
            let before = std::mem::replace(&mut self.seen, now);
            let is_void = |user: &&User| {
                self.seen.user(&user.name).is_none_or(|now| {
                    (&now.password_hash, &now.added) != (&user.password_hash, &user.added)
                })
            };
            let void = HashSet::from_iter(before.users().filter(is_void).map(User::ticket));
            if !void.is_empty() {
                return void;
            }
        }
        pending().await
    }
}
