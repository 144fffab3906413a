//! Permissions that only the engine can check, since only it knows which queues a session's request
//! reaches. It asks, and holds no policy itself.

use std::fmt::{self, Debug};
use std::sync::Arc;

use crate::engine::Engine;
use crate::ids::QueueId;
use crate::settings::{GroupInfo, Identity, QueueInfo};

#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    Produce(&'a QueueInfo),
    /// To produce through a dead-letter exchange, which no client is waiting on.
    DeadLetter(&'a QueueInfo),
    Consume(&'a QueueInfo, &'a GroupInfo),
    Purge(&'a QueueInfo, &'a GroupInfo),
    Delete(&'a QueueInfo),
    Bind(&'a QueueInfo, ExchangeChange<'a>),
    /// A queue of this name.
    Create(&'a str),
    ChangeExchanges(ExchangeChange<'a>),
}

/// For the log.
#[derive(Clone, Copy, Debug)]
pub struct ExchangeChange<'a> {
    pub(crate) action: &'static str,
    pub(crate) exchange: &'a str,
    /// The exchange at the other end of a binding.
    pub(crate) destination: Option<&'a str>,
}

impl<'a> ExchangeChange<'a> {
    pub(crate) fn new(action: &'static str, exchange: &'a str) -> Self {
        Self { action, exchange, destination: None }
    }
}

impl fmt::Display for ExchangeChange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} exchange {:?}", self.action, self.exchange)?;
        self.destination.map_or(Ok(()), |name| write!(f, " to exchange {name:?}"))
    }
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
            self.check_access(user, Need::DeadLetter(&self.state.queues[queue].info)).is_ok()
        })
    }

    pub fn set_authority(&mut self, authority: Arc<dyn Authority>) {
        self.authority = Some(authority);
        self.review_access();
    }
}
