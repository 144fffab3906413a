//! Says where some messages are in each group of their queue, or how they left it.

use std::sync::Arc;

use fanq_model::{GroupId, GroupInfo, MessageId, QueueId, Side, Source, Timestamp};

use super::browse::{Listed, Scope, Selection, Status};
use crate::engine::Engine;
use crate::history::trail::{Departure, Trail};
use crate::record::{Cause, Fate};
use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whereabouts {
    Waiting,
    InFlight,
    Delayed,
    Dead,
    /// The group does not have it, and no history says why.
    NotHeld,
    NotTaken,
    Deleted,
    Expired,
    Purged,
    /// Its copy has gone to the dead-letter exchange.
    DeadLettered,
    Discarded,
    Moved,
}

/// One message in one group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupTrace {
    pub group: Arc<GroupInfo>,
    pub whereabouts: Whereabouts,
    /// Why it died, or was discarded.
    pub cause: Option<Cause>,
    pub deliveries: u32,
    /// When it died or left, or when its lease or its delay ends.
    pub time: Option<Timestamp>,
}

impl GroupTrace {
    fn absent(group: &Arc<GroupInfo>, whereabouts: Whereabouts) -> Self {
        Self { group: Arc::clone(group), whereabouts, cause: None, deliveries: 0, time: None }
    }

    fn held(group: &Arc<GroupInfo>, listed: &Listed) -> Self {
        let (whereabouts, time) = match (listed.death, listed.status) {
            (Some(death), _) => (Whereabouts::Dead, Some(death.at)),
            (None, Some(Status::Leased { until })) => (Whereabouts::InFlight, until),
            (None, Some(Status::Delayed { until })) => (Whereabouts::Delayed, Some(until)),
            (None, Some(Status::Waiting) | None) => (Whereabouts::Waiting, None),
        };
        let (cause, deliveries) = (listed.death.map(|it| it.cause), listed.deliveries);
        Self { cause, deliveries, time, ..Self::absent(group, whereabouts) }
    }

    fn departed(
        group: &Arc<GroupInfo>,
        Departure { fate, cause, deliveries, at }: Departure,
    ) -> Self {
        let (whereabouts, cause) = match fate {
            Fate::Deleted | Fate::Consumed => (Whereabouts::Deleted, cause),
            Fate::Expired => (Whereabouts::Expired, cause),
            Fate::DeadLettered | Fate::Rescued => (Whereabouts::DeadLettered, cause),
            Fate::Discarded => (Whereabouts::Discarded, cause),
            Fate::Rejected => (Whereabouts::Discarded, Some(Cause::Rejected)),
            Fate::Overflowed => (Whereabouts::Discarded, Some(Cause::MaxLength)),
            Fate::Moved => (Whereabouts::Moved, cause),
            Fate::Purged | Fate::Erased => (Whereabouts::Purged, cause),
        };
        Self { cause, deliveries, time: Some(at), ..Self::absent(group, whereabouts) }
    }
}

/// Some messages at one moment. Searching the trails is left to `by_message`, off the writer loop.
#[derive(Debug)]
pub struct Traces {
    ids: Vec<MessageId>,
    /// For each message, whether the history would know of its every departure.
    is_traced: Vec<bool>,
    groups: Vec<(Arc<GroupInfo>, Vec<Listed>, Trail)>,
    unmatched: Vec<Listed>,
}

impl Traces {
    /// For each message: whether the queue keeps it as unmatched, and its trace in each group.
    pub fn by_message(self) -> Vec<(bool, Vec<GroupTrace>)> {
        let is_unmatched = |id| self.unmatched.iter().any(|listed| listed.id == id);
        let mut all = Vec::from_iter(self.ids.iter().map(|&id| (is_unmatched(id), Vec::new())));
        for (group, mut held, trail) in self.groups {
            held.sort_unstable_by_key(|listed| listed.id);
            for (at, departure) in trail.last_departures(&self.ids).into_iter().enumerate() {
                let listed = held.binary_search_by_key(&self.ids[at], |listed| listed.id);
                all[at].1.push(match (listed, departure, self.is_traced[at]) {
                    (Ok(found), ..) => GroupTrace::held(&group, &held[found]),
                    (_, Some(departure), _) => GroupTrace::departed(&group, departure),
                    (_, None, true) => GroupTrace::absent(&group, Whereabouts::NotTaken),
                    (_, None, false) => GroupTrace::absent(&group, Whereabouts::NotHeld),
                });
            }
        }
        all
    }
}

impl Engine {
    /// The messages that these groups of the queue hold, or that its history knows to have left them.
    pub fn select_in(&self, queue: QueueId, groups: &[GroupId]) -> Result<Selection, Refusal> {
        self.shared_queue(queue)?;
        let existing = groups.iter().filter_map(|&group| self.state.groups.get(group));
        let sides = existing.flat_map(|group| [Side::Live, Side::Dead].map(|it| group.backlog(it)));
        let held = Selection::of(sides.map(|backlog| backlog.members.clone()));
        let Some(history) = self.state.histories.get(queue) else { return Ok(held) };
        let trails = groups.iter().filter_map(|group| history.trails.get(group).cloned());
        Ok(held.with_departed(trails.collect(), history.members.clone()))
    }

    /// `ids` are in order. The work grows with their number times that of the groups.
    pub fn trace(
        &self,
        queue: QueueId,
        groups: &[GroupId],
        ids: Vec<MessageId>,
    ) -> Result<Traces, Refusal> {
        let history = self.state.histories.get(self.shared_queue(queue)?.info.id);
        let list = |group, side| self.list(Scope::Backlog(Source { queue, group, side }), &ids);
        let mut traced = Vec::new();
        for group in groups.iter().filter_map(|&group| self.group(group).ok()) {
            let held = [list(group.id, Side::Live)?, list(group.id, Side::Dead)?].concat();
            let trail = history.and_then(|it| it.trails.get(&group.id)).cloned();
            traced.push((Arc::clone(group), held, trail.unwrap_or_default()));
        }
        let is_traced = |&id: &MessageId| {
            history.is_some_and(|it| id >= it.traced_from && it.members.contains(id))
        };
        Ok(Traces {
            is_traced: ids.iter().map(is_traced).collect(),
            unmatched: list(queue.primary(), Side::Unmatched)?,
            groups: traced,
            ids,
        })
    }
}
