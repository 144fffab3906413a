//! Taking messages in: the limits, then the filters, judged once.

use std::borrow::Cow;
use std::mem::take;
use std::time::Duration;

use fanq_message::{Draft, Head};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::admin::check_quota;
use crate::class::Class;
use crate::declaration::Overflow;
use crate::engine::Engine;
use crate::ids::{BacklogId, GroupId, MessageId, QueueId, Side, Timestamp};
use crate::record::{Cause, Fate, Publication, Record, Step};
use crate::refusal::Refusal;
use crate::sessions::Delivered;
use crate::state::Queue;

/// What a publisher is told of one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    pub id: MessageId,
    pub expires_at: Option<Timestamp>,
    /// The message was not stored, and the rest is of the earlier one with its dedup id.
    pub is_repeat: bool,
}

/// Buffers that each publish and delivery reuses.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
    pub(crate) queues: Vec<QueueId>,
    pub(crate) leased: Vec<Delivered>,
    groups: Vec<GroupId>,
    class: Vec<u8>,
}

/// What the messages of one call, so far, would add to a group.
#[derive(Default)]
struct Growth<'a> {
    bytes: u64,
    channel_bytes: HashMap<&'a str, u64>,
    new_channels: usize,
}

#[inline]
fn rejects_when_full(queue: &Queue) -> bool {
    let declaration = &queue.info.settings.declaration;
    declaration.overflow.is_some_and(|overflow| overflow != Overflow::DropHead)
        && declaration.has_length_limit()
}

impl Engine {
    /// Publishes all of `drafts` or none.
    pub fn publish(&mut self, queue: QueueId, drafts: &[Draft]) -> Result<Vec<Published>, Refusal> {
        let found = self.find_queue(queue)?;
        self.check_sizes(found, drafts)?;
        let bytes: usize = drafts.iter().map(|draft| draft.payload.as_bytes().len()).sum();
        if (self.log.len() + bytes) as u64 > self.room {
            return Err(Refusal::DiskFull);
        }
        self.check_room(queue, drafts)?;
        let retention = found.info.settings.retention;
        if rejects_when_full(found) {
            self.dispatch();
            self.check_length(queue, drafts)?;
        }
        let publish = |draft: &Draft| {
            let head = draft.payload.head();
            let earlier = self.dedup_key(draft, &head).and_then(|key| self.sighting(queue, key));
            let (id, at) = earlier.map_or((self.next_message(), self.now()), |it| (it.id, it.at));
            self.store(&[queue], draft, &head);
            Published {
                id,
                expires_at: retention.map(|kept| at + kept),
                is_repeat: earlier.is_some(),
            }
        };
        Ok(drafts.iter().map(publish).collect())
    }

    /// Stores the message once for all the groups of `queues` that take it. Says whether it stayed
    /// in each, since a group at its length limit may turn it out again.
    #[inline]
    pub(crate) fn store(&mut self, queues: &[QueueId], draft: &Draft, head: &Head<'_>) -> bool {
        match self.dedup_key(draft, head) {
            Some(key) => self.store_once(queues, key, draft, head),
            None => self.store_anew(queues, draft, head),
        }
    }

    #[inline]
    pub(crate) fn store_anew(
        &mut self,
        queues: &[QueueId],
        draft: &Draft,
        head: &Head<'_>,
    ) -> bool {
        let (id, attributes) = (self.next_message(), head.attributes());
        let (mut durable, mut may_reject) = (false, false);
        let mut unmatched = SmallVec::<[(QueueId, bool); 2]>::new();
        let (mut groups, mut class) =
            (take(&mut self.scratch.groups), take(&mut self.scratch.class));
        let judged = queues.iter().map(|queue| {
            let (queue, before) = (&self.state.queues[queue], groups.len());
            queue.filters.matching(&attributes, &mut groups);
            if groups.len() == before {
                unmatched.push((queue.info.id, queue.info.settings.keep_unmatched));
            }
            durable |= queue.info.settings.declaration.survives_restart();
            may_reject |= rejects_when_full(queue);
            &*queue.info
        });
        Class::encode(&mut class, (draft, head), judged);
        if durable && !draft.transient {
            self.await_records();
        }
        if may_reject {
            // Consumers may have made room since the last dispatch.
            self.dispatch();
        }
        if !groups.is_empty() || unmatched.iter().any(|&(_, kept)| kept) {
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
            self.commit(&if kept {
                Record::Kept { queue, id }
            } else {
                Record::Dropped { queue, id }
            });
        }
        let delay = if draft.has_directives { head.directives().delay } else { Duration::ZERO };
        let mut stayed = true;
        for backlog in groups.drain(..).map(|group| group.side(Side::Live)) {
            self.select_arrival(backlog, id, attributes);
            if may_reject && self.reject_if_over_length(backlog, id) {
                self.use_of(self.group_of(backlog).queue.id).rejections += 1;
                stayed = false;
            } else if !delay.is_zero() {
                self.commit_step(backlog, id, Step::Delayed { until: self.now() + delay });
            }
        }
        class.clear();
        (self.scratch.groups, self.scratch.class) = (groups, class);
        stayed
    }

