//! Looking at stored messages without taking them. The caller selects once, and then asks about a
//! slice at a time.

use fanq_model::{Location, MessageId, QueueId, Side, Source, Timestamp};
use foldhash::HashMap;

use crate::backlog::{Backlog, Death};
use crate::engine::Engine;
use crate::history::trail::Trail;
use crate::id_set::IdSet;
use crate::messages::chunk::Stored;
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Backlog(Source),
    History(QueueId),
    /// All that the queue holds, in any group or none or in its history, each message once.
    Queue(QueueId),
}

/// The ids that a scope held at one moment. Making one only copies compressed sets, and the first
/// question to it may take a while.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    sets: Vec<IdSet>,
    /// What left these groups is selected too, as far as this history still has it.
    departed: Option<(Vec<Trail>, IdSet)>,
}

impl Selection {
    pub(crate) fn of(sets: impl IntoIterator<Item = IdSet>) -> Self {
        Self { sets: sets.into_iter().collect(), departed: None }
    }

    pub(super) fn with_departed(self, trails: Vec<Trail>, history: IdSet) -> Self {
        Self { departed: Some((trails, history)), ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sets.iter().all(IdSet::is_empty) && self.departed.is_none()
    }

    fn ids(&mut self) -> &mut IdSet {
        if let Some((trails, mut history)) = self.departed.take() {
            history.intersect(&IdSet::from_words(
                trails.iter().flat_map(Trail::entries).map(|it| it.0),
            ));
            self.sets.push(history);
        }
        if self.sets.len() != 1 {
            self.sets = vec![IdSet::union(self.sets.drain(..))];
        }
        &mut self.sets[0]
    }

    pub fn count(&mut self) -> u64 {
        self.ids().len()
    }

    pub fn insert(&mut self, id: MessageId) {
        self.ids().insert(id);
    }

    /// Keeps only what `other` has too.
    pub fn intersect(&mut self, other: &mut Self) {
        self.ids().intersect(other.ids());
    }

    pub fn subtract(&mut self, other: &mut Self) {
        self.ids().subtract(other.ids());
    }

    /// Up to `limit` ids below `before`, the highest first. 0 stands above all.
    pub fn before(&mut self, before: MessageId, limit: usize) -> Vec<MessageId> {
        self.ids().iter_down_from(MessageId(before.0.wrapping_sub(1))).take(limit).collect()
    }

    /// Up to `limit` ids above `after`, in order.
    pub fn after(&mut self, after: MessageId, limit: usize) -> Vec<MessageId> {
        self.ids().iter_from(MessageId(after.0.saturating_add(1))).take(limit).collect()
    }
}

impl FromIterator<MessageId> for Selection {
    fn from_iter<I: IntoIterator<Item = MessageId>>(ids: I) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        Self::of([IdSet::from_iter(ids)])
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
    /// The rest is of one group, so it is empty unless the scope is a backlog.
    pub deliveries: u32,
    pub status: Option<Status>,
    pub death: Option<Death>,
}

impl Engine {
    pub fn select(&self, scope: Scope) -> Result<Selection, Refusal> {
        Ok(match scope {
            Scope::Backlog(source) => Selection::of([self.backlog_of(source)?.members.clone()]),
            Scope::History(queue) => {
                let history = self.state.histories.get(self.shared_queue(queue)?.info.id);
                Selection::of(history.map(|it| it.members.clone()))
            }
            Scope::Queue(queue) => Selection::of(self.state.holdings_of(self.shared_queue(queue)?)),
        })
    }

    fn backlog_of(&self, source: Source) -> Result<&Backlog, Refusal> {
        Ok(self.group_of(self.resolve_shared(source)?).backlog(source.side))
    }

    /// Those of `ids` that are still there.
    fn present<'a>(
        &'a self,
        scope: Scope,
        ids: &'a [MessageId],
    ) -> Result<impl Iterator<Item = (MessageId, Stored)>, Refusal> {
        let backlog = self.backlog_in(scope)?;
        let present =
            ids.iter().filter(move |&&id| backlog.is_none_or(|it| it.members.contains(id)));
        Ok(present.filter_map(|&id| Some((id, self.state.messages.get(id)?.stored))))
    }

    /// Where the heads are of those of `ids` that are still there.
    pub fn heads(
        &self,
        scope: Scope,
        ids: &[MessageId],
    ) -> Result<Vec<(MessageId, Location)>, Refusal> {
        Ok(self.present(scope, ids)?.map(|(id, stored)| (id, stored.head())).collect())
    }

    /// The same for the payloads of the first of them, up to the one that reaches `max_bytes`.
    pub fn payloads(
        &self,
        scope: Scope,
        ids: &[MessageId],
        max_bytes: u64,
    ) -> Result<Vec<(MessageId, Location)>, Refusal> {
        let mut bytes = 0;
        let fits = |(_, at): &(_, Location)| {
            let before = bytes;
            bytes += u64::from(at.len);
            before < max_bytes
        };
        Ok(self
            .present(scope, ids)?
            .map(|(id, stored)| (id, stored.location))
            .take_while(fits)
            .collect())
    }

    fn backlog_in(&self, scope: Scope) -> Result<Option<&Backlog>, Refusal> {
        match scope {
            Scope::Backlog(source) => self.backlog_of(source).map(Some),
            Scope::Queue(queue) | Scope::History(queue) => self.find_queue(queue).map(|_| None),
        }
    }

    /// Those of `ids`, which are in order, that are still there.
    pub fn list(&self, scope: Scope, ids: &[MessageId]) -> Result<Vec<Listed>, Refusal> {
        let backlog = self.backlog_in(scope)?;
        let (Scope::Queue(queue) | Scope::History(queue) | Scope::Backlog(Source { queue, .. })) =
            scope;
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
                expires_at: match scope {
                    Scope::History(_) => {
                        group.queue.settings.history.map(|it| message.stored.published + it)
                    }
                    _ => backlog.unwrap_or(group.backlog(Side::Live)).expiry(&message),
                },
                deliveries: history.map_or(0, |history| history.count),
                status,
                death: backlog.and_then(|backlog| backlog.deaths.get(&id).copied()),
            }
        };
        Ok(self.present(scope, ids)?.map(describe).collect())
    }
}
