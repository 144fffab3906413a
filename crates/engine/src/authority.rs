//! Permissions that only the engine can check, since only it knows which queues a session's request
//! reaches. It asks, and holds no policy itself.

use std::fmt::Debug;
use std::sync::Arc;

use crate::engine::Engine;
use crate::ids::QueueId;
use crate::settings::{GroupInfo, Identity, QueueInfo};

#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    Produce(&'a QueueInfo),
    Consume(&'a QueueInfo, &'a GroupInfo),
    Purge(&'a QueueInfo, &'a GroupInfo),
    Delete(&'a QueueInfo),
    Bind(&'a QueueInfo),
    /// A queue of this name.
    Create(&'a str),
    ChangeExchanges,
}

pub trait Authority: Debug + Send + Sync {
    /// A refusal says what is lacking. The answer must not change until `Engine::review_access`.
    fn check(&self, user: &str, cell: &Identity, need: Need<'_>) -> Result<(), String>;
}

impl Engine {
    /// Without an authority, or without a user, everything is allowed.
    pub(crate) fn check_access(&self, user: Option<&str>, need: Need<'_>) -> Result<(), String> {
        match self.authority.as_ref().zip(user) {
            Some((authority, user)) => authority.check(user, self.identity(), need),
            None => Ok(()),
        }
    }

    /// A dead-letter exchange publishes on behalf of whoever gave the queue that argument.
    pub(crate) fn may_dead_letter(&self, from: &QueueInfo, to: &[QueueId]) -> bool {
        let user = from.settings.declared_by.as_deref();
        to.iter().all(|queue| {
            self.check_access(user, Need::Produce(&self.state.queues[queue].info)).is_ok()
        })
    }

    pub fn set_authority(&mut self, authority: Arc<dyn Authority>) {
        self.authority = Some(authority);
        self.review_access();
    }
}
