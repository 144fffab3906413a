//! The totals of the queues that have changed, for whoever keeps their history. Asking costs
//! nothing for a queue that is idle.

use fanq_model::{GroupId, QueueId, Side, Timestamp};
use foldhash::HashSet;

use crate::engine::Engine;
use crate::state::queue::Queue;

/// Summed over a queue's groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub published: u64,
    pub delivered: u64,
    pub dropped: u64,
    /// Waiting, delayed and in flight.
    pub backlog: u64,
    pub dead: u64,
    /// When the oldest of the backlog was published.
    pub oldest: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct QueueActivity {
    pub queue: QueueId,
    pub totals: Totals,
    /// How many messages each group has ever taken, in order of group.
    pub accepted: Vec<(GroupId, u64)>,
    pub unmatched_kept: u64,
}

#[derive(Clone, Debug)]
pub struct Activity {
    pub at: Timestamp,
    pub changed: Vec<QueueActivity>,
    /// Given if any queue was deleted: those that remain, in order.
    pub remaining: Option<Vec<QueueId>>,
}

#[derive(Debug, Default)]
pub(crate) struct Changes {
    queues: HashSet<QueueId>,
    any_deleted: bool,
}

impl Changes {
    #[inline]
    pub(crate) fn note(&mut self, queue: QueueId) {
        self.queues.insert(queue);
    }

    pub(crate) fn note_deleted(&mut self, queue: QueueId) {
        self.queues.remove(&queue);
        self.any_deleted = true;
    }
}

impl Engine {
    /// Since the last call, or since the start. There can be only one caller.
    pub fn take_activity(&mut self) -> Activity {
        let Changes { queues, any_deleted } = std::mem::take(&mut self.changes);
        let changed = queues.iter().filter_map(|id| self.state.queues.get(id));
        Activity {
            at: self.now(),
            changed: changed.map(|queue| self.activity_of(queue)).collect(),
            remaining: any_deleted.then(|| self.state.queues.keys().copied().collect()),
        }
    }

    fn activity_of(&self, queue: &Queue) -> QueueActivity {
        let (published, dropped) = (queue.published, queue.dropped);
        let mut totals = Totals { published, dropped, ..Totals::default() };
        let (mut accepted, mut first) = (Vec::with_capacity(queue.groups.len()), None);
        for &id in &queue.groups {
            let [live, dead, _] = &self.group_of(id.side(Side::Live)).backlogs;
            totals.delivered += live.ledger.delivered;
            totals.backlog += live.members.len();
            totals.dead += dead.members.len();
            first = first.into_iter().chain(live.members.first()).min();
            accepted.push((id, live.ledger.accepted + live.ledger.redriven));
        }
        totals.oldest = first.map(|id| self.state.messages.held(id).stored.published);
        let unmatched =
            self.group_of(queue.info.id.primary().side(Side::Live)).backlog(Side::Unmatched);
        QueueActivity {
            queue: queue.info.id,
            totals,
            accepted,
            unmatched_kept: unmatched.ledger.accepted,
        }
    }
}
