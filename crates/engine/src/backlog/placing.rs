//! What of its queue decides where a message stands in a backlog, and how long.

use std::time::Duration;

use fanq_model::{
    MessageId, QUORUM_NORMAL_PRIORITY, QueueId, QueueInfo, Side, TagMatch, Timestamp,
};

use super::ready::Place;
use super::shelf::{LaneKey, Order};
use crate::messages::Message;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Placing {
    queue: QueueId,
    pub(crate) top_level: u8,
    pub(crate) is_quorum: bool,
    order: Order,
    /// `None` if the queue has no tag header.
    pub(crate) tag_match: Option<TagMatch>,
    pub(crate) retention: Option<Duration>,
    /// Only a group's live messages have TTLs.
    is_live: bool,
    message_ttl: Option<Duration>,
    /// As in [`fanq_model::Applied`].
    pub(super) ttl_since: MessageId,
    earlier_ttl: Option<Duration>,
}

impl Placing {
    pub(crate) fn new(queue: &QueueInfo, side: Side) -> Self {
        let (settings, declaration) = (&queue.settings, &queue.settings.declaration);
        Self {
            queue: queue.id,
            top_level: declaration.top_level(),
            is_quorum: declaration.quorum,
            order: if settings.is_declared { Order::Arrival } else { Order::ChannelsInTurn },
            tag_match: settings.tag_header.as_ref().map(|_| settings.tag_match.unwrap_or_default()),
            retention: settings.retention,
            is_live: side == Side::Live,
            message_ttl: declaration.message_ttl,
            ttl_since: settings.applied.ttl_since,
            earlier_ttl: settings.applied.earlier_ttl,
        }
    }

    pub(super) fn has_lanes_of(&self, other: &Self) -> bool {
        (self.top_level, self.is_quorum, self.order)
            == (other.top_level, other.is_quorum, other.order)
    }

    #[inline]
    pub(crate) fn of<'a>(&self, message: &Message<'a>) -> Place<'a> {
        let class = message.class;
        let priority = match self.is_quorum {
            true => (class.priority.unwrap_or_default() > QUORUM_NORMAL_PRIORITY).into(),
            false => class.priority.unwrap_or_default().min(self.top_level),
        };
        Place {
            lane: LaneKey { priority, channel: class.channel.clone() },
            tag: class.tag(self.queue),
            order: self.order,
        }
    }

    /// When a TTL ends the message, if it is still waiting then.
    #[inline]
    pub(crate) fn wait_ends(&self, message: &Message<'_>) -> Option<Timestamp> {
        let queues = match self.message_ttl {
            Some(ttl) if message.id < self.ttl_since => self.earlier_ttl.map(|it| it.max(ttl)),
            ttl => ttl,
        };
        let ttl = match (message.class.ttl, queues) {
            (Some(own), Some(queues)) => own.min(queues),
            (own, queues) => own.or(queues)?,
        };
        self.is_live.then(|| message.due() + ttl)
    }
}
