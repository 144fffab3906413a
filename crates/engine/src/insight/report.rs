//! Questions about what the queues hold. None of them changes anything.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::Duration;

use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::{BacklogId, GroupId, GroupInfo, QueueId, QueueInfo, Side, Source};

use crate::admin::history::HistoryReport;
use crate::backlog::Backlog;
use crate::backlog::consumers::Consumers;
use crate::backlog::tally::{Ledger, Stats, Tally};
use crate::engine::Engine;
use crate::id_set::IdSet;
use crate::messages::Messages;
use crate::messages::name::Name;
use crate::refusal::Refusal;
use crate::state::queue::Queue;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueReport {
    pub info: Arc<QueueInfo>,
    /// The dropped ones included.
    pub published: u64,
    pub dropped: u64,
    /// Publishes that de-duplication answered, which are not among the published.
    pub repeats: u64,
    /// What no group took and the queue kept.
    pub unmatched: BacklogReport,
    /// `None` if it keeps none.
    pub history: Option<HistoryReport>,
    pub groups: Vec<GroupReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupReport {
    pub info: Arc<GroupInfo>,
    pub live: BacklogReport,
    pub dead: BacklogReport,
    /// How many messages a backfill has yet to judge.
    pub backfilling: u64,
    pub tags: TagSummary,
}

/// Publishers choose the tags, so neither their number nor their length decides the size of this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TagSummary {
    /// The most frequent among the waiting messages first.
    pub listed: Vec<TagReport>,
    /// Waiting under the tags that are not listed.
    pub other_messages: u64,
    /// Waiting under any tag that no consumer takes, so that a rare one cannot go unnoticed.
    pub unclaimed_messages: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagReport {
    pub tag: Arc<str>,
    pub waiting: u64,
    /// Those that may take it. One that has a selector in place of tags counts for every tag.
    pub consumers: usize,
}

const MAX_LISTED_TAGS: usize = 100;

impl TagSummary {
    fn of(backlog: &Backlog, messages: &Messages) -> Self {
        let Consumers { claims, subscribers, polls, active, .. } = &backlog.consumers;
        let claim_of = |id| claims.of(id).filter(|_| backlog.placing.tag_match.is_some());
        let takes = |id, tag: &Name| {
            claim_of(id).is_none_or(|(_, taken)| taken.iter().flatten().any(|it| it == tag))
        };
        let consumers_of = |tag: &Name| match (*active, backlog.placing.tag_match) {
            (Some(active), _) => polls.len() + usize::from(takes(active, tag)),
            (None, None) => polls.len() + subscribers.len(),
            (None, Some(_)) => {
                polls.len() + subscribers.len() - claims.len() + claims.claimants(tag)
            }
        };
        // The least frequent of those kept so far is on top.
        let (mut summary, mut kept) = (Self::default(), BinaryHeap::new());
        for (tag, waiting) in backlog.ready.tags(&backlog.placing, messages) {
            summary.other_messages += waiting;
            summary.unclaimed_messages += if consumers_of(tag) == 0 { waiting } else { 0 };
            let entry = (Reverse(waiting), tag);
            // No consumer tag is longer than a short string.
            if tag.as_bytes().len() <= MAX_NAME_BYTES
                && (kept.len() < MAX_LISTED_TAGS || kept.peek().is_some_and(|last| entry < *last))
            {
                kept.push(entry);
                _ = (kept.len() > MAX_LISTED_TAGS).then(|| kept.pop());
            }
        }
        for (Reverse(waiting), tag) in kept.into_sorted_vec() {
            summary.other_messages -= waiting;
            summary.listed.push(TagReport {
                tag: tag.as_str().into(),
                waiting,
                consumers: consumers_of(tag),
            });
        }
        summary
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BacklogReport {
    pub stats: Stats,
    pub ledger: Ledger,
    pub oldest_age: Option<Duration>,
    pub consumers: usize,
}

impl Engine {
    fn tally(&self, source: Source) -> Result<&Tally, Refusal> {
        Ok(&self.group_of(self.resolve(source)?).backlog(source.side).tally)
    }

    /// The empty channel name means the messages without one.
    pub fn stats(&self, source: Source, channel: Option<&str>) -> Result<Stats, Refusal> {
        let tally = self.tally(source)?;
        Ok(channel.map_or(tally.total(), |channel| tally.of(channel, &self.state.messages)))
    }

    /// The named channels that hold messages, in order.
    pub fn channels(
        &self,
        source: Source,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Arc<str>>, Refusal> {
        let names = self.tally(source)?.channels_after(
            after.unwrap_or_default(),
            limit,
            &self.state.messages,
        );
        Ok(names.into_iter().map(|name| name.as_str().into()).collect())
    }

    pub fn report(&self) -> Vec<QueueReport> {
        self.state.queues.values().map(|queue| self.report_on(queue)).collect()
    }

    pub fn queue_report(&self, queue: QueueId) -> Result<QueueReport, Refusal> {
        self.find_queue(queue).map(|queue| self.report_on(queue))
    }

    pub fn group_report(&self, group: GroupId) -> Result<GroupReport, Refusal> {
        self.group(group).map(|_| self.report_on_group(group))
    }

    /// Messages since the start that an exchange sent to no queue.
    pub fn unroutable(&self) -> u64 {
        self.unroutable
    }

    /// Messages since the start that an exchange sent to a queue whose quota refused them. A
    /// publisher without confirms never hears of these.
    pub fn over_quota(&self) -> u64 {
        self.over_quota
    }

    fn report_on(&self, queue: &Queue) -> QueueReport {
        QueueReport {
            info: Arc::clone(&queue.info),
            published: queue.published,
            dropped: queue.dropped,
            repeats: queue.repeats,
            unmatched: self.report_on_backlog(queue.info.id.primary().side(Side::Unmatched)),
            history: self.history_report(queue.info.id),
            groups: queue.groups.iter().map(|&group| self.report_on_group(group)).collect(),
        }
    }

    fn report_on_backlog(&self, id: BacklogId) -> BacklogReport {
        let backlog = self.group_of(id).backlog(id.side);
        let age = |id| self.now().since(self.state.messages.held(id).stored.published);
        BacklogReport {
            stats: backlog.tally.total(),
            ledger: backlog.ledger,
            oldest_age: backlog.members.first().map(age),
            consumers: backlog.consumers.subscribers.len() + backlog.consumers.polls.len(),
        }
    }

    fn report_on_group(&self, id: GroupId) -> GroupReport {
        let group = self.group_of(id.side(Side::Live));
        let [live, dead] =
            [Side::Live, Side::Dead].map(|side| self.report_on_backlog(id.side(side)));
        GroupReport {
            info: Arc::clone(&group.info),
            live,
            dead,
            backfilling: self.state.messages.claim_of(id).map_or(0, IdSet::len),
            tags: TagSummary::of(group.backlog(Side::Live), &self.state.messages),
        }
    }
}
