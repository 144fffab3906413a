//! What refuses a publish: sizes, length limits and quotas.

use fanq_message::Draft;
use fanq_model::{BacklogId, GroupId, Limit, MessageId, Overflow, QueueId, Side};
use foldhash::HashMap;

use crate::engine::Engine;
use crate::record::{Cause, Fate, Step};
use crate::refusal::{Refusal, check_quota};
use crate::state::queue::Queue;

/// What the messages of one call, so far, would add to a group.
#[derive(Default)]
struct Growth<'a> {
    bytes: u64,
    channel_bytes: HashMap<&'a str, u64>,
    new_channels: usize,
}

#[inline]
pub(super) fn rejects_when_full(queue: &Queue) -> bool {
    let declaration = &queue.info.settings.declaration;
    !declaration.drops_head() && declaration.has_length_limit()
}

impl Engine {
    pub(crate) fn check_sizes(&self, queue: &Queue, drafts: &[Draft]) -> Result<(), Refusal> {
        let oci = self.limits.oci_sizes(&queue.info.settings);
        let (limit, of) = match oci {
            Some((limit, _)) if limit <= self.limits.max_message_bytes => (limit, Limit::Oci),
            _ => (self.limits.max_message_bytes, Limit::MessageBytes),
        };
        if let Some(index) = drafts.iter().position(|draft| draft.size > limit) {
            let size = drafts[index].size;
            return Err(Refusal::MessageTooLarge { index, size, limit, of });
        }
        let size = drafts.iter().map(|draft| u64::from(draft.size)).sum();
        match oci {
            Some((_, limit)) if size > limit.into() => {
                Err(Refusal::PublishTooLarge { size, limit })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn check_room<'a>(
        &self,
        drafts: impl IntoIterator<Item = &'a Draft>,
    ) -> Result<(), Refusal> {
        let bytes: usize = drafts.into_iter().map(|draft| draft.payload.as_bytes().len()).sum();
        let fits = bytes == 0 || (self.log.len() + bytes) as u64 <= self.room;
        if fits { Ok(()) } else { Err(Refusal::DiskFull) }
    }

    /// The quotas on bytes and channels, which dead letters count toward.
    #[inline]
    pub(crate) fn check_quotas(&self, queue: QueueId, drafts: &[Draft]) -> Result<(), Refusal> {
        let (max_bytes, max_channels) =
            (self.limits.max_queue_bytes, self.limits.max_channels_per_queue);
        if max_bytes.is_none() && max_channels.is_none() {
            return Ok(());
        }
        let queue = self.find_queue(queue)?;
        let percent = queue.info.settings.channel_percent;
        let mut growths: HashMap<GroupId, Growth<'_>> = HashMap::default();
        let mut groups = Vec::new();
        for (draft, head) in self.unseen(queue.info.id, drafts) {
            queue.filters.matching(&head.attributes(), &mut groups);
            for id in groups.drain(..) {
                let [live, dead, _] = &self.group_of(id.side(Side::Live)).backlogs;
                let (live, dead) = (&live.tally, &dead.tally);
                let growth = growths.entry(id).or_default();
                let opens_channel = !head.channel.is_empty()
                    && live.of(head.channel, &self.state.messages) == Default::default()
                    && !growth.channel_bytes.contains_key(head.channel);
                if opens_channel {
                    let used = live.channel_count() + growth.new_channels;
                    check_quota(used, max_channels, Limit::ChannelsPerQueue)?;
                    growth.new_channels += 1;
                }
                let channel_growth = growth.channel_bytes.entry(head.channel).or_default();
                *channel_growth += u64::from(draft.size);
                growth.bytes += u64::from(draft.size);
                let Some(limit) = max_bytes else { continue };
                let in_channel = live.of(head.channel, &self.state.messages).bytes
                    + dead.of(head.channel, &self.state.messages).bytes;
                let share = limit.saturating_mul(percent.into()) / 100;
                if percent < 100 && in_channel + *channel_growth > share {
                    return Err(Refusal::ChannelFull { channel: head.channel.into(), percent });
                }
                if live.total().bytes + dead.total().bytes + growth.bytes > limit {
                    return Err(Refusal::Quota { of: Limit::QueueBytes, limit });
                }
            }
        }
        Ok(())
    }

    pub(crate) fn check_length(&self, queue: QueueId, drafts: &[Draft]) -> Result<(), Refusal> {
        if !rejects_when_full(&self.state.queues[&queue]) {
            return Ok(());
        }
        let mut growths: HashMap<GroupId, (u64, u64)> = HashMap::default();
        let mut groups = Vec::new();
        for (draft, head) in self.unseen(queue, drafts) {
            self.state.queues[&queue].filters.matching(&head.attributes(), &mut groups);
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

    pub(crate) fn is_any_over_length(&self, groups: &[GroupId], more: u64, bytes: u64) -> bool {
        groups.iter().any(|group| self.group_of(group.side(Side::Live)).is_over_length(more, bytes))
    }

    /// The message was stored first so that the ledger shows it, also when nobody hears the nack.
    pub(super) fn reject_if_over_length(&mut self, backlog: BacklogId, id: MessageId) -> bool {
        let group = self.group_of(backlog);
        match group.queue.settings.declaration.overflow.filter(|_| group.is_over_length(0, 0)) {
            None | Some(Overflow::DropHead) => return false,
            Some(Overflow::RejectPublish) => {
                self.commit_step(backlog, id, Step::Removed(Fate::Overflowed))
            }
            Some(Overflow::RejectPublishDlx) => self.evict(backlog, id, Cause::MaxLength),
        }
        true
    }
}
