//! Removing a queue that has been unused for its `x-expires`.

use fanq_model::QueueId;

use crate::engine::Engine;
use crate::state::queue::QueueUse;
use crate::timers::Timer;

impl Engine {
    pub(crate) fn use_of(&mut self, queue: QueueId) -> &mut QueueUse {
        &mut self.state.queues.get_mut(&queue).expect("a queue that was just looked up").usage
    }

    /// Restarts the queue's `x-expires`.
    pub(crate) fn note_use(&mut self, queue: QueueId) {
        self.use_of(queue).last_used = self.now();
        self.arm_expiry(queue);
    }

    /// After a change of `x-expires`, which counts from then.
    pub(super) fn restart_expiry(&mut self, id: QueueId) {
        if let Some(due) = self.use_of(id).armed.take() {
            self.timers.remove(&(due, Timer::Queue(id)));
        }
        self.note_use(id);
    }

    fn arm_expiry(&mut self, id: QueueId) {
        let Some(queue) = self.state.queues.get_mut(&id) else { return };
        if let (Some(span), None) = (queue.info.settings.declaration.expires, queue.usage.armed) {
            let due = queue.usage.last_used + span;
            queue.usage.armed = Some(due);
            self.timers.insert((due, Timer::Queue(id)));
        }
    }

    pub(crate) fn expire_if_unused(&mut self, id: QueueId) {
        self.use_of(id).armed = None;
        let queue = &self.state.queues[&id];
        let polled = |group| self.state.groups.get(group).is_some_and(|group| group.is_polled());
        let span = queue.info.settings.declaration.expires.unwrap_or_default();
        let is_in_use = |group| polled(group) || self.has_dead_letters_to_send(group);
        if queue.usage.subscribers > 0 || queue.groups.iter().copied().any(is_in_use) {
            self.note_use(id);
        } else if self.now() < queue.usage.last_used + span {
            self.arm_expiry(id);
        } else {
            self.remove_queue(id);
        }
    }

    /// Before a queue is deleted.
    pub(super) fn forget_use(&mut self, id: QueueId) {
        let usage = std::mem::take(self.use_of(id));
        if let Some(due) = usage.armed {
            self.timers.remove(&(due, Timer::Queue(id)));
        }
        if let Some(due) = usage.sweep_due {
            self.timers.remove(&(due, Timer::DedupEntries(id)));
        }
        if let Some(owner) = usage.owner.and_then(|owner| self.sessions.clients.get_mut(&owner)) {
            owner.exclusive_queues.remove(&id);
        }
    }
}
