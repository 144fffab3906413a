//! Taking messages in: the limits, then the filters, judged once.

mod limits;
mod repeats;

use std::borrow::Cow;
use std::mem::take;
use std::time::Duration;

use fanq_message::{Draft, Head};
use fanq_model::{GroupId, MessageId, QueueId, Side, Timestamp};
use smallvec::SmallVec;

use self::limits::rejects_when_full;
use crate::Outcome;
use crate::engine::Engine;
use crate::messages::class::Class;
use crate::record::{Publication, Record, Step};
use crate::refusal::Refusal;

/// What a publisher is told of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    pub id: MessageId,
    pub expires_at: Option<Timestamp>,
    /// The message was not stored, and the rest is of the earlier one with its dedup id.
    pub is_repeat: bool,
    /// `Accepted` for a repeat.
    pub outcome: Outcome,
}

#[inline]
fn delay_of(draft: &Draft, head: &Head<'_>) -> Option<Duration> {
    draft.has_directives.then(|| head.directives().delay).filter(|delay| !delay.is_zero())
}

impl Engine {
    /// Publishes all of `drafts` or none.
    pub fn publish(&mut self, queue: QueueId, drafts: &[Draft]) -> Result<Vec<Published>, Refusal> {
        let found = self.find_queue(queue)?;
        self.check_sizes(found, drafts)?;
        self.check_room(drafts)?;
        self.check_quotas(queue, drafts)?;
        let retention = found.info.settings.retention;
        let if_missed =
            if found.info.settings.keep_unmatched { Outcome::Kept } else { Outcome::Dropped };
        if rejects_when_full(found) {
            self.dispatch();
        }
        self.check_length(queue, drafts)?;
        let publish = |draft: &Draft| {
            let head = draft.payload.head();
            let earlier = self.dedup_key(draft, &head).and_then(|key| self.dedup_entry(queue, key));
            let (id, at) = earlier.map_or((self.next_message(), self.now()), |it| (it.id, it.at));
            let missed = self.unmatched_publishes;
            self.store(&[queue], draft, &head);
            Published {
                id,
                expires_at: retention
                    .map(|kept| at + delay_of(draft, &head).unwrap_or_default() + kept),
                is_repeat: earlier.is_some(),
                outcome: if self.unmatched_publishes == missed {
                    Outcome::Accepted
                } else {
                    if_missed
                },
            }
        };
        let published = drafts.iter().map(publish).collect();
        self.intake.published.add(self.state.now, drafts.len() as u64);
        Ok(published)
    }

    /// Whether a group of the queue would take the message, or the queue would keep it.
    pub(crate) fn would_store(&self, queue: QueueId, head: &Head<'_>) -> bool {
        let (queue, mut groups) = (&self.state.queues[&queue], Vec::new());
        queue.filters.matching(&head.attributes(), &mut groups);
        !groups.is_empty() || queue.info.settings.keep_unmatched
    }

    /// Whether a priority could put a message ahead of one that is about to go out or to expire.
    fn could_overtake_in(&self, groups: &[GroupId]) -> bool {
        groups.iter().map(|group| group.side(Side::Live)).any(|id| {
            let (group, live) = (self.group_of(id), self.group_of(id).backlog(id.side));
            let is_expiring = || self.next_wait_end(id).is_some_and(|(end, _)| end <= self.now());
            live.placing.top_level > 0
                && group.is_one_line()
                && !live.ready.all.is_empty()
                && (live.consumers.has_awake() || is_expiring())
        })
    }

    /// Stores the message once for all the groups of `queues` that take it. Says whether it stayed
    /// in each, since a group at its length limit may turn it out again.
    #[inline]
    pub(crate) fn store(&mut self, queues: &[QueueId], draft: &Draft, head: &Head<'_>) -> bool {
        match self.dedup_key(draft, head) {
            Some(key) => self.store_once(queues, key, draft, head),
            None => self.store_anew(queues, draft, head, delay_of(draft, head)),
        }
    }

    #[inline]
    pub(crate) fn store_anew(
        &mut self,
        queues: &[QueueId],
        draft: &Draft,
        head: &Head<'_>,
        delay: Option<Duration>,
    ) -> bool {
        let (id, attributes) = (self.next_message(), head.attributes());
        let (mut is_kept, mut is_limited, mut has_history) = (false, false, false);
        let mut unmatched = SmallVec::<[(QueueId, bool); 2]>::new();
        let (mut groups, mut class) =
            (take(&mut self.scratch.groups), take(&mut self.scratch.class));
        let judged = queues.iter().map(|queue| {
            let (queue, before) = (&self.state.queues[queue], groups.len());
            queue.filters.matching(&attributes, &mut groups);
            if groups.len() == before {
                unmatched.push((queue.info.id, queue.info.settings.keep_unmatched));
                has_history |= queue.info.settings.history.is_some();
            }
            is_kept |= queue.info.settings.keeps(draft.transient);
            is_limited |= queue.info.settings.declaration.has_length_limit();
            &*queue.info
        });
        Class::encode(&mut class, (draft, head), delay, judged);
        // Consumers that have room take what came earlier, before this counts it or overtakes it.
        if (is_limited && self.is_any_over_length(&groups, 1, draft.payload.body().len() as u64))
            || (draft.priority > 0 && self.could_overtake_in(&groups))
        {
            self.dispatch();
        }
        if is_kept {
            self.await_records();
        }
        if !groups.is_empty() || has_history || unmatched.iter().any(|&(_, kept)| kept) {
            self.commit(&Record::Published(Publication {
                id,
                class: &class,
                size: draft.size,
                body_len: draft.payload.body().len() as u32,
                groups: Cow::Borrowed(&groups),
                payload: draft.payload.as_bytes(),
            }));
        }
        for (queue, kept) in unmatched {
            self.changes.note(queue);
            self.unmatched_publishes += 1;
            self.commit(&if kept {
                Record::Kept { queue, id }
            } else {
                Record::Dropped { queue, id }
            });
        }
        let mut stayed = true;
        for backlog in groups.iter().map(|group| group.side(Side::Live)) {
            self.select_arrival(backlog, id, &attributes);
            if is_limited && self.reject_if_over_length(backlog, id) {
                self.use_of(self.group_of(backlog).queue.id).rejections += 1;
                stayed = false;
            } else if let Some(delay) = delay.filter(|delay| !delay.is_zero()) {
                self.commit_step(backlog, id, Step::Delayed { until: self.now() + delay });
            }
        }
        // A consumer that makes room later in this turn must not save a message that had to go.
        if is_limited && self.is_any_over_length(&groups, 0, 0) {
            self.dispatch();
        }
        groups.clear();
        class.clear();
        (self.scratch.groups, self.scratch.class) = (groups, class);
        stayed
    }
}
