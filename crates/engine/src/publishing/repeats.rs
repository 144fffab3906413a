//! De-duplication: within a queue's window, a dedup id is stored once.

use fanq_message::{Draft, Head};
use fanq_model::QueueId;
use foldhash::HashSet;

use crate::engine::{Engine, SLICE};
use crate::record::Record;
use crate::state::dedup::{DedupEntry, DedupKey};
use crate::timers::Timer;

impl Engine {
    #[inline]
    pub(super) fn dedup_key(&self, draft: &Draft, head: &Head<'_>) -> Option<DedupKey> {
        let id = draft.has_directives.then(|| head.directives().dedup_id)??;
        Some(DedupKey::of(&self.identity().secret, &id))
    }

    pub(crate) fn dedup_entry(&self, queue: QueueId, key: DedupKey) -> Option<DedupEntry> {
        let queue = &self.state.queues[&queue];
        let is_recent = |at| self.now() < at + queue.info.settings.dedup_window;
        let keys = [key, key.until_restart(self.first_since_start)];
        keys.into_iter().find_map(|key| queue.dedup.find(key, is_recent))
    }

    /// Those of `drafts` that are no repeats, not even of each other. A repeat takes no room.
    pub(super) fn unseen<'a>(
        &self,
        queue: QueueId,
        drafts: &'a [Draft],
    ) -> impl Iterator<Item = (&'a Draft, Head<'a>)> {
        let mut earlier = HashSet::default();
        let mut is_new = move |key| {
            let forgets = self.state.queues[&queue].info.settings.dedup_window.is_zero();
            self.dedup_entry(queue, key).is_none() && (forgets || earlier.insert(key))
        };
        let heads = drafts.iter().map(|draft| (draft, draft.payload.head()));
        heads.filter(move |(draft, head)| self.dedup_key(draft, head).is_none_or(&mut is_new))
    }

    /// Stores the message in those of `queues` that have not seen its key. A queue that drops or
    /// refuses it does not remember it, so that sending it again can succeed.
    pub(super) fn store_once(
        &mut self,
        queues: &[QueueId],
        key: DedupKey,
        draft: &Draft,
        head: &Head<'_>,
    ) -> bool {
        let (new, seen): (Vec<_>, Vec<_>) =
            queues.iter().partition(|&&queue| self.dedup_entry(queue, key).is_none());
        seen.into_iter().for_each(|queue| self.commit(&Record::Repeated(queue)));
        let dedup_entry = DedupEntry { key, id: self.next_message(), at: self.now() };
        let losses = |engine: &Self, queue| engine.state.queues[queue].losses();
        let before: Vec<_> = new.iter().map(|queue| losses(self, queue)).collect();
        let stayed = self.store_anew(&new, draft, head, super::delay_of(draft, head));
        for (queue, before) in new.iter().zip(before) {
            let settings = &self.state.queues[queue].info.settings;
            if !settings.dedup_window.is_zero() && losses(self, queue) == before {
                // Where a restart drops the message, sending it again must then succeed.
                let is_kept = settings.keeps(draft.transient);
                let key = if is_kept { key } else { key.until_restart(self.first_since_start) };
                self.commit(&Record::Sighted(*queue, DedupEntry { key, ..dedup_entry }));
                if self.use_of(*queue).sweep_due.is_none() {
                    self.sweep_dedup_entries(*queue);
                }
            }
        }
        stayed
    }

    /// Forgets what has left the queue's window, and sets the timer for the rest.
    pub(crate) fn sweep_dedup_entries(&mut self, id: QueueId) {
        let now = self.now();
        let Ok(queue) = self.state.queue_mut(id) else { return };
        let due = queue.dedup.sweep(now, queue.info.settings.dedup_window, SLICE);
        if let Some(earlier) = std::mem::replace(&mut queue.usage.sweep_due, due) {
            self.timers.remove(&(earlier, Timer::DedupEntries(id)));
        }
        self.timers.extend(due.map(|due| (due, Timer::DedupEntries(id))));
    }
}
