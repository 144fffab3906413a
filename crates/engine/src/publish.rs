//! Taking messages in: the limits, then the filters, judged once.

use std::borrow::Cow;

use fanq_message::Draft;
use foldhash::HashMap;

use crate::admin::check_quota;
use crate::class::Class;
use crate::engine::Engine;
use crate::ids::{GroupId, MessageId, QueueId, Side, Timestamp};
use crate::record::{Publication, Record};
use crate::refusal::Refusal;
use crate::state::Queue;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Published {
    /// The others follow it without gaps.
    pub first: MessageId,
    pub expires_at: Option<Timestamp>,
}

/// Buffers that each publish reuses.
#[derive(Debug, Default)]
pub(crate) struct Scratch {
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

impl Engine {
    /// Publishes all of `drafts` or none.
    pub fn publish(&mut self, queue: QueueId, drafts: &[Draft]) -> Result<Published, Refusal> {
        let found = self.find_queue(queue)?;
        self.check_sizes(found, drafts)?;
        let bytes: usize = drafts.iter().map(|draft| draft.payload.as_bytes().len()).sum();
        if (self.log.len() + bytes) as u64 > self.room {
            return Err(Refusal::DiskFull);
        }
        self.check_room(found, drafts)?;
        let expires_at = found.info.settings.retention.map(|kept| self.now() + kept);
        let first = self.next_message();
        for draft in drafts {
            self.store(queue, draft);
        }
        Ok(Published { first, expires_at })
    }

    fn next_message(&self) -> MessageId {
        MessageId(self.state.last.message.0 + 1)
    }

    fn store(&mut self, queue: QueueId, draft: &Draft) {
        let id = self.next_message();
        let head = draft.payload.head();
        let Scratch { mut groups, mut class } = std::mem::take(&mut self.scratch);
        self.state.queues[&queue].filters.matching(&head.attributes(), &mut groups);
        if groups.is_empty() {
            self.commit(&Record::Dropped { queue, id });
        } else {
            Class::encode(&mut class, head.channel);
            self.commit(&Record::Published(Publication {
                id,
                class: &class,
                size: draft.size,
                body_len: draft.payload.body().len() as u32,
                groups: Cow::Borrowed(&groups),
                payload: draft.payload.as_bytes(),
            }));
        }
        groups.clear();
        class.clear();
        self.scratch = Scratch { groups, class };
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
    fn check_room(&self, queue: &Queue, drafts: &[Draft]) -> Result<(), Refusal> {
        let (max_bytes, max_channels) =
            (self.limits.max_queue_bytes, self.limits.max_channels_per_queue);
        if max_bytes.is_none() && max_channels.is_none() {
            return Ok(());
        }
        let percent = queue.info.settings.channel_percent;
        let mut growths: HashMap<GroupId, Growth<'_>> = HashMap::default();
        let mut groups = Vec::new();
        for draft in drafts {
            let head = draft.payload.head();
            queue.filters.matching(&head.attributes(), &mut groups);
            for id in groups.drain(..) {
                let [live, dead] = &self.group_of(id.side(Side::Live)).backlogs;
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
                if live.total.bytes + dead.total.bytes + growth.bytes > limit {
                    let (what, setting) = ("bytes in a queue", "--max-queue-bytes");
                    return Err(Refusal::Quota { what, limit, setting });
                }
            }
        }
        Ok(())
    }
}
