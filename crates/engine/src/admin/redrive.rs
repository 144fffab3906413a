//! Giving messages another chance: dead letters in their own group, and unmatched messages under
//! today's filters. Each message moves in one batch, so a crash leaves it on one side or the other.

use std::time::Duration;

use fanq_message::{DetachedAttributes, Head};
use fanq_model::{GroupId, MessageId, QueueId, Side, Source};

use crate::engine::Engine;
use crate::record::{Fate, Step};
use crate::refusal::Refusal;

/// What it takes to judge a stored message again.
#[derive(Clone, Debug)]
pub struct Candidate {
    id: MessageId,
    attributes: DetachedAttributes,
    delay: Duration,
}

impl Candidate {
    pub fn new(id: MessageId, head: &Head<'_>) -> Self {
        Self { id, attributes: head.attributes().detached(), delay: head.directives().delay }
    }
}

impl Engine {
    /// Returns how many of `ids` have gone back from the group's dead letters.
    pub fn redrive(
        &mut self,
        queue: QueueId,
        group: GroupId,
        ids: &[MessageId],
    ) -> Result<u64, Refusal> {
        let dead = self.resolve_shared(Source { queue, group, side: Side::Dead })?;
        let mut moved = Vec::new();
        for &id in ids {
            if self.is_member(dead, id) && self.would_keep(group, id, (0, 0)) {
                self.commit_step(dead, id, Step::Redriven);
                moved.push(id);
            }
        }
        // Apart from the other steps, so that each kind makes one record.
        moved.iter().for_each(|&id| self.renew(group.side(Side::Live), id));
        Ok(moved.len() as u64)
    }

    /// Returns how many of `candidates` found a group. The others stay.
    pub fn rematch(&mut self, queue: QueueId, candidates: &[Candidate]) -> Result<u64, Refusal> {
        let unmatched =
            self.resolve_shared(Source { queue, group: queue.primary(), side: Side::Unmatched })?;
        // A replay may have given a group some of these before.
        self.disown_ended_deliveries(queue);
        let (mut groups, mut moved) = (Vec::new(), 0);
        for Candidate { id, attributes, delay } in candidates {
            if !self.is_member(unmatched, *id) {
                continue;
            }
            self.state.queues[&queue].filters.matching(&attributes.borrowed(), &mut groups);
            if groups.is_empty() || !groups.iter().all(|&group| self.would_keep(group, *id, (0, 0)))
            {
                groups.clear();
                continue;
            }
            for group in groups.drain(..) {
                self.add_stored(group.side(Side::Live), *id, Step::Rematched, *delay);
            }
            self.commit_step(unmatched, *id, Step::Removed(Fate::Rescued));
            moved += 1;
        }
        Ok(moved)
    }

    /// A message keeps its publish time and id, so a TTL or a length limit would end it first.
    /// `earlier` are the messages, and the bytes of their bodies, that are to come before it.
    pub(super) fn would_keep(&self, group: GroupId, id: MessageId, earlier: (u64, u64)) -> bool {
        let body_bytes = u64::from(self.state.messages.held(id).stored.body_len);
        self.is_within_ttl(group, id)
            && !self
                .group_of(group.side(Side::Live))
                .is_over_length(earlier.0 + 1, earlier.1 + body_bytes)
    }

    pub(super) fn is_within_ttl(&self, group: GroupId, id: MessageId) -> bool {
        let placing = &self.group_of(group.side(Side::Live)).backlog(Side::Live).placing;
        placing.wait_ends(&self.state.messages.held(id)).is_none_or(|end| self.now() < end)
    }
}
