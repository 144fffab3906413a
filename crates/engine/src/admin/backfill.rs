//! Giving a new group the matching messages that its queue already holds.
//!
//! The group claims them all at once, so that none is lost while they are judged a slice at a time,
//! and it delivers nothing until all are, so that old and new go out in order.

use std::time::Duration;

use fanq_model::{BacklogId, GroupId, GroupSettings, MessageId, QueueId, Side};

use crate::backlog::selector::SelectorId;
use crate::engine::{Engine, SLICE};
use crate::record::{Fate, Record, Step};
use crate::refusal::Refusal;
use crate::scan::{Pass, Scan};

impl Engine {
    /// Like `create_group`. The backfill goes on by itself, also after a restart.
    pub fn create_backfilled_group(
        &mut self,
        queue: QueueId,
        settings: GroupSettings,
    ) -> Result<GroupId, Refusal> {
        let group = self.create_group(queue, settings)?;
        self.commit(&Record::BackfillStarted(group));
        self.scans.push_back(Pass::Backfill(group));
        Ok(group)
    }

    pub(crate) fn next_backfill_slice(&self, group: GroupId) -> Option<Scan> {
        let ids = self.state.messages.claim_of(group)?.iter().take(SLICE).collect();
        Some(self.scan_of(
            Pass::Backfill(group),
            vec![(SelectorId::default(), self.group(group).ok()?.settings.filter.clone())],
            ids,
        ))
    }

    pub(crate) fn finish_backfill_slice(
        &mut self,
        group: GroupId,
        judged: impl Iterator<Item = (MessageId, Option<Duration>)>,
    ) {
        // The group may have been deleted or purged meanwhile.
        if self.state.messages.claim_of(group).is_none() {
            return;
        }
        let backlog = group.side(Side::Live);
        let unmatched = self.group_of(backlog).queue.id.primary().side(Side::Unmatched);
        let (mut taken, mut through) = (Vec::new(), None);
        for (id, delay) in judged {
            through = Some(id);
            // The claim has carried it over a restart, which a transient message must not outlive.
            let is_transient = self.state.messages.held(id).class.transient;
            if id < self.first_since_start
                && !self.group_of(backlog).queue.settings.keeps(is_transient)
            {
                continue;
            }
            if delay.is_some_and(|delay| self.add_stored(backlog, id, Step::Backfilled, delay)) {
                taken.push(id);
            }
        }
        taken.retain(|&id| self.is_member(unmatched, id));
        taken
            .into_iter()
            .for_each(|id| self.commit_step(unmatched, id, Step::Removed(Fate::Rescued)));
        match through {
            Some(through) => self.commit(&Record::BackfillReached { group, through }),
            None => _ = self.touch(backlog),
        }
    }

    pub(super) fn is_member(&self, backlog: BacklogId, id: MessageId) -> bool {
        self.group_of(backlog).backlog(backlog.side).members.contains(id)
    }

    /// Gives a group a message that is already stored, unless it has it. What is left of the
    /// message's delay still holds.
    pub(super) fn add_stored(
        &mut self,
        backlog: BacklogId,
        id: MessageId,
        step: Step,
        delay: Duration,
    ) -> bool {
        if self.is_member(backlog, id) || self.is_member(backlog.group.side(Side::Dead), id) {
            return false;
        }
        self.commit_step(backlog, id, step);
        let until = self.state.messages.held(id).stored.published + delay;
        if until > self.now() {
            self.commit_step(backlog, id, Step::Delayed { until });
        }
        true
    }
}
