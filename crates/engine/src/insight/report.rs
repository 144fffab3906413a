//! Questions about what the queues hold. None of them changes anything.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use fanq_model::{BacklogId, GroupId, GroupInfo, QueueId, QueueInfo, Side, Source, TagMatch};

use crate::backlog::Backlog;
use crate::backlog::tags::TagRule;
use crate::backlog::tally::{Ledger, Stats, Tally};
use crate::engine::Engine;
use crate::id_set::IdSet;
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
    pub groups: Vec<GroupReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupReport {
    pub info: Arc<GroupInfo>,
    pub live: BacklogReport,
    pub dead: BacklogReport,
    /// How many messages a backfill has yet to judge.
    pub backfilling: u64,
    /// What `tags` is worked out from, so that this need not be done on the writer loop.
    waiting_by_tag: Vec<(Arc<str>, u64)>,
    tag_rules: Vec<Option<TagRule>>,
    tag_match: TagMatch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TagReport {
    pub tag: Arc<str>,
    pub waiting: u64,
    /// Those that may take it. One that has a selector in place of tags counts for every tag.
    pub consumers: usize,
}

impl GroupReport {
    /// The tags of the waiting messages, the most frequent first, up to `limit` of them.
    pub fn tags(&self, limit: usize) -> Vec<TagReport> {
        let mut tags: Vec<_> = self.waiting_by_tag.iter().collect();
        tags.sort_unstable_by_key(|(tag, waiting)| (Reverse(waiting), tag));
        let report = |(tag, waiting): &(Arc<str>, u64)| {
            let takes = |rule: &&Option<TagRule>| {
                rule.as_ref().is_none_or(|rule| rule.takes(tag, self.tag_match))
            };
            let consumers = self.tag_rules.iter().filter(takes).count();
            TagReport { tag: Arc::clone(tag), waiting: *waiting, consumers }
        };
        tags.into_iter().take(limit).map(report).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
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
        Ok(channel.map_or(tally.total(), |channel| tally.of(channel)))
    }

    /// The named channels that hold messages, in order.
    pub fn channels(
        &self,
        source: Source,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<Arc<str>>, Refusal> {
        Ok(self.tally(source)?.channels_after(after).take(limit).cloned().collect())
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
            consumers: backlog.consumers.subscribers.len() + backlog.consumers.polls().count(),
        }
    }

    fn report_on_group(&self, id: GroupId) -> GroupReport {
        let group = self.group_of(id.side(Side::Live));
        let [live, dead] =
            [Side::Live, Side::Dead].map(|side| self.report_on_backlog(id.side(side)));
        let Backlog { ready, consumers, .. } = group.backlog(Side::Live);
        let waiting_by_tag: Vec<_> =
            ready.tags().map(|(tag, shelf)| (Arc::clone(tag), shelf.message_count())).collect();
        let by_tag = group.queue.settings.tag_header.is_some();
        let active =
            consumers.subscribers.iter().filter(|&&id| consumers.active.is_none_or(|it| it == id));
        let rules = active.map(|&id| self.tag_rule_of(id).filter(|_| by_tag));
        let rules = rules.chain(consumers.polls().map(|_| None));
        GroupReport {
            info: Arc::clone(&group.info),
            live,
            dead,
            backfilling: self.state.messages.claim_of(id).map_or(0, IdSet::len),
            tag_rules: if waiting_by_tag.is_empty() { Vec::new() } else { rules.collect() },
            waiting_by_tag,
            tag_match: group.queue.settings.tag_match.unwrap_or_default(),
        }
    }
}
