//! Permissions that only the engine can check, since only it knows which queues a session's request
//! reaches. It asks, and holds no policy itself.

use std::fmt::{self, Debug};
use std::sync::Arc;

use fanq_model::{Declarer, GroupInfo, Identity, QueueId, QueueInfo};
use foldhash::HashMap;

use crate::engine::Engine;
use crate::record::Record;

#[derive(Clone, Copy, Debug)]
pub enum Need<'a> {
    /// Before routing. The key is given where `Authority::limits_keys` asks for it.
    Publish {
        exchange: &'a str,
        key: Option<&'a str>,
    },
    /// To a queue that a publish to this exchange has reached.
    Produce(&'a QueueInfo, &'a str),
    Consume(&'a QueueInfo, &'a GroupInfo),
    Purge(&'a QueueInfo, &'a GroupInfo),
    Delete(&'a QueueInfo),
    Bind(&'a QueueInfo, ExchangeChange<'a>),
    /// A queue of this name.
    Create(&'a str),
    ChangeExchanges(ExchangeChange<'a>),
    /// A declare of what exists.
    Redeclare(Forwarder<'a>),
    /// To give something this dead-letter or alternate exchange.
    Forward(Forwarder<'a>, &'a str),
}

/// A queue or an exchange, by name.
#[derive(Clone, Copy, Debug)]
pub enum Forwarder<'a> {
    Queue(&'a str),
    Exchange(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct ExchangeChange<'a> {
    /// For the log.
    pub(crate) action: &'static str,
    pub exchange: &'a str,
    /// Of a binding.
    pub key: Option<&'a str>,
    /// The exchange at the other end of a binding.
    pub destination: Option<&'a str>,
}

impl<'a> ExchangeChange<'a> {
    pub(crate) fn new(action: &'static str, exchange: &'a str) -> Self {
        Self { action, exchange, key: None, destination: None }
    }
}

impl fmt::Display for ExchangeChange<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} exchange {:?}", self.action, self.exchange)?;
        self.destination.map_or(Ok(()), |name| write!(f, " to exchange {name:?}"))
    }
}

pub trait Authority: Debug + Send + Sync {
    /// A refusal is the text for the client. The answer must not change until `Engine::review_access`.
    fn check<'a>(&self, user: &str, cell: &'a Identity, need: Need<'a>) -> Result<(), String>;

    /// Whether the user may publish to the exchange with some routing keys only.
    fn limits_keys(&self, user: &str, cell: &Identity, exchange: &str) -> bool;

    /// Whether dead letters go only where the user may produce. Otherwise `Need::Forward` was enough.
    fn limits_dead_letters(&self, user: &str) -> bool;

    /// All that lets the user produce, as text to be stored. `None` if there is no such user.
    fn rights_of(&self, user: &str) -> Option<String>;

    /// Whether two texts from `rights_of` are about one user, and not two who had one name.
    fn is_same_user(&self, rights: &str, later_rights: &str) -> bool;

    /// Whether what `rights_of` once gave allows producing to the queue through the exchange.
    fn rights_allow(
        &self,
        rights: &str,
        cell: &Identity,
        queue: &QueueInfo,
        exchange: &str,
    ) -> bool;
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
    pub(crate) fn may_dead_letter(&mut self, from: &QueueInfo, to: QueueId) -> bool {
        let (Some(authority), declarer) = (&self.authority, &from.settings.declarer) else {
            return true;
        };
        if *declarer == Declarer::default()
            || self.may_dead_letter.contains(&(from.id, to))
            || from.settings.applied.policy_of("dead-letter-exchange").is_some()
        {
            return true;
        }
        let queue = &self.state.queues[&to].info;
        let exchange =
            from.settings.declaration.dead_letter_exchange.as_deref().unwrap_or_default();
        let allows =
            |rights: &String| authority.rights_allow(rights, self.identity(), queue, exchange);
        let is_allowed = declarer.inherited.iter().chain(&declarer.rights).any(allows);
        if is_allowed {
            // Deleted queues leave their ids behind.
            if self.may_dead_letter.len() > 4 * self.state.queues.len() {
                self.may_dead_letter.clear();
            }
            self.may_dead_letter.insert((from.id, to));
        }
        is_allowed
    }

    /// Without an authority, a queue has no declarer.
    pub(crate) fn declarer(&self, user: &str) -> Declarer {
        let signed_in = |authority: &Arc<dyn Authority>| Declarer {
            user: Some(user.into()),
            rights: authority.rights_of(user),
            inherited: Vec::new(),
        };
        self.authority
            .as_ref()
            .filter(|it| it.limits_dead_letters(user))
            .map(signed_in)
            .unwrap_or_default()
    }

    /// A declarer's rights follow the rules while the user exists, and then stay as they last were.
    pub(crate) fn review_declarers(&mut self) {
        self.may_dead_letter.clear();
        let mut reviewed: HashMap<&Declarer, Declarer> = HashMap::default();
        let mut changes = Vec::new();
        for queue in self.queues() {
            let stored = &queue.settings.declarer;
            let current = reviewed.entry(stored).or_insert_with(|| self.reviewed(stored));
            if current != stored {
                changes.push((queue.id, current.clone()));
            }
        }
        changes.into_iter().for_each(|(queue, declarer)| self.set_declarer(queue, declarer));
    }

    fn reviewed(&self, stored: &Declarer) -> Declarer {
        let (Some(authority), Some(user)) = (&self.authority, &stored.user) else {
            return stored.clone();
        };
        let is_theirs = |now: &String| {
            stored.rights.as_ref().is_none_or(|then| authority.is_same_user(then, now))
        };
        match authority.rights_of(user).filter(is_theirs) {
            Some(rights) => Declarer { rights: Some(rights), ..stored.clone() },
            // Rights that were never stored are none. With neither field, nothing would be forbidden.
            None => Declarer {
                user: None,
                rights: Some(stored.rights.clone().unwrap_or_default()),
                ..stored.clone()
            },
        }
    }

    /// After an operator has said where the queue's dead letters go. Without a user, anywhere.
    pub fn lend_rights(&mut self, queue: QueueId, user: Option<&str>) {
        let declarer = user.map(|user| self.declarer(user)).unwrap_or_default();
        if self.state.queues[&queue].info.settings.declarer != declarer {
            self.set_declarer(queue, declarer);
        }
    }

    /// The revision stays, since no client can see the change.
    pub(crate) fn set_declarer(&mut self, queue: QueueId, declarer: Declarer) {
        let mut info = QueueInfo::clone(&self.state.queues[&queue].info);
        info.settings.declarer = declarer;
        self.may_dead_letter.clear();
        self.commit(&Record::QueueSaved(info.into()));
    }

    pub fn set_authority(&mut self, authority: Arc<dyn Authority>) {
        self.authority = Some(authority);
        self.review_access();
    }
}
