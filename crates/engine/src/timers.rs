//! What happens because time passes: leases lapse, messages expire, polls give up.
//!
//! A backlog has one timer, for the earliest thing due in it, so waiting messages cost nothing.

use fanq_model::{BacklogId, GroupId, MessageId, PollId, QueueId, Timestamp};

use crate::engine::{Engine, SLICE};
use crate::record::{Fate, Step};
use crate::sessions::SessionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Timer {
    Backlog(BacklogId),
    Poll(PollId),
    /// `x-expires`.
    Queue(QueueId),
    Acknowledgement(SessionId),
    DedupEntries(QueueId),
    /// Another try at the dead letters that their exchange has not taken.
    DeadLetters(GroupId),
    /// Another try at what could not be read.
    Stall(BacklogId),
    History(QueueId),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Due {
    Expiry,
    Lapse,
    Delay,
}

impl Engine {
    pub(crate) fn fire_timers(&mut self) {
        let mut budget = SLICE;
        while let Some(&(due, timer)) = self.timers.first()
            && due <= self.now()
            && budget > 0
        {
            self.timers.pop_first();
            budget -= 1;
            match timer {
                Timer::Backlog(id) => self.catch_up(id, &mut budget),
                Timer::Poll(id) => self.consumers_of(self.polls[&id].backlog).overdue.push(id),
                Timer::Queue(id) => self.expire_if_unused(id),
                Timer::Acknowledgement(id) => self.check_acknowledgements(id),
                Timer::DeadLetters(id) => self.begin_retry(id),
                Timer::Stall(id) => self.end_stall(id),
                Timer::History(id) => {
                    self.disarm_history(id);
                    self.state.histories.touch(id);
                }
                Timer::DedupEntries(id) => {
                    self.sweep_dedup_entries(id);
                    budget /= 2;
                }
            }
        }
    }

    /// What is left when the budget runs out is armed again by the dispatch that follows.
    fn catch_up(&mut self, id: BacklogId, budget: &mut usize) {
        self.touch(id).armed = None;
        while let Some((at, due, message)) = self.next_due(id)
            && at <= self.now()
            && *budget > 0
        {
            *budget -= 1;
            match due {
                Due::Expiry => self.commit_step(id, message, Step::Removed(Fate::Expired)),
                Due::Lapse => _ = self.end_lease(id, message),
                Due::Delay => self.commit_step(id, message, Step::Due),
            }
        }
    }

    fn next_due(&self, id: BacklogId) -> Option<(Timestamp, Due, MessageId)> {
        let backlog = self.group_of(id).backlog(id.side);
        let expiry =
            backlog.next_expiry(&self.state.messages).map(|(at, id)| (at, Due::Expiry, id));
        let lapse = backlog.deadlines.first().map(|&(until, id)| (until, Due::Lapse, id));
        let delay = backlog.delays.first().map(|(until, id)| (until, Due::Delay, id));
        [expiry, lapse, delay].into_iter().flatten().min()
    }

    /// A timer that is too early is left alone: firing in vain is cheaper than moving it each turn.
    pub(crate) fn arm(&mut self, id: BacklogId, other: Option<Timestamp>) {
        let wait_ends = self.next_wait_end(id).map(|(end, _)| end);
        let dues = [self.next_due(id).map(|(due, ..)| due), wait_ends, other];
        let Some(due) = dues.into_iter().flatten().min() else { return };
        // Overdue work queues behind all that is due now, so that one backlog cannot hog the slices.
        self.arm_for(id, due.max(self.now()));
    }

    /// Makes sure that the backlog is dispatched again by `due`.
    pub(crate) fn arm_for(&mut self, id: BacklogId, due: Timestamp) {
        if self.group_of(id).backlog(id.side).armed.is_none_or(|armed| due < armed) {
            self.disarm(id);
            self.timers.insert((due, Timer::Backlog(id)));
            self.state.groups.backlog_mut(id).expect("looked up above").armed = Some(due);
        }
    }

    pub(crate) fn disarm(&mut self, id: BacklogId) {
        if let Some(armed) = self.state.groups.backlog_mut(id).and_then(|it| it.armed.take()) {
            self.timers.remove(&(armed, Timer::Backlog(id)));
        }
    }
}
