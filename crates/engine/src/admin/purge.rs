//! Purging a queue's groups.

use std::collections::BTreeSet;

use fanq_model::{BacklogId, GroupId, QueueId, Side, Source};

use crate::Selection;
use crate::engine::Engine;
use crate::record::{PurgeScope, Record};
use crate::refusal::Refusal;

/// Leased messages go too.
#[derive(Clone, Debug)]
pub struct Purge {
    /// `None` means every group.
    pub group: Option<GroupId>,
    pub sides: Vec<Side>,
    /// `None` means every channel.
    pub channels: Option<Vec<String>>,
}

impl Engine {
    /// The backlogs that a purge would reach, with how many messages each would lose.
    pub fn purgeable(
        &self,
        queue: QueueId,
        purge: &Purge,
    ) -> Result<Vec<(BacklogId, u64)>, Refusal> {
        let all = &self.shared_queue(queue)?.groups;
        let groups = match purge.group {
            Some(group) => vec![self.resolve(Source { queue, group, side: Side::Live })?.group],
            None => all.iter().copied().collect(),
        };
        // A backfill's claim has no channels, so it would bring the purged messages back.
        let is_backfilling = |&group: &GroupId| self.state.messages.claim_of(group).is_some();
        let is_partial = purge.channels.is_some() && purge.sides.contains(&Side::Live);
        if is_partial && groups.iter().any(is_backfilling) {
            return Err(Refusal::Backfilling);
        }
        let channels = purge.channels.as_ref().map(BTreeSet::from_iter);
        let count = |id: BacklogId| {
            let tally = &self.group_of(id).backlog(id.side).tally;
            match &channels {
                Some(channels) => channels
                    .iter()
                    .map(|channel| tally.of(channel, &self.state.messages).held())
                    .sum(),
                None => tally.total().held(),
            }
        };
        let backlogs =
            groups.iter().flat_map(|group| purge.sides.iter().map(|&side| group.side(side)));
        Ok(backlogs.map(|id| (id, count(id))).collect())
    }

    /// Their messages, each once however many of them hold it.
    pub fn select_backlogs(&self, backlogs: impl Iterator<Item = BacklogId>) -> Selection {
        let members = backlogs.map(|id| &self.group_of(id).backlog(id.side).members);
        Selection::of(members.filter(|members| !members.is_empty()).cloned())
    }

    /// Returns how many messages went, counting each once for every group that held it.
    pub fn purge(&mut self, queue: QueueId, purge: &Purge) -> Result<u64, Refusal> {
        let scope = purge.channels.clone().map_or(PurgeScope::Everything, PurgeScope::Channels);
        let backlogs = self.purgeable(queue, purge)?.into_iter();
        Ok(backlogs.map(|(id, _)| self.purge_backlog(id, &scope)).sum())
    }

    /// Returns how many messages went. A purge that would change nothing writes no record.
    pub(crate) fn purge_backlog(&mut self, id: BacklogId, scope: &PurgeScope) -> u64 {
        let stats = |engine: &Self| engine.group_of(id).backlog(id.side).tally.total();
        let before = stats(self);
        let spared = if *scope == PurgeScope::Waiting { before.leased } else { 0 };
        // A backfill that went on would bring in what was published before the purge.
        let ends_backfill =
            id.side == Side::Live && self.state.messages.claim_of(id.group).is_some();
        if before.held() > spared || ends_backfill {
            self.commit(&Record::Purged { backlog: id, scope: scope.clone() });
        }
        before.held() - stats(self).held()
    }
}
