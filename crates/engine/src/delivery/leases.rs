//! What the holder of a receipt can do, and what happens when a lease ends.

use std::time::Duration;

use fanq_model::{BacklogId, Lease, LeaseSerial, MessageId, Side, Source, Timestamp};

use crate::backlog::histories::History;
use crate::engine::Engine;
use crate::record::{Cause, Fate, Step};
use crate::refusal::Refusal;

impl Engine {
    /// One result for each lease, in order.
    pub fn delete(
        &mut self,
        source: Source,
        leases: &[Lease],
    ) -> Result<Vec<Result<(), Refusal>>, Refusal> {
        let backlog = self.resolve_shared(source)?;
        let delete = |&lease: &Lease| {
            self.check_receipt(backlog, lease)?;
            self.commit_step(backlog, lease.message, Step::Removed(Fate::Deleted));
            Ok(())
        };
        Ok(leases.iter().map(delete).collect())
    }

    /// Hides each message for its span from now, and says until when. Zero releases it.
    pub fn extend(
        &mut self,
        source: Source,
        leases: &[(Lease, Duration)],
    ) -> Result<Vec<Result<Timestamp, Refusal>>, Refusal> {
        let backlog = self.resolve_shared(source)?;
        let extend = |&(lease, span): &(Lease, Duration)| {
            let (history, expiry) = self.check_receipt(backlog, lease)?;
            let mut until = self.now() + span;
            if !span.is_zero() {
                if history.leased_until.is_none() && self.is_behind_a_lease(backlog, lease.message)
                {
                    return Err(Refusal::StaleReceipt);
                }
                self.commit_step(backlog, lease.message, Step::Extended { until });
            } else if history.leased_until.is_some() {
                until = self.end_lease(backlog, lease.message);
            }
            Ok(until.min(expiry))
        };
        Ok(leases.iter().map(extend).collect())
    }

    /// Undoes deliveries that could not be handed over, so that they do not count.
    pub fn take_back(&mut self, source: Source, leases: impl IntoIterator<Item = Lease>) {
        let Ok(backlog) = self.resolve(source) else { return };
        for lease in leases {
            if self.check_receipt(backlog, lease).is_ok() {
                self.commit_step(backlog, lease.message, Step::TakenBack);
            }
        }
    }

    /// Says from when the message can be delivered again.
    pub(crate) fn end_lease(&mut self, backlog: BacklogId, id: MessageId) -> Timestamp {
        let group = self.group_of(backlog);
        let count = group.backlog(backlog.side).history(id).count;
        if group.exhausts(backlog.side, count) {
            self.evict(backlog, id, Cause::DeliveryLimit);
        } else if let Some(backoff) =
            group.info.settings.backoff.filter(|_| backlog.side == Side::Live)
        {
            let until = self.now() + backoff.after(count, id);
            self.commit_step(backlog, id, Step::Delayed { until });
            return until;
        } else {
            self.commit_step(backlog, id, Step::Released);
        }
        self.now()
    }

    /// Whether its channel is ordered, and has a message out.
    fn is_behind_a_lease(&self, id: BacklogId, message: MessageId) -> bool {
        let group = self.group_of(id);
        let channel = self.state.messages.held(message).class.channel.as_ref();
        id.side == Side::Live
            && group.queue.settings.ordered
            && channel.is_some_and(|channel| {
                group.backlog(id.side).tally.of(channel.as_str(), &self.state.messages).leased > 0
            })
    }

    /// Returns the message's history, and when it expires.
    fn check_receipt(&self, id: BacklogId, lease: Lease) -> Result<(History, Timestamp), Refusal> {
        let group = self.group_of(id);
        let history = group.backlog(id.side).history(lease.message);
        // A lease without a deadline is a session's, or holds the message for a dead-letter exchange.
        let taken = history.leased_until == Some(Timestamp::NEVER);
        if history.serial != lease.serial || lease.serial == LeaseSerial::NONE || taken {
            return Err(Refusal::StaleReceipt);
        }
        let expiry = group.backlog(id.side).expiry(&self.state.messages.held(lease.message));
        let expiry = expiry.unwrap_or(Timestamp::NEVER);
        if self.now() < expiry { Ok((history, expiry)) } else { Err(Refusal::StaleReceipt) }
    }
}
