//! What each operation needs of a stored user, whichever protocol asks.

use fanq_engine::Forwarder;
use fanq_model::NamePattern;

use super::{Account, Grant, Tag};
use crate::operation::{Operation, Permission};
use crate::target::{DEFAULT_EXCHANGE, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Right {
    Configure,
    Write,
    Read,
}

/// What a user is refused for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Lack<'a> {
    Tag(Tag),
    Cell,
    Name(Right, Forwarder<'a>),
    Key(Right, &'a str, &'a str),
}

type Decided<'a> = Result<(), Lack<'a>>;

fn allows(pattern: &NamePattern, name: &str) -> bool {
    !pattern.source().is_empty() && pattern.is_found_in(name)
}

impl Right {
    fn name(self) -> &'static str {
        ["configure", "write", "read"][self as usize]
    }

    fn of(self, grant: &Grant) -> &NamePattern {
        [&grant.configure, &grant.write, &grant.read][self as usize]
    }
}

impl Lack<'_> {
    /// In RabbitMQ's words, which applications match on.
    pub(crate) fn explain(self, user: &str, cell: &str) -> String {
        let (right, what) = match self {
            Self::Tag(tag) => return format!("user '{user}' lacks the tag {}", tag.name()),
            Self::Cell => return format!("access to vhost '{cell}' refused for user '{user}'"),
            Self::Name(right, Forwarder::Queue(name)) => (right, format!("queue '{name}'")),
            Self::Name(right, Forwarder::Exchange(name)) => (right, format!("exchange '{name}'")),
            Self::Key(right, exchange, key) => {
                (right, format!("topic '{key}' in exchange '{exchange}'"))
            }
        };
        format!("{} access to {what} in vhost '{cell}' refused for user '{user}'", right.name())
    }
}

impl Operation {
    /// For a message that must not tell whether the target exists.
    pub(crate) fn of_stored_user(self) -> &'static str {
        use Operation::*;
        match (self, self.permission()) {
            (PutMessages, _) => "write on the exchange, or without one on amq.default",
            (BindQueue, _) => "write on the queue, and read on the exchange",
            (ChangeExchange, _) => "configure on the exchange, or to bind it write and read",
            (ChangeQueuePolicy, _) => "the tag policymaker, and permissions in the cell",
            (GetCluster, _) => "the tag monitoring",
            (GetCell, _) => "the tag management, and permissions in the cell",
            (PurgeQueue, _) | (_, Permission::Consume) => "read on the queue",
            (_, Permission::CellManage | Permission::Move) => "the tag administrator",
            (_, permission) if permission.only_looks() => "a permission on the queue, or a tag",
            _ => "configure on the queue",
        }
    }
}

impl Account {
    fn require_tag(&self, tag: Tag) -> Decided<'static> {
        self.has(tag).then_some(()).ok_or(Lack::Tag(tag))
    }

    fn grant(&self, cell: &str) -> Result<&Grant, Lack<'static>> {
        self.grants.get(cell).ok_or(Lack::Cell)
    }

    fn require<'a>(&self, cell: &str, right: Right, on: Forwarder<'a>) -> Decided<'a> {
        let on = if let Forwarder::Exchange("") = on {
            Forwarder::Exchange(DEFAULT_EXCHANGE)
        } else {
            on
        };
        let (Forwarder::Queue(name) | Forwarder::Exchange(name)) = on;
        let is_allowed = self.grants.get(cell).is_some_and(|it| allows(right.of(it), name));
        is_allowed.then_some(()).ok_or(Lack::Name(right, on))
    }

    /// A target without a queue stands for all of its cell's.
    fn require_on_queue<'a>(&self, right: Right, target: &Target<'a>) -> Decided<'a> {
        match target.queue_name {
            Some(name) => self.require(target.cell, right, Forwarder::Queue(name)),
            None if self
                .grants
                .get(target.cell)
                .is_some_and(|it| right.of(it).takes_every_name()) =>
            {
                Ok(())
            }
            None => self.require_tag(Tag::Administrator),
        }
    }

    fn require_on_exchange<'a>(&self, right: Right, target: &Target<'a>) -> Decided<'a> {
        let exchange = target.exchange.unwrap_or_default();
        self.require(target.cell, right, Forwarder::Exchange(exchange))?;
        let topics = self.topics.get(target.cell).and_then(|it| it.get(exchange));
        let Some((grant, key)) = topics.zip(target.routing_key) else { return Ok(()) };
        let pattern = if right == Right::Write { &grant.write } else { &grant.read };
        allows(pattern, key).then_some(()).ok_or(Lack::Key(right, exchange, key))
    }

    pub(crate) fn limits_keys(&self, cell: &str, exchange: &str) -> bool {
        self.topics.get(cell).is_some_and(|it| it.contains_key(exchange))
    }

    pub(crate) fn sees(&self, cell: &str) -> bool {
        self.has(Tag::Monitoring) || self.grants.contains_key(cell)
    }

    pub(crate) fn decide<'a>(&self, operation: Operation, target: &Target<'a>) -> Decided<'a> {
        use Operation::*;
        let (cell, permission) = (target.cell, operation.permission());
        match operation {
            _ if permission.only_looks() && self.has(Tag::Monitoring) => Ok(()),
            _ if permission.only_looks() && cell.is_empty() => self.require_tag(Tag::Monitoring),
            _ if cell.is_empty() => self.require_tag(Tag::Administrator),
            _ if permission.only_looks() && self.has(Tag::Management) => self.grant(cell).map(drop),
            GetCell => self.require_tag(Tag::Management),
            _ if permission.only_looks() => self
                .require_on_queue(Right::Configure, target)
                .or_else(|_| self.require_on_queue(Right::Write, target))
                .or_else(|_| self.require_on_queue(Right::Read, target)),
            PutMessages => self.require_on_exchange(Right::Write, target),
            BindQueue => {
                self.require_on_queue(Right::Write, target)?;
                self.require_on_exchange(Right::Read, target)
            }
            ChangeExchange => match target.destination {
                Some(destination) => {
                    self.require(cell, Right::Write, Forwarder::Exchange(destination))?;
                    self.require_on_exchange(Right::Read, target)
                }
                None => self.require_on_exchange(Right::Configure, target),
            },
            ChangeQueuePolicy if !self.has(Tag::Administrator) => {
                self.require_tag(Tag::Policymaker).and(self.grant(cell).map(drop))
            }
            _ if matches!(permission, Permission::CellManage | Permission::Move) => {
                self.require_tag(Tag::Administrator)
            }
            _ if operation == PurgeQueue || permission == Permission::Consume => {
                self.require_on_queue(Right::Read, target)
            }
            _ => self.require_on_queue(Right::Configure, target),
        }
    }

    pub(crate) fn decide_redeclare<'a>(&self, cell: &str, of: Forwarder<'a>) -> Decided<'a> {
        self.require(cell, Right::Configure, of)
    }

    /// It is asked only when the exchange is set, so forwarding outlasts the user.
    pub(crate) fn decide_forward<'a>(
        &self,
        cell: &str,
        from: Forwarder<'a>,
        to: &'a str,
    ) -> Decided<'a> {
        self.require(cell, Right::Read, from)?;
        self.require(cell, Right::Write, Forwarder::Exchange(to))
    }
}
