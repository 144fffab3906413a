//! Erasing messages, and searching the disk for those whose bytes a scrub has vouched to be gone.

use std::collections::BTreeSet;

use fanq_engine::Engine;
use fanq_model::MessageId;
use tokio::sync::watch;

use super::message::{Message, Rule};
use super::world::{Shared, World};
use crate::jobs::scrub::ScrubStatus;

/// Messages are named by their numbers here, since a copy has the same bytes under another id.
#[derive(Default)]
pub(super) struct Erasures {
    /// All that were ever stored, also in batches that a crash has torn.
    pub(super) written: BTreeSet<u64>,
    /// The requests for a scrub, each with what nobody held when it was made.
    pub(super) waiting: Vec<(u64, watch::Receiver<ScrubStatus>, BTreeSet<u64>)>,
    scrubbed: BTreeSet<u64>,
}

impl Shared {
    fn unheld(&self, engine: &Engine) -> BTreeSet<u64> {
        let mut unheld = self.erasures.written.clone();
        for queue in &self.model.queues {
            let is_busy = |id| !engine.backfill_progress(id).is_ok_and(|(_, left)| left == 0);
            let busy = queue.groups.iter().filter(|(id, _)| is_busy(**id));
            let claimed = busy.flat_map(|(_, group)| group.claimed.values().copied());
            for message in queue.holdings().into_values().chain(claimed) {
                unheld.remove(&message.number);
            }
        }
        self.model.orphans.iter().for_each(|(_, id)| _ = unheld.remove(&self.stored[id].0.number));
        unheld
    }
}

impl World {
    pub(super) fn erase(&mut self, queue: usize, rule: Rule) {
        let share = self.dice.u64(..3);
        self.ask(move |engine, scheduler, shared| {
            let is_chosen = |it: &Message| rule.takes(it) && it.number % 3 == share;
            let queue = &mut shared.model.queues[queue];
            let mut ids = engine.select_erasable(queue.id).unwrap().after(MessageId(0), usize::MAX);
            ids.retain(|id| is_chosen(&shared.stored[id].0));
            if !ids.is_empty() {
                assert_eq!(engine.erase(queue.id, &ids), Ok(ids.len()));
            }
            queue.erase(&ids, is_chosen);
            shared
                .model
                .orphans
                .retain(|(of, id)| *of != queue.id || !is_chosen(&shared.stored[id].0));
            shared.counts.erased += ids.len() as u64;

            let (unheld, (request, status)) = (shared.unheld(engine), scheduler.scrubber.request());
            if !ids.is_empty() {
                shared.model.unscrubbed.extend(&unheld);
            }
            shared.erasures.waiting.push((request, status, unheld));
        });
    }

    /// A scrub that a crash has cut short has nobody to report to, and must be finished all the same.
    pub(super) fn follow_scrubs(&mut self) {
        let mut shared = self.shared.lock();
        let Shared { erasures, model, counts, .. } = &mut *shared;
        let done = erasures.waiting.extract_if(.., |(request, it, _)| it.borrow().done >= *request);
        let mut gone = BTreeSet::from_iter(done.flat_map(|(.., unheld)| unheld));
        if !self.machine.engine().owes_scrub() {
            gone.append(&mut model.unscrubbed);
        }
        if !gone.is_empty() {
            counts.scrubs += 1;
            erasures.scrubbed.append(&mut gone);
            drop(shared);
            self.search_disk();
        }
    }

    pub(super) fn search_disk(&self) {
        let scrubbed = &self.shared.lock().erasures.scrubbed;
        for (bytes, path) in self.machine.files() {
            let found = Message::numbers_in(&bytes).find(|number| scrubbed.contains(number));
            assert_eq!(found, None, "{path:?} has the bytes of a message that was scrubbed");
        }
    }
}
