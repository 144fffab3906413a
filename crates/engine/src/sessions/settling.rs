//! Acknowledging, requeueing and rejecting deliveries, and the time allowed for it.

use fanq_model::{BacklogId, MessageId, Timestamp};

use super::publishing::Mode;
use super::unacked::Held;
use super::{ClientId, Fault, Handled, Origin, Reply, Session, SessionId, SubscriberId, Verdict};
use crate::delivery::stalls::Unreadable;
use crate::engine::Engine;
use crate::record::{Cause, Fate, Step};
use crate::timers::Timer;

#[cold]
fn unknown(tag: u64) -> Box<Fault> {
    Fault::precondition(format!("unknown delivery tag {tag}"))
}

impl Engine {
    #[inline]
    pub(super) fn settle_tags(
        &mut self,
        id: SessionId,
        tag: u64,
        multiple: bool,
        verdict: Verdict,
    ) -> Handled<()> {
        let unacked = &self.sessions.get(id).unacked;
        let all = multiple && tag == 0;
        if !all && !unacked.is_open(tag) {
            return Err(unknown(tag));
        }
        if !multiple {
            self.settle_or_stage(id, tag, verdict);
            return Ok(());
        }
        let tags = unacked.open_up_to(if all { u64::MAX } else { tag });
        if verdict == Verdict::Ack {
            return self.acknowledge(id, tags.into_iter());
        }
        tags.into_iter().for_each(|tag| self.settle_or_stage(id, tag, verdict));
        Ok(())
    }

    /// Looks the session up once for all of `tags`. Those before an unknown one still count.
    pub(super) fn acknowledge(
        &mut self,
        id: SessionId,
        mut tags: impl Iterator<Item = u64>,
    ) -> Handled<()> {
        if matches!(self.sessions.get(id).mode, Mode::Transaction(_)) {
            return tags.try_for_each(|tag| {
                let is_open = self.sessions.get(id).unacked.is_open(tag);
                is_open
                    .then(|| self.settle_or_stage(id, tag, Verdict::Ack))
                    .ok_or_else(|| unknown(tag))
            });
        }
        let mut settling = std::mem::take(&mut self.sessions.settling);
        let unacked = &mut self.sessions.get(id).unacked;
        let outcome = tags.try_for_each(|tag| {
            unacked.take(tag).map(|held| settling.push(held)).ok_or_else(|| unknown(tag))
        });
        for run in settling.chunk_by(|one, next| one.subscriber == next.subscriber) {
            self.free_prefetch(id, run[0].subscriber, run.len() as u64);
        }
        for Held { backlog, id, .. } in settling.drain(..) {
            if self.is_held(backlog, id) {
                self.commit_step(backlog, id, Step::Removed(Fate::Deleted));
            }
        }
        self.sessions.settling = settling;
        outcome
    }

    #[inline]
    fn settle_or_stage(&mut self, id: SessionId, tag: u64, verdict: Verdict) {
        let session = self.sessions.get(id);
        if let Mode::Transaction(transaction) = &mut session.mode {
            session.unacked.stage(tag);
            transaction.verdicts.push((tag, verdict));
        } else {
            self.settle_tag(id, tag, verdict);
        }
    }

    #[inline]
    pub(super) fn settle_tag(&mut self, id: SessionId, tag: u64, verdict: Verdict) {
        let Some(Held { backlog, id, .. }) = self.let_go(id, tag) else { return };
        match verdict {
            Verdict::Ack => self.commit_step(backlog, id, Step::Removed(Fate::Deleted)),
            Verdict::Requeue => self.requeue(backlog, id),
            Verdict::Reject => self.evict(backlog, id, Cause::Rejected),
        }
    }

    pub(super) fn requeue(&mut self, backlog: BacklogId, id: MessageId) {
        self.end_lease(backlog, id);
        // A classic queue applies its limit before it offers the message again.
        if !self.group_of(backlog).queue.settings.declaration.quorum {
            self.drop_head(backlog);
        }
    }

