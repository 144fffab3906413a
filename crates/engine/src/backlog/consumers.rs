//! The consumers of one backlog, and the order of their turns.

use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};

use fanq_model::PollId;

use crate::sessions::SubscriberId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consumer {
    Poll(PollId),
    Subscriber(SubscriberId),
}

#[derive(Debug, Default)]
pub(crate) struct Consumers {
    /// Those with room for a message: the highest priority first, then the longest unserved.
    turns: VecDeque<(i64, Consumer)>,
    /// Polls whose time is up. They get their empty answer once it is known to be true.
    pub(crate) overdue: Vec<PollId>,
    /// With room or without, the earliest first.
    pub(crate) subscribers: BTreeSet<SubscriberId>,
    /// Under `x-single-active-consumer`, all subscribers in the order of their claims to be active.
    pub(crate) succession: BTreeSet<(Reverse<i64>, SubscriberId)>,
    pub(crate) active: Option<SubscriberId>,
}

impl Consumers {
    pub(crate) fn enlist(&mut self, priority: i64, taker: Consumer) {
        if self.turns.back().is_none_or(|&(last, _)| last >= priority) {
            return self.turns.push_back((priority, taker));
        }
        let at = self.turns.partition_point(|&(other, _)| other >= priority);
        self.turns.insert(at, (priority, taker));
    }

    pub(crate) fn in_turn(&self) -> impl ExactSizeIterator<Item = Consumer> {
        self.turns.iter().map(|&(_, taker)| taker)
    }

    /// The taker at this place, and whether it is the last.
    pub(crate) fn turn(&self, at: usize) -> Option<(Consumer, bool)> {
        self.turns.get(at).map(|&(_, taker)| (taker, at + 1 == self.turns.len()))
    }

    /// Sends the taker at this place behind the others of its priority.
    pub(crate) fn rotate(&mut self, at: usize) {
        if let Some((priority, taker)) = self.turns.remove(at) {
            self.enlist(priority, taker);
        }
    }

    pub(crate) fn remove(&mut self, taker: Consumer) {
        // A poll that does not wait is the newest, and one that waited its full time the oldest.
        if self.turns.pop_back_if(|(_, last)| *last == taker).is_none()
            && let Some(at) = self.turns.iter().position(|&(_, listed)| listed == taker)
        {
            self.turns.remove(at);
        }
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(Consumer) -> bool) {
        self.turns.retain(|&(_, taker)| keep(taker));
    }

    pub(crate) fn polls(&self) -> impl Iterator<Item = PollId> {
        self.turns.iter().filter_map(|&(_, taker)| match taker {
            Consumer::Poll(poll) => Some(poll),
            Consumer::Subscriber(_) => None,
        })
    }
}
