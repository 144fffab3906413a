//! How records change a queue's history, and what a replay and an erasure do beside it.

use std::ops::Range;

use fanq_filter::Filter;
use fanq_model::{BacklogId, GroupId, MessageId, QueueId, QueueInfo, Side};
use foldhash::HashMap;

use super::{NO_GROUP, NO_QUEUE, State};
use crate::engine::SLICE;
use crate::format::codec::{BadRecord, Decoded};
use crate::history::QueueHistory;
use crate::history::trail::Departure;
use crate::id_set::IdSet;
use crate::record::{Eviction, Fate, PurgeScope};

pub(crate) const NO_HISTORY: BadRecord =
    BadRecord::Inconsistent("it names a history that does not exist");

impl State {
    /// A new history starts with what its queue holds, so that the backlog of today is safe too.
    pub(super) fn follow_history_setting(&mut self, queue: &QueueInfo) {
        if queue.settings.history.is_none() {
            return self.end_history(queue.id);
        }
        if self.histories.get(queue.id).is_none() {
            let held = IdSet::union(self.holdings_of(&self.queues[&queue.id]));
            let mut history = QueueHistory {
                complete_since: self.now,
                traced_from: MessageId(self.last.message.0 + 1),
                ..QueueHistory::default()
            };
            held.iter().for_each(|id| _ = history.add(id, &mut self.messages));
            self.histories.by_queue.insert(queue.id, history);
        }
        let history = self.histories.get_mut(queue.id).expect("made above");
        history.max_bytes = queue.settings.max_history_bytes;
        self.histories.touch(queue.id);
    }

    pub(super) fn end_history(&mut self, queue: QueueId) {
        if let Some(history) = self.histories.by_queue.remove(&queue) {
            self.messages.abandon(history.members);
        }
    }

    pub(super) fn trim_history(
        &mut self,
        queue: QueueId,
        through: MessageId,
        why: Eviction,
    ) -> Decoded<()> {
        self.histories.get_mut(queue).ok_or(NO_HISTORY)?.trim(through, why, &mut self.messages);
        Ok(())
    }

    pub(super) fn purge(&mut self, id: BacklogId, scope: &PurgeScope) -> Decoded<()> {
        let (backlog, queue) = self.groups.touch(id)?;
        let history = self.histories.get_mut(queue).filter(|_| id.side != Side::Unmatched);
        let before = history
            .is_some()
            .then(|| (HashMap::from_iter(backlog.histories.iter()), backlog.deaths.clone()));
        let purged = backlog.purge(scope, &self.messages);
        if let Some((history, (deliveries, deaths))) = history.zip(before) {
            for message in purged.iter() {
                let departure = Departure {
                    fate: Fate::Purged,
                    cause: deaths.get(&message).map(|death| death.cause),
                    deliveries: deliveries.get(&message).map_or(0, |it| it.count),
                    at: self.now,
                };
                history.note(id.group, message, departure);
            }
        }
        self.messages.abandon(purged);
        if id.side == Side::Live && !matches!(scope, PurgeScope::Channels(_)) {
            self.messages.disclaim(id.group, None);
        }
        Ok(())
    }

    /// Those of `ids` that the group's queue holds, and the group does not.
    pub(crate) fn replayable(&self, group: GroupId, ids: &Range<MessageId>) -> Decoded<IdSet> {
        let group = self.groups.get(group).ok_or(NO_GROUP)?;
        let mut held = IdSet::union(self.holdings_of(&self.queues[&group.queue.id])).within(ids);
        [Side::Live, Side::Dead]
            .into_iter()
            .for_each(|it| held.subtract(&group.backlog(it).members));
        Ok(held)
    }

    pub(super) fn start_replay(
        &mut self,
        group: GroupId,
        ids: &Range<MessageId>,
        filter: &Filter,
    ) -> Decoded<()> {
        self.messages.claim(group, self.replayable(group, ids)?);
        self.groups.get_mut(group).ok_or(NO_GROUP)?.replay_filter = Some(filter.clone());
        Ok(())
    }

    pub(super) fn erase(&mut self, queue: QueueId, ids: &Range<MessageId>) -> Decoded<()> {
        if ids.end.0 - ids.start.0 > SLICE as u64 {
            return Err(BadRecord::Malformed);
        }
        let groups = &self.queues.get(&queue).ok_or(NO_QUEUE)?.groups;
        let claimants = self.messages.claims().keys().filter(|group| groups.contains(group));
        for group in Vec::from_iter(claimants.copied()) {
            self.messages.disclaim_within(group, ids);
            self.groups.touch(group.side(Side::Live))?;
        }
        if let Some(history) = self.histories.get_mut(queue) {
            (ids.start.0..ids.end.0)
                .for_each(|id| _ = history.remove(MessageId(id), &mut self.messages));
        }
        // Or a corrected message would be taken for a repeat of one that no longer exists.
        self.queue_mut(queue)?.dedup.outdate(ids);
        self.owes_scrub = true;
        Ok(())
    }
}
