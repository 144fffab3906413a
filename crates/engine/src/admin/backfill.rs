//! Giving a group the matching messages that its queue already holds: all of them to a new group,
//! or those of some span of time in a replay.
//!
//! The group claims them all at once, so that none is lost while they are judged a slice at a time,
//! and it delivers nothing until all are, so that old and new go out in order.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::time::Duration;

use fanq_filter::Filter;
use fanq_model::{BacklogId, GroupId, GroupSettings, MessageId, QueueId, Side, Timestamp};

use crate::backlog::selector::SelectorId;
use crate::engine::{Engine, SLICE};
use crate::id_set::IdSet;
use crate::insight::browse::Selection;
use crate::record::{Fate, Record, Step};
use crate::refusal::Refusal;
use crate::scan::{Judgement, Pass, Scan};

/// Of a group's latest backfill or replay, since the cell started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BackfillProgress {
    /// Tells it from the group's earlier ones.
    pub round: u64,
    pub given: u64,
    pub given_body_bytes: u64,
    /// Those that match, but that a TTL or a length limit would have ended at once.
    pub refused: u64,
}

impl Engine {
    /// Like `create_group`. The backfill goes on by itself, also after a restart.
    pub fn create_backfilled_group(
        &mut self,
        queue: QueueId,
        settings: GroupSettings,
    ) -> Result<GroupId, Refusal> {
        let group = self.create_group(queue, settings)?;
        self.commit(&Record::BackfillStarted(group));
        self.scans.push_back(Pass::Backfill(group, 0));
        Ok(group)
    }

    /// Gives the group those of its queue's messages that were published within `span`, that match
    /// both its filter and `filter`, and that it lacks. It goes on as a backfill does, and returns
    /// its round.
    pub fn replay(
        &mut self,
        group: GroupId,
        span: RangeInclusive<Timestamp>,
        filter: Filter,
    ) -> Result<u64, Refusal> {
        let ids = self.ids_to_replay(group, span)?;
        self.disown_ended_deliveries(self.group(group)?.queue);
        self.commit(&Record::ReplayStarted { group, ids, filter });
        let progress = &mut self.state.groups.get_mut(group).expect("looked up above").backfill;
        *progress = BackfillProgress { round: progress.round + 1, ..BackfillProgress::default() };
        self.scans.push_back(Pass::Backfill(group, progress.round));
        Ok(progress.round)
    }

    /// What a replay would judge.
    pub fn select_for_replay(
        &self,
        group: GroupId,
        span: RangeInclusive<Timestamp>,
    ) -> Result<Selection, Refusal> {
        let ids = self.state.replayable(group, &self.ids_to_replay(group, span)?);
        Ok(Selection::of([ids.expect("the group exists")]))
    }

    /// Adds to `forecast` what a replay would make of those of `ids`, which match, that are still stored.
    pub fn foresee_replay(
        &self,
        group: GroupId,
        ids: &[MessageId],
        mut forecast: BackfillProgress,
    ) -> Result<BackfillProgress, Refusal> {
        self.group(group)?;
        for message in ids.iter().filter_map(|&id| self.state.messages.get(id)) {
            if self.would_keep(group, message.id, (forecast.given, forecast.given_body_bytes)) {
                forecast.given += 1;
                forecast.given_body_bytes += u64::from(message.stored.body_len);
            } else {
                forecast.refused += 1;
            }
        }
        Ok(forecast)
    }

    fn ids_to_replay(
        &self,
        group: GroupId,
        span: RangeInclusive<Timestamp>,
    ) -> Result<Range<MessageId>, Refusal> {
        self.shared_queue(self.group(group)?.queue)?;
        if self.state.messages.claim_of(group).is_some() {
            return Err(Refusal::Backfilling);
        }
        let [start, end] = [*span.start(), *span.end() + Duration::from_millis(1)]
            .map(|time| self.state.messages.first_published_from(time, self.next_message()));
        Ok(start..end.max(start))
    }

    /// With how many messages it has yet to judge.
    pub fn backfill_progress(&self, group: GroupId) -> Result<(BackfillProgress, u64), Refusal> {
        let progress = self.state.groups.get(group).ok_or(Refusal::NoGroup)?.backfill;
        let left = self.state.messages.claim_of(group).map_or(0, IdSet::len);
        if left > 0 {
            self.check_readable(group.side(Side::Live))?;
        }
        Ok((progress, left))
    }

