//! Questions about what the queues hold. None of them changes anything.

use std::sync::Arc;
use std::time::Duration;

use crate::engine::Engine;
use crate::ids::{GroupId, Side, Source};
use crate::refusal::Refusal;
use crate::settings::{GroupInfo, QueueInfo};
use crate::state::Queue;
use crate::tally::{Ledger, Stats, Tally};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueReport {
    pub info: Arc<QueueInfo>,
    /// The dropped ones included.
    pub published: u64,
    pub dropped: u64,
    pub groups: Vec<GroupReport>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GroupReport {
    pub info: Arc<GroupInfo>,
    pub live: BacklogReport,
    pub dead: BacklogReport,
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
        Ok(channel.map_or(tally.total, |channel| tally.of(channel)))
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

    fn report_on(&self, queue: &Queue) -> QueueReport {
        QueueReport {
            info: Arc::clone(&queue.info),
            published: queue.published,
            dropped: queue.dropped,
            groups: queue.groups.iter().map(|&group| self.report_on_group(group)).collect(),
        }
    }

    fn report_on_group(&self, id: GroupId) -> GroupReport {
        let group = self.group_of(id.side(Side::Live));
        let [live, dead] = group.backlogs.each_ref().map(|backlog| BacklogReport {
            stats: backlog.tally.total,
            ledger: backlog.ledger,
            oldest_age: (backlog.members.first())
                .map(|oldest| self.now().since(self.state.messages.held(oldest).stored.published)),
            consumers: backlog.takers.turns.len(),
        });
        GroupReport { info: Arc::clone(&group.info), live, dead }
    }
}
