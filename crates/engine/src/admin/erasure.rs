//! Erasing messages from every part of a queue, and the engine's share in scrubbing their bytes out
//! of the journal.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_model::{BacklogId, MessageId, QueueId, QueueInfo, Side};

use crate::engine::{Engine, SLICE};
use crate::id_set::IdSet;
use crate::insight::browse::Selection;
use crate::record::{Fate, Record, Step};
use crate::refusal::Refusal;
use crate::state::queue::Queue;

impl Engine {
    /// Every message that the queue keeps stored, also only for a backfill or a dead-letter exchange.
    pub fn select_erasable(&self, queue: QueueId) -> Result<Selection, Refusal> {
        Ok(self.kept_by(self.shared_queue(queue)?))
    }

    /// The same for each other queue that keeps any. A deleted one may, for its dead-letter exchange.
    pub fn select_elsewhere(&self, queue: QueueId) -> Vec<(Arc<QueueInfo>, Selection)> {
        let others = self.state.queues.values().map(|it| (Arc::clone(&it.info), self.kept_by(it)));
        let deleted = self.state.orphans.values().filter(|it| self.queue(it.queue.id).is_err());
        let deleted = deleted.map(|it| {
            (Arc::clone(&it.queue), Selection::of([it.deaths.keys().copied().collect()]))
        });
        others
            .chain(deleted)
            .filter(|(other, kept)| other.id != queue && !kept.is_empty())
            .collect()
    }

    fn kept_by(&self, queue: &Queue) -> Selection {
        let claims = self.state.messages.claims().iter();
        let claims =
            claims.filter(|(group, _)| queue.groups.contains(group)).map(|(_, it)| it.clone());
        let orphans = self.state.orphans.values().filter(|it| it.queue.id == queue.info.id);
        let orphans = orphans.map(|it| IdSet::from_iter(it.deaths.keys().copied()));
        Selection::of(self.state.holdings_of(queue).chain(claims).chain(orphans))
    }

    /// Erases the first of `ids`, which are in order, and says how many that was: the more groups the
    /// queue has, the fewer. Their bytes stay until a scrub.
    pub fn erase(&mut self, queue: QueueId, ids: &[MessageId]) -> Result<usize, Refusal> {
        let sides = self
            .shared_queue(queue)?
            .groups
            .iter()
            .flat_map(|it| Side::ALL.map(|side| it.side(side)));
        let holds_any = |id: &BacklogId| !self.group_of(*id).backlog(id.side).members.is_empty();
        let backlogs = Vec::from_iter(sides.filter(holds_any));
        let ids = &ids[..ids.len().min((2 * SLICE / backlogs.len().max(2)).max(1))];
        for backlog in backlogs {
            for &id in ids {
                if self.is_member(backlog, id) {
                    self.commit_step(backlog, id, Step::Removed(Fate::Erased));
                }
            }
        }
        let orphans = self.state.orphans.iter().filter(|(_, it)| it.queue.id == queue);
        for group in Vec::from_iter(orphans.map(|(&group, _)| group)) {
            for &id in ids {
                if self.state.is_orphan(group, id) {
                    self.commit(&Record::OrphanSettled { group, id });
                }
            }
        }
        for run in ids.chunk_by(|one, next| one.0 + 1 == next.0) {
            let ids = run[0]..MessageId(run[0].0 + run.len() as u64);
            self.commit(&Record::Erased { queue, ids });
        }
        self.changes.note(queue);
        self.erasures += 1;
        Ok(ids.len())
    }

    /// Whether a scrub has yet to follow an erasure, or was cut short.
    pub fn owes_scrub(&self) -> bool {
        self.state.owes_scrub
    }

    /// Returns what to pass to `end_scrub`. It may be called again, and always makes a record.
    pub fn start_scrub(&mut self) -> u64 {
        self.commit(&Record::ScrubStarted);
        self.erasures
    }

    /// The segments that a scrub may spare, since all their payloads are needed. `None` until the
    /// messages that nobody holds have been let go of.
    pub fn segments_without_remains(&self) -> Option<BTreeSet<u32>> {
        let messages = &self.state.messages;
        (!messages.has_abandoned()).then(|| messages.segments_without_remains().collect())
    }

    pub fn end_scrub(&mut self, started: u64) {
        if started == self.erasures {
            self.commit(&Record::ScrubEnded);
        }
    }
}