    /// The group may have been deleted or purged meanwhile, and another replay begun.
    fn claim_in(&self, group: GroupId, round: u64) -> Option<&IdSet> {
        self.state.groups.get(group).filter(|it| it.backfill.round == round)?;
        self.state.messages.claim_of(group)
    }

    pub(crate) fn next_backfill_slice(&self, id: GroupId, round: u64) -> Option<Scan> {
        let ids = Vec::from_iter(self.claim_in(id, round)?.iter().take(SLICE));
        let group = self.state.groups.get(id)?;
        let unmatched = group.info.queue.primary().side(Side::Unmatched);
        let has_unmatched = ids.iter().any(|&id| self.is_member(unmatched, id));
        let filters = std::iter::once(&group.info.settings.filter).chain(&group.replay_filter);
        let filters = (0..).map(SelectorId).zip(filters.cloned()).collect();
        Some(
            self.scan_of(Pass::Backfill(id, round), filters, ids).keeping_attributes(has_unmatched),
        )
    }

    /// Only a message that matches has a judgement.
    pub(crate) fn finish_backfill_slice<'a>(
        &mut self,
        (group, round): (GroupId, u64),
        judged: impl Iterator<Item = (MessageId, Option<&'a Judgement>)> + Clone,
    ) {
        let Some(claim) = self.claim_in(group, round) else { return };
        let through = judged.clone().last().map(|(id, _)| id);
        // An erasure takes messages out of a claim.
        let matches = judged.filter_map(|(id, it)| Some((id, it?)).filter(|_| claim.contains(id)));
        let matches = Vec::from_iter(matches);
        let backlog = group.side(Side::Live);
        let is_replay = self.group_of(backlog).replay_filter.is_some();
        let (mut taken, mut refused) = (Vec::new(), 0);
        for (id, judgement) in matches {
            if !is_replay && self.has_outlived_a_restart(backlog, id) {
                continue;
            }
            // A new group at its length limit keeps the latest, as if it had been there all along.
            let stays = if is_replay {
                self.would_keep(group, id, (0, 0))
            } else {
                self.is_within_ttl(group, id)
            };
            if !stays {
                refused += 1;
            } else if self.add_stored(backlog, id, Step::Backfilled, judgement.delay) {
                taken.push((id, judgement));
            }
        }
        self.follow_up(backlog, &taken, is_replay);
        let progress = &mut self.state.groups.get_mut(group).expect("it has a claim").backfill;
        progress.given += taken.len() as u64;
        progress.refused += refused;
        match through {
            Some(through) => self.commit(&Record::BackfillReached { group, through }),
            None => _ = self.touch(backlog),
        }
    }

    /// Whether only the claim has carried a transient message over a restart.
    fn has_outlived_a_restart(&self, backlog: BacklogId, id: MessageId) -> bool {
        let queue = &self.group_of(backlog).queue;
        id < self.first_since_start
            && !queue.settings.keeps(self.state.messages.held(id).class.transient)
            && self.state.histories.get(queue.id).is_none_or(|it| !it.members.contains(id))
    }

    /// Apart from the steps that add the messages, so that each kind makes one record.
    fn follow_up(
        &mut self,
        backlog: BacklogId,
        taken: &[(MessageId, &Judgement)],
        is_replay: bool,
    ) {
        let queue = Arc::clone(&self.group_of(backlog).queue);
        // A history can be longer than the retention, which would end its messages at once.
        if queue.settings.retention.is_some() && (is_replay || queue.settings.history.is_some()) {
            for &(id, _) in taken {
                if self.state.messages.held(id).due() < self.now() {
                    self.renew(backlog, id);
                }
            }
        }
        let unmatched = queue.id.primary().side(Side::Unmatched);
        let mut takers = Vec::new();
        for &(id, judgement) in taken {
            let Some(attributes) =
                judgement.attributes.as_ref().filter(|_| self.is_member(unmatched, id))
            else {
                continue;
            };
            takers.clear();
            self.state.queues[&queue.id].filters.matching(&attributes.borrowed(), &mut takers);
            // A redrive must still be able to give it to the other groups that take it now.
            if takers.iter().all(|&group| group == backlog.group) {
                self.commit_step(unmatched, id, Step::Removed(Fate::Rescued));
            }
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
        let until = self.state.messages.held(id).delayed_until(delay);
        if until > self.now() {
            self.commit_step(backlog, id, Step::Delayed { until });
        }
        true
    }
}
