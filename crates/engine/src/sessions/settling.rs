//! Acknowledging, requeueing and rejecting deliveries, and the time allowed for it.

use super::publishing::Mode;
use super::unacked::Held;
use super::{Fault, Handled, Origin, Reply, SessionId, Verdict};
use crate::engine::Engine;
use crate::ids::Timestamp;
use crate::record::{Cause, Fate, Step};
use crate::timers::Timer;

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
            return Err(Fault::precondition(format!("unknown delivery tag {tag}")));
        }
        if multiple {
            for tag in unacked.open_up_to(if all { u64::MAX } else { tag }) {
                self.settle_or_stage(id, tag, verdict);
            }
        } else {
            self.settle_or_stage(id, tag, verdict);
        }
        Ok(())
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
            Verdict::Requeue => _ = self.end_lease(backlog, id),
            Verdict::Reject => self.discard(backlog, id, Cause::Rejected),
        }
    }

    pub(super) fn set_aside(&mut self, id: SessionId, tag: u64) {
        if let Some(Held { backlog, id, .. }) = self.let_go(id, tag) {
            self.commit_step(backlog, id, Step::Buried(Cause::Unreadable));
        }
    }

    /// Frees the delivery's share of the prefetch, and returns it if its message is still there.
    #[inline]
    fn let_go(&mut self, id: SessionId, tag: u64) -> Option<Held> {
        let session = self.sessions.get(id);
        let held = session.unacked.take(tag)?;
        if let Some(subscriber) = held.subscriber {
            session.shared_unacked -= 1;
            if std::mem::take(&mut session.starved) {
                self.offer_turns(id);
            }
            self.acknowledged_by(subscriber);
        }
        self.is_held(held.backlog, held.id).then_some(held)
    }

    pub(super) fn recover(&mut self, id: SessionId) -> Reply {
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
