//! A queue's history: every recent message, whatever has become of it in the groups.
//!
//! Invariant: it has a hold of its own on each member, and so stores no second copy.

pub(crate) mod trail;

use fanq_model::{GroupId, MessageId, QueueId, Timestamp};
use foldhash::HashMap;

use self::trail::{Departure, Trail};
use crate::id_set::IdSet;
use crate::messages::Messages;
use crate::messages::chunk::Stored;
use crate::record::Eviction;

/// What a message counts for beyond its stored bytes, so that the cap bounds their number too.
const OVERHEAD_BYTES: u64 = 64;

#[inline]
pub(crate) fn weight(stored: Stored) -> u64 {
    u64::from(stored.location.len) + OVERHEAD_BYTES
}

#[derive(Clone, Debug, Default)]
pub(crate) struct QueueHistory {
    pub(crate) members: IdSet,
    pub(crate) bytes: u64,
    /// Of all that was published from then on, only what was erased is missing.
    pub(crate) complete_since: Timestamp,
    /// Earlier members were already stored when it began, and may have left a group before that.
    pub(crate) traced_from: MessageId,
    pub(crate) trimmed_through: MessageId,
    /// By [`Eviction`].
    pub(crate) evicted: [u64; 3],
    pub(crate) trails: HashMap<GroupId, Trail>,
    /// The rest is not stored. A copy of the queue's setting, to spare each message a lookup.
    pub(crate) max_bytes: u64,
    /// Whether it is listed for the next trim.
    pub(crate) touched: bool,
    /// When its timer is set for.
    pub(crate) armed: Option<Timestamp>,
}

impl QueueHistory {
    /// Says whether the message is stored.
    #[inline]
    pub(crate) fn add(&mut self, id: MessageId, messages: &mut Messages) -> bool {
        if !self.members.insert(id) {
            return true;
        }
        match messages.hold(id) {
            Some(message) => self.bytes += weight(message.stored),
            None => return !self.members.remove(id),
        }
        true
    }

    /// Returns when the message was published, if it was a member.
    #[inline]
    pub(crate) fn remove(&mut self, id: MessageId, messages: &mut Messages) -> Option<Timestamp> {
        let stored = self.members.remove(id).then(|| messages.held(id).stored)?;
        self.bytes -= weight(stored);
        messages.release(id);
        Some(stored.published)
    }

    pub(crate) fn trim(&mut self, through: MessageId, why: Eviction, messages: &mut Messages) {
        while let Some(id) = self.members.first().filter(|&id| id <= through) {
            let published = self.remove(id, messages).expect("the first member");
            self.complete_since = self.complete_since.max(Timestamp(published.0.saturating_add(1)));
            self.evicted[why as usize] += 1;
        }
        self.trimmed_through = self.trimmed_through.max(through);
        self.trails.retain(|_, trail| trail.forget_through(through));
    }

    #[inline]
    pub(crate) fn note(&mut self, group: GroupId, id: MessageId, departure: Departure) {
        // No later trim would take away what is noted of a message that has gone.
        if id > self.trimmed_through {
            self.trails.entry(group).or_default().note(id, departure);
        }
    }
}

/// Those of a cell's queues that have one.
#[derive(Debug, Default)]
pub(crate) struct QueueHistories {
    pub(crate) by_queue: HashMap<QueueId, QueueHistory>,
    /// Those that may need a trim, or a timer.
    pub(crate) touched: Vec<QueueId>,
}

impl QueueHistories {
    #[inline]
    pub(crate) fn get(&self, queue: QueueId) -> Option<&QueueHistory> {
        self.by_queue.get(&queue)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, queue: QueueId) -> Option<&mut QueueHistory> {
        if self.by_queue.is_empty() { None } else { self.by_queue.get_mut(&queue) }
    }

    pub(crate) fn touch(&mut self, queue: QueueId) {
        if self.get_mut(queue).is_some_and(|it| !std::mem::replace(&mut it.touched, true)) {
            self.touched.push(queue);
        }
    }

    /// For a message that has just reached the queue.
    #[inline]
    pub(crate) fn admit(&mut self, queue: QueueId, id: MessageId, messages: &mut Messages) {
        let Some(history) = self.get_mut(queue) else { return };
        history.add(id, messages);
        if !history.touched && (history.armed.is_none() || history.bytes > history.max_bytes) {
            self.touch(queue);
        }
    }
}