    pub(super) fn settle_sent(&mut self, client: ClientId, count: usize) {
        let mut unsent = std::mem::take(&mut self.sessions.client(client).unsent);
        for (backlog, id) in unsent.drain(..count.min(unsent.len())) {
            if self.is_held(backlog, id) {
                self.commit_step(backlog, id, Step::Removed(Fate::Deleted));
            }
        }
        self.sessions.client(client).unsent = unsent;
    }

    pub(super) fn hand_back_unsent(&mut self, client: ClientId, failure: Unreadable) {
        if let Some((backlog, id)) = self.sessions.client(client).unsent.pop_front()
            && self.is_held(backlog, id)
        {
            self.hand_back(backlog, id, failure);
        }
    }

    pub(super) fn hand_back_tag(&mut self, id: SessionId, tag: u64, failure: Unreadable) {
        if let Some(Held { backlog, id, .. }) = self.let_go(id, tag) {
            self.hand_back(backlog, id, failure);
        }
    }

    /// For a client that is about to be disconnected, and has got only so many deliveries.
    pub(super) fn take_back_after(&mut self, client: ClientId, handed_over: u64) {
        let mut unsent = Vec::new();
        for Session { unacked, .. } in self.sessions.client(client).sessions.values_mut() {
            let tags = unacked.tags_after(handed_over);
            unsent.extend(tags.into_iter().filter_map(|tag| unacked.take(tag)));
        }
        unsent.sort_unstable_by_key(|held| held.number);
        for Held { backlog, id, .. } in unsent {
            if self.is_held(backlog, id) {
                self.commit_step(backlog, id, Step::TakenBack);
            }
        }
    }

    /// Frees the delivery's share of the prefetch, and returns it if its message is still there.
    #[inline]
    fn let_go(&mut self, id: SessionId, tag: u64) -> Option<Held> {
        let held = self.sessions.get(id).unacked.take(tag)?;
        self.free_prefetch(id, held.subscriber, 1);
        self.is_held(held.backlog, held.id).then_some(held)
    }

    fn free_prefetch(&mut self, id: SessionId, subscriber: Option<SubscriberId>, count: u64) {
        let Some(subscriber) = subscriber else { return };
        let session = self.sessions.get(id);
        session.shared_unacked -= count;
        if std::mem::take(&mut session.starved) {
            self.offer_turns(id);
        }
        self.acknowledged_by(subscriber, count);
    }

    pub(super) fn requeue_all(&mut self, id: SessionId) -> Reply {
        for tag in self.sessions.get(id).unacked.open_up_to(u64::MAX) {
            self.settle_tag(id, tag, Verdict::Requeue);
        }
        Reply::Done
    }

    /// Sets the session's timer for `deadline`, if that is earlier than it is set for.
    #[inline]
    pub(super) fn expect_acknowledgement(&mut self, id: SessionId, deadline: Timestamp) {
        let armed = &mut self.sessions.get(id).armed;
        if armed.is_none_or(|armed| deadline < armed) {
            if let Some(later) = armed.replace(deadline) {
                self.timers.remove(&(later, Timer::Acknowledgement(id)));
            }
            self.timers.insert((deadline, Timer::Acknowledgement(id)));
        }
    }

    pub(crate) fn check_acknowledgements(&mut self, id: SessionId) {
        let session = self.sessions.get(id);
        session.armed = None;
        match session.unacked.open().map(|held| held.deadline).min() {
            Some(deadline) if deadline <= self.now() => {
                let detail = format!(
                    "delivery acknowledgement on channel {} timed out. Acknowledge sooner, \
                     or raise x-consumer-timeout or --consumer-timeout",
                    id.number,
                );
                self.fail(id, Origin::default(), Fault::precondition(detail));
            }
            Some(deadline) => self.expect_acknowledgement(id, deadline),
            None => {}
        }
    }
}
