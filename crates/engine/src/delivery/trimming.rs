//! Trimming a backlog: TTLs, length limits and the cap on unmatched messages.

use fanq_model::{BacklogId, MessageId, Side, Timestamp};

use super::dispatch::{MessageChoice, Next};
use crate::engine::{Engine, SLICE};
use crate::messages::Messages;
use crate::record::{Cause, Fate, Step};
use crate::state::group::Group;

impl Engine {
    pub(crate) fn trim(&mut self, id: BacklogId) {
        match id.side {
            // Both take the head, and RabbitMQ gives the length as the cause.
            Side::Live if self.group_of(id).is_one_line() => {
                self.drop_head(id);
                self.expire_waiting(id);
            }
            Side::Live => {
                self.expire_waiting(id);
                self.drop_head(id);
            }
            Side::Dead => {}
            Side::Unmatched => self.cap_unmatched(id),
        }
    }

    /// What is left after a slice is armed again by the dispatch.
    fn expire_waiting(&mut self, id: BacklogId) {
        for _ in 0..SLICE {
            let ended = self.next_wait_end(id).filter(|&(end, _)| end <= self.now());
            let Some((_, message)) = ended else { return };
            self.evict(id, message, Cause::Expired);
        }
    }

    /// The waiting message that a TTL ends next. A queue that uses nothing of fanq's own looks only
    /// at its head, as RabbitMQ does. In any other the head may wait for ever while others go by.
    #[inline]
    pub(crate) fn next_wait_end(&self, id: BacklogId) -> Option<(Timestamp, MessageId)> {
        let (group, messages) = (self.group_of(id), &self.state.messages);
        let backlog = group.backlog(id.side);
        let earliest = backlog.next_wait_end(messages)?;
        if !group.is_one_line() {
            return Some(earliest);
        }
        let head = head_of(group, messages)?;
        Some((backlog.placing.wait_ends(&messages.held(head))?, head))
    }

    /// It does not go in slices, or a consumer could get what should have gone. Each message that
    /// it drops makes room for one that this turn has added, so the turn has paid for it.
    pub(crate) fn drop_head(&mut self, id: BacklogId) {
        while let group = self.group_of(id)
            && group.queue.settings.declaration.drops_head()
            && group.is_over_length(0, 0)
        {
            let delayed = group.backlog(Side::Live).delays.ids.first();
            let Some(oldest) =
                head_of(group, &self.state.messages).into_iter().chain(delayed).min()
            else {
                return;
            };
            self.evict(id, oldest, Cause::MaxLength);
        }
    }

    fn cap_unmatched(&mut self, id: BacklogId) {
        for _ in 0..SLICE {
            let group = self.group_of(id);
            let backlog = group.backlog(id.side);
            // An empty message counts for a byte, so that the cap bounds their number too.
            let bytes = backlog.tally.total().bytes.max(backlog.members.len());
            let over = bytes > group.queue.settings.max_unmatched_bytes;
            let Some(oldest) = backlog.members.first().filter(|_| over) else { return };
            self.commit_step(id, oldest, Step::Removed(Fate::Discarded));
        }
        self.arm_for(id, self.now());
    }
}

/// The ready message that goes out next, or the oldest where that depends on who asks.
fn head_of(group: &Group, messages: &Messages) -> Option<MessageId> {
    let backlog = group.backlog(Side::Live);
    if !group.is_one_line() {
        return backlog.oldest_ready();
    }
    match MessageChoice::default().first_in(backlog, messages) {
        Next::Message(head) => Some(head),
        Next::Nothing | Next::Unknown => None,
    }
}
