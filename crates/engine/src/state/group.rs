//! A consumer group, and the rules that its settings and its queue's make for a message.

use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{GroupInfo, QueueInfo, Side, Timestamp};

use crate::admin::backfill::BackfillProgress;
use crate::backlog::{Backlog, Placing};
use crate::insight::status::Flow;
use crate::rate::Rate;

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) info: Arc<GroupInfo>,
    /// A copy of the queue's, to spare each message a lookup.
    pub(crate) queue: Arc<QueueInfo>,
    pub(crate) backlogs: [Backlog; 3],
    /// Of its latest replay. It counts while the group has a claim.
    pub(crate) replay_filter: Option<Filter>,
    /// Of its latest backfill or replay, since the start.
    pub(crate) backfill: BackfillProgress,
    pub(crate) flow: Flow<Rate>,
    pub(crate) last_touched: Timestamp,
}

impl Group {
    pub(crate) fn new(info: Arc<GroupInfo>, queue: Arc<QueueInfo>) -> Self {
        let new = |side| Backlog { placing: Placing::new(&queue, side), ..Backlog::default() };
        Self {
            info,
            backlogs: Side::ALL.map(new),
            queue,
            replay_filter: None,
            backfill: BackfillProgress::default(),
            flow: Flow::default(),
            last_touched: Timestamp::default(),
        }
    }

    #[inline]
    pub(crate) fn backlog(&self, side: Side) -> &Backlog {
        &self.backlogs[side as usize]
    }

    /// 0 means no maximum.
    #[inline]
    pub(crate) fn max_deliveries(&self) -> u32 {
        self.info.settings.max_deliveries.unwrap_or(self.queue.settings.max_deliveries)
    }

    /// Whether a message that was delivered `count` times may not be delivered again.
    #[inline]
    pub(crate) fn exhausts(&self, side: Side, count: u32) -> bool {
        side == Side::Live && (1..=count).contains(&self.max_deliveries())
    }

    /// Whether the maximum of deliveries is anything but what a quorum queue's declare implies.
    pub(crate) fn has_own_maximum(&self) -> bool {
        let settings = &self.queue.settings;
        let is_implied = self.info.settings.max_deliveries.is_none()
            && settings.max_deliveries == settings.declaration.max_deliveries();
        self.max_deliveries() > 0 && !is_implied
    }

    /// Whether the messages that no consumer holds, with so many more, are past the length limit.
    /// Dead letters that wait for their exchange hold publishers back too, as on RabbitMQ.
    pub(crate) fn is_over_length(&self, more: u64, more_body_bytes: u64) -> bool {
        let declaration = &self.queue.settings.declaration;
        let sides = if declaration.at_least_once && !declaration.drops_head() { 2 } else { 1 };
        let lengths = self.backlogs[..sides].iter().map(|backlog| backlog.tally.length());
        let (messages, bytes) =
            lengths.fold((more, more_body_bytes), |sum, it| (sum.0 + it.0, sum.1 + it.1));
        declaration.is_exceeded_by(messages, bytes)
    }

    /// Whether every consumer would get the same live message next, as in a queue of RabbitMQ's.
    pub(crate) fn is_one_line(&self) -> bool {
        let settings = &self.queue.settings;
        settings.is_declared
            && !settings.ordered
            && settings.tag_header.is_none()
            && !self.backlog(Side::Live).has_selectors()
    }

    /// A STOMP subscription with a full window has no poll, but it has leases.
    pub(crate) fn is_polled(&self) -> bool {
        let is_polled = |it: &Backlog| !it.consumers.polls.is_empty() || !it.deadlines.is_empty();
        self.backlogs.iter().any(is_polled)
    }
}
