//! Keeping each queue's history within its age and its size, and all of them within the disk.

use std::time::Duration;

use fanq_model::{MessageId, QueueId, QueueSettings, Timestamp};

use crate::engine::{Engine, SLICE};
use crate::history::{QueueHistory, weight};
use crate::messages::chunk::Stored;
use crate::record::{Eviction, Record};
use crate::timers::Timer;

/// Of messages in one turn. Letting go of one costs far less than publishing it, and must keep up.
const BUDGET: usize = 4 * SLICE;
/// The oldest go this much late, so that a steady stream is trimmed in bulk.
const GRACE: Duration = Duration::from_secs(1);
/// For the same reason, a history that is over its size loses this part of it more.
const SLACK_PARTS: u64 = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HistoryReport {
    pub messages: u64,
    /// As its cap counts them.
    pub bytes: u64,
    /// It has all that was published from then on, but for what was erased.
    pub complete_since: Timestamp,
    /// The messages that went before their time, because of the cap or because the disk was short.
    pub over_size: u64,
    pub for_disk: u64,
}

impl Engine {
    pub fn history_report(&self, queue: QueueId) -> Option<HistoryReport> {
        self.state.histories.get(queue).map(|history| HistoryReport {
            messages: history.members.len(),
            bytes: history.bytes,
            complete_since: history.complete_since,
            over_size: history.evicted[Eviction::Size as usize],
            for_disk: history.evicted[Eviction::Disk as usize],
        })
    }

    pub fn keeps_history(&self) -> bool {
        !self.state.histories.by_queue.is_empty()
    }

    /// Lets go of about so many stored bytes, the oldest in any queue first. It replaces what an
    /// earlier call has left to do.
    pub fn shed_history(&mut self, bytes: u64) {
        self.history_to_shed = bytes;
    }

    /// What is left when the budget runs out stays listed for the next turn.
    #[inline]
    pub(crate) fn trim_histories(&mut self) {
        let mut budget = BUDGET;
        while budget > 0
            && let Some(queue) = self.state.histories.touched.pop()
        {
            self.trim_history(queue, &mut budget);
        }
        if self.history_to_shed > 0 {
            self.shed_oldest();
        }
    }

    fn trim_history(&mut self, queue: QueueId, budget: &mut usize) {
        let Some(history) = self.state.histories.get_mut(queue) else { return };
        history.touched = false;
        let (max_bytes, now) = (history.max_bytes, self.now());
        let window = self.state.queues[&queue].info.settings.history.unwrap_or_default();
        self.evict_while(queue, Eviction::Age, budget, |it| it.published + window <= now);
        let mut bytes = self.state.histories.by_queue[&queue].bytes;
        if bytes > max_bytes {
            self.evict_while(queue, Eviction::Size, budget, |stored| {
                let is_over = bytes > max_bytes - max_bytes / SLACK_PARTS;
                bytes -= weight(stored);
                is_over
            });
        }
        if *budget == 0 {
            return self.state.histories.touch(queue);
        }
        let oldest = self.oldest_in(&self.state.histories.by_queue[&queue]);
        let due = oldest.map(|(_, stored)| stored.published + window + GRACE);
        self.disarm_history(queue);
        self.state.histories.get_mut(queue).expect("looked up above").armed = due;
        self.timers.extend(due.map(|due| (due, Timer::History(queue))));
    }

    pub(crate) fn disarm_history(&mut self, queue: QueueId) {
        if let Some(due) = self.state.histories.get_mut(queue).and_then(|it| it.armed.take()) {
            self.timers.remove(&(due, Timer::History(queue)));
        }
    }

    fn oldest_in(&self, history: &QueueHistory) -> Option<(MessageId, Stored)> {
        history.members.first().map(|id| (id, self.state.messages.held(id).stored))
    }

    fn evict_while(
        &mut self,
        queue: QueueId,
        why: Eviction,
        budget: &mut usize,
        mut goes: impl FnMut(Stored) -> bool,
    ) {
        let members = self.state.histories.by_queue[&queue].members.iter().take(*budget);
        let going = members.take_while(|&id| goes(self.state.messages.held(id).stored));
        if let Some((at, through)) = going.enumerate().last() {
            *budget -= at + 1;
            self.changes.note(queue);
            self.commit(&Record::HistoryTrimmed { queue, through, why });
        }
    }

    /// Ids are in the order of the journal, so every history loses what lies below one id.
    fn shed_oldest(&mut self) {
        let histories = self.state.histories.by_queue.iter();
        let mut firsts =
            Vec::from_iter(histories.filter_map(|(&id, it)| Some((it.members.first()?, id))));
        firsts.sort_unstable();
        let Some(&(oldest, _)) = firsts.first() else { return self.history_to_shed = 0 };
        let mut end = oldest;
        for (id, stored) in self.state.messages.all_from(oldest).take(SLICE) {
            end = MessageId(id.0 + 1);
            let mut earlier = firsts.iter().take_while(|&&(first, _)| first <= id);
            if earlier.any(|(_, queue)| self.state.histories.by_queue[queue].members.contains(id)) {
                self.history_to_shed = self.history_to_shed.saturating_sub(weight(stored));
            }
            if self.history_to_shed == 0 {
                break;
            }
        }
        for (_, queue) in firsts.into_iter().take_while(|&(first, _)| first < end) {
            self.changes.note(queue);
            let through = MessageId(end.0 - 1);
            self.commit(&Record::HistoryTrimmed { queue, through, why: Eviction::Disk });
        }
    }

    /// How many messages the queue's history would lose at once under these settings.
    pub(super) fn history_lost_to(&self, queue: QueueId, new: &QueueSettings) -> u64 {
        let Some(history) = self.state.histories.get(queue) else { return 0 };
        let Some(window) = new.history else { return history.members.len() };
        let old = &self.state.queues[&queue].info.settings;
        if old.history <= new.history && old.max_history_bytes <= new.max_history_bytes {
            return 0;
        }
        let mut bytes = history.bytes;
        let goes = |&id: &MessageId| {
            let stored = self.state.messages.held(id).stored;
            let is_over = bytes > new.max_history_bytes;
            bytes -= weight(stored);
            is_over || stored.published + window <= self.now()
        };
        history.members.iter().take_while(goes).count() as u64
    }
}
