//! Moving messages to another queue. Each leaves and arrives in one batch, so a crash leaves it in
//! one queue or the other, and it leaves only if the other would keep it.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::time::Duration;

use fanq_message::{Draft, Head};
use fanq_model::{GroupId, MessageId, QueueId, Side, Source};

use crate::backlog::tally::Standing;
use crate::engine::Engine;
use crate::record::{Fate, Step};
use crate::refusal::Refusal;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Moved {
    pub moved: u64,
    pub moved_body_bytes: u64,
    /// These stayed, since a consumer is working on them, or on an earlier one of their ordered channel.
    pub in_flight: u64,
    busy_channels: BTreeSet<Box<str>>,
    /// These stayed, since a TTL of 0 would end them on arrival.
    pub expiring: u64,
    /// These stayed, since no group of the other queue takes them.
    pub not_taken: u64,
    /// These stayed, since they are over the other queue's limit on a message.
    pub too_large: u64,
    /// Why the other queue takes no more. Going on would put later messages ahead of earlier ones.
    pub stopped: Option<Refusal>,
}

impl Moved {
    pub fn stayed(&self) -> u64 {
        self.in_flight + self.not_taken + self.too_large + self.expiring
    }
}

impl Engine {
    /// `copies` are of messages that `from` held, in order. A dry run changes nothing, and only counts.
    pub fn move_messages(
        &mut self,
        (from, to): (Source, QueueId),
        copies: &[(MessageId, Draft)],
        mut so_far: Moved,
        is_dry_run: bool,
    ) -> Result<Moved, Refusal> {
        let source = self.resolve_shared(from)?;
        self.find_queue(to)?;
        if from.queue == to {
            return Err(Refusal::MoveInPlace);
        }
        let mut groups = Vec::new();
        for (id, copy) in copies {
            let backlog = self.group_of(source).backlog(source.side);
            if !backlog.members.contains(*id) {
                continue;
            }
            let (standing, head) =
                (backlog.standing(*id, backlog.history(*id)), copy.payload.head());
            let (target, body_bytes) = (&self.state.queues[&to], copy.payload.body().len() as u64);
            groups.clear();
            target.filters.matching(&head.attributes(), &mut groups);
            let unstored =
                if is_dry_run { (so_far.moved, so_far.moved_body_bytes) } else { (0, 0) };
            let is_ordered =
                target.info.settings.ordered || self.group_of(source).queue.settings.ordered;
            let channel = Some(head.channel).filter(|channel| is_ordered && !channel.is_empty());
            if standing == Standing::Leased
                || channel.is_some_and(|it| so_far.busy_channels.contains(it))
            {
                so_far.in_flight += 1;
                so_far.busy_channels.extend(channel.map(Into::into));
            } else if copy.ttl_ms == Some(0)
                || target.info.settings.declaration.message_ttl == Some(Duration::ZERO)
            {
                so_far.expiring += 1;
            } else if groups.is_empty() && !target.info.settings.keep_unmatched {
                so_far.not_taken += 1;
            } else if self.check_sizes(target, from_ref(copy)).is_err() {
                so_far.too_large += 1;
            } else if let Err(full) = self.check_fits(to, &groups, copy, unstored) {
                return Ok(Moved { stopped: Some(full), ..so_far });
            } else {
                so_far.moved += 1;
                so_far.moved_body_bytes += body_bytes;
                if !is_dry_run {
                    let delay = self.delay_left(*id, &head);
                    self.commit_step(source, *id, Step::Removed(Fate::Moved));
                    self.store_anew(&[to], copy, &head, delay);
                }
            }
        }
        Ok(so_far)
    }

    /// Also refuses what would make the queue drop older messages.
    fn check_fits(
        &self,
        queue: QueueId,
        groups: &[GroupId],
        copy: &Draft,
        (earlier, earlier_bytes): (u64, u64),
    ) -> Result<(), Refusal> {
        self.check_room([copy])?;
        self.check_quotas(queue, from_ref(copy))?;
        let settings = &self.state.queues[&queue].info.settings;
        let is_full = if groups.is_empty() {
            let kept =
                self.group_of(queue.primary().side(Side::Unmatched)).backlog(Side::Unmatched);
            let bytes = kept.tally.total().bytes + earlier_bytes + u64::from(copy.size);
            bytes.max(kept.members.len() + earlier + 1) > settings.max_unmatched_bytes
        } else {
            let bytes = earlier_bytes + copy.payload.body().len() as u64;
            settings.declaration.has_length_limit()
                && self.is_any_over_length(groups, earlier + 1, bytes)
        };
        match (is_full, groups.is_empty()) {
            (true, true) => Err(Refusal::UnmatchedFull),
            (true, false) => Err(Refusal::QueueFull),
            (false, _) => Ok(()),
        }
    }

    /// Given whenever the header has a delay, so that nothing counts that one from the move.
    fn delay_left(&self, id: MessageId, head: &Head<'_>) -> Option<Duration> {
        let header = Some(head.directives().delay).filter(|delay| !delay.is_zero())?;
        Some(self.state.messages.held(id).delayed_until(header).since(self.now()))
    }
}
