//! Looking at stored messages without taking them. The caller selects once, and then asks about a
//! slice at a time.

use fanq_model::{Location, MessageId, QueueId, Side, Source, Timestamp};
use foldhash::HashMap;

use crate::backlog::{Backlog, Death};
use crate::engine::Engine;
use crate::id_set::IdSet;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Backlog(Source),
    /// All that the queue holds, in any group or none, each message once.
    Queue(QueueId),
}

/// The ids that a scope held at one moment.
#[derive(Debug)]
pub struct Selection(Vec<IdSet>);

impl Selection {
    /// Up to `limit` ids above `after`, in order. The first call may take a while.
    pub fn after(&mut self, after: MessageId, limit: usize) -> Vec<MessageId> {
        if self.0.len() != 1 {
            self.0 = vec![IdSet::union(self.0.drain(..))];
        }
        self.0[0].iter_from(MessageId(after.0.saturating_add(1))).take(limit).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Waiting,
    /// `None` for a delivery that is held until it is acknowledged.
    Leased {
        until: Option<Timestamp>,
    },
    Delayed {
        until: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    pub id: MessageId,
    pub location: Location,
    pub size: u32,
    pub published: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// The rest is of one group, so it is empty for `Scope::Queue`.
    pub deliveries: u32,
    pub status: Option<Status>,
    pub death: Option<Death>,
}

impl Engine {
    pub fn select(&self, scope: Scope) -> Result<Selection, Refusal> {
        Ok(Selection(match scope {
            Scope::Backlog(source) => vec![self.backlog_of(source)?.members.clone()],
            Scope::Queue(queue) => self.state.holdings_of(self.shared_queue(queue)?).collect(),
        }))
    }

    fn backlog_of(&self, source: Source) -> Result<&Backlog, Refusal> {
        Ok(self.group_of(self.resolve_shared(source)?).backlog(source.side))
    }

    /// Where the heads are of those of `ids` that are still there.
    pub fn heads(
        &self,
        scope: Scope,
        ids: &[MessageId],
    ) -> Result<Vec<(MessageId, Location)>, Refusal> {
        let backlog = self.backlog_in(scope)?;
        let present = ids.iter().filter(|&&id| backlog.is_none_or(|it| it.members.contains(id)));
        Ok(present
            .filter_map(|&id| Some((id, self.state.messages.get(id)?.stored.head())))
            .collect())
    }

    fn backlog_in(&self, scope: Scope) -> Result<Option<&Backlog>, Refusal> {
        match scope {
            Scope::Backlog(source) => self.backlog_of(source).map(Some),
            Scope::Queue(queue) => self.find_queue(queue).map(|_| None),
        }
    }

    /// Those of `ids`, which are in order, that are still there.
    pub fn list(&self, scope: Scope, ids: &[MessageId]) -> Result<Vec<Listed>, Refusal> {
        let backlog = self.backlog_in(scope)?;
        let (Scope::Queue(queue) | Scope::Backlog(Source { queue, .. })) = scope;
        let group = self.group_of(queue.primary().side(Side::Live));
        let dues: HashMap<_, _> = match backlog {
            Some(backlog) if ids.iter().any(|&id| backlog.delays.holds(id)) => {
                backlog.delays.among(ids).collect()
            }
            _ => HashMap::default(),
        };
        let describe = |(id, _)| {
            let message = self.state.messages.held(id);
            let history = backlog.map(|backlog| backlog.history(id));
            let status = history.map(|history| match (history.leased_until, dues.get(&id)) {
                (Some(until), _) => {
                    Status::Leased { until: (until != Timestamp::NEVER).then_some(until) }
                }
                (None, Some(&until)) => Status::Delayed { until },
                (None, None) => Status::Waiting,
            });
            Listed {
                id,
                location: message.stored.location,
                size: message.stored.size,
                published: message.stored.published,
                expires_at: backlog.unwrap_or(group.backlog(Side::Live)).expiry(&message),
                deliveries: history.map_or(0, |history| history.count),
                status,
                death: backlog.and_then(|backlog| backlog.deaths.get(&id).copied()),
            }
        };
        Ok(self.heads(scope, ids)?.into_iter().map(describe).collect())
    }
}