    /// The message was stored first so that the ledger shows it, also when nobody hears the nack.
    fn reject_if_over_length(&mut self, backlog: BacklogId, id: MessageId) -> bool {
        let group = self.group_of(backlog);
        match group.queue.settings.declaration.overflow.filter(|_| group.is_over_length(0, 0)) {
            None | Some(Overflow::DropHead) => return false,
            Some(Overflow::RejectPublish) => {
                self.commit_step(backlog, id, Step::Removed(Fate::Discarded))
            }
            Some(Overflow::RejectPublishDlx) => self.discard(backlog, id, Cause::MaxLength),
        }
        true
    }

    fn check_length(&self, queue: QueueId, drafts: &[Draft]) -> Result<(), Refusal> {
        let mut growths: HashMap<GroupId, (u64, u64)> = HashMap::default();
        let mut groups = Vec::new();
        for draft in drafts {
            self.state.queues[&queue]
                .filters
                .matching(&draft.payload.head().attributes(), &mut groups);
            for group in groups.drain(..) {
                let (messages, bytes) = growths.entry(group).or_default();
                *messages += 1;
                *bytes += draft.payload.body().len() as u64;
                if self.group_of(group.side(Side::Live)).is_over_length(*messages, *bytes) {
                    return Err(Refusal::QueueFull);
                }
            }
        }
        Ok(())
    }

    fn check_sizes(&self, queue: &Queue, drafts: &[Draft]) -> Result<(), Refusal> {
        let oci = self.limits.oci_sizes(&queue.info.settings);
        let (limit, setting) = match oci {
            Some((limit, _)) if limit <= self.limits.max_message_bytes => (limit, "--oci-limits"),
            _ => (self.limits.max_message_bytes, "--max-message-bytes"),
        };
        if let Some(index) = drafts.iter().position(|draft| draft.size > limit) {
            let size = drafts[index].size;
            return Err(Refusal::MessageTooLarge { index, size, limit, setting });
        }
        let size = drafts.iter().map(|draft| u64::from(draft.size)).sum();
        match oci {
            Some((_, limit)) if size > limit.into() => {
                Err(Refusal::PublishTooLarge { size, limit })
            }
            _ => Ok(()),
        }
    }

    /// The quotas on bytes and channels, which dead letters count toward.
    #[inline]
    pub(crate) fn check_room(&self, queue: QueueId, drafts: &[Draft]) -> Result<(), Refusal> {
        let (max_bytes, max_channels) =
            (self.limits.max_queue_bytes, self.limits.max_channels_per_queue);
        if max_bytes.is_none() && max_channels.is_none() {
            return Ok(());
        }
        let queue = self.find_queue(queue)?;
        let percent = queue.info.settings.channel_percent;
        let mut growths: HashMap<GroupId, Growth<'_>> = HashMap::default();
        let mut groups = Vec::new();
        for draft in drafts {
            let head = draft.payload.head();
            queue.filters.matching(&head.attributes(), &mut groups);
            for id in groups.drain(..) {
                let [live, dead, _] = &self.group_of(id.side(Side::Live)).backlogs;
                let (live, dead) = (&live.tally, &dead.tally);
                let growth = growths.entry(id).or_default();
                let opens_channel = !head.channel.is_empty()
                    && live.of(head.channel) == Default::default()
                    && !growth.channel_bytes.contains_key(head.channel);
                if opens_channel {
                    let used = live.channel_count() + growth.new_channels;
                    let setting = "--max-channels-per-queue";
                    check_quota(used, max_channels, "channels in a queue", setting)?;
                    growth.new_channels += 1;
                }
                let channel_growth = growth.channel_bytes.entry(head.channel).or_default();
                *channel_growth += u64::from(draft.size);
                growth.bytes += u64::from(draft.size);
                let Some(limit) = max_bytes else { continue };
                let in_channel = live.of(head.channel).bytes + dead.of(head.channel).bytes;
                let share = limit.saturating_mul(percent.into()) / 100;
                if percent < 100 && in_channel + *channel_growth > share {
                    return Err(Refusal::ChannelFull { channel: head.channel.into(), percent });
                }
                if live.total().bytes + dead.total().bytes + growth.bytes > limit {
                    let (what, setting) = ("bytes in a queue", "--max-queue-bytes");
                    return Err(Refusal::Quota { what, limit, setting });
                }
            }
        }
        Ok(())
    }
}
