//! What each step does to one message of one backlog.

use fanq_model::{BacklogId, LeaseSerial, MessageId, Side, Timestamp};

use super::{NO_MESSAGE, State};
use crate::backlog::Death;
use crate::format::codec::Decoded;
use crate::history::trail::Departure;
use crate::record::{Fate, Step};

impl State {
    #[inline]
    pub(crate) fn step(&mut self, of: BacklogId, id: MessageId, step: Step) -> Decoded<()> {
        let (backlog, queue) = self.groups.touch(of)?;
        let message = self.messages.get(id).ok_or(NO_MESSAGE)?;
        match step {
            Step::Leased { serial, until } => {
                self.last.lease = LeaseSerial(self.last.lease.0.max(serial.0));
                backlog.ledger.delivered += 1;
                backlog.deliveries.not_pushed += u64::from(serial != LeaseSerial::NONE);
                let mut is_repeat = false;
                backlog.revise(&message, |history| {
                    is_repeat = history.count > 0;
                    history.count = history.count.saturating_add(1);
                    history.serial = serial;
                    history.leased_until = Some(until);
                })?;
                backlog.deliveries.repeated += u64::from(is_repeat);
                Ok(())
            }
            Step::Extended { until } => {
                backlog.revise(&message, |history| history.leased_until = Some(until))
            }
            Step::Released => backlog.revise(&message, |history| history.leased_until = None),
            Step::TakenBack => {
                backlog.ledger.delivered = backlog.ledger.delivered.saturating_sub(1);
                backlog.revise(&message, |history| {
                    history.count = history.count.saturating_sub(1);
                    history.leased_until = None;
                })
            }
            Step::Buried(cause) => {
                let count = backlog.remove(&message, Fate::DeadLettered)?.count;
                let (dead, _) = self.groups.touch(of.group.side(Side::Dead))?;
                dead.add(&message)?;
                dead.ledger.accepted += 1;
                dead.deaths.insert(id, Death { cause, at: self.now });
                dead.revise(&message, |history| history.count = count)
            }
            Step::Removed(fate) => {
                let history = self.histories.get_mut(queue).filter(|_| of.side != Side::Unmatched);
                let cause =
                    history.as_ref().and_then(|_| backlog.deaths.get(&id)).map(|it| it.cause);
                let deliveries = backlog.remove(&message, fate)?.count;
                if let Some(history) = history {
                    history.note(of.group, id, Departure { fate, cause, deliveries, at: self.now });
                }
                self.messages.release(id);
                if of.side == Side::Unmatched && fate == Fate::Discarded {
                    self.queue_mut(queue)?.dropped += 1;
                }
                Ok(())
            }
            Step::Delayed { until } => backlog.delay(&message, Some(until)),
            Step::Due => backlog.delay(&message, None),
            Step::PendingDeadLetter(cause) => {
                backlog
                    .revise(&message, |history| history.leased_until = Some(Timestamp::NEVER))?;
                backlog.deaths.insert(id, Death { cause, at: self.now });
                Ok(())
            }
            Step::Renewed { from } => backlog.renew(&message, from),
            Step::Redriven => {
                backlog.remove(&message, Fate::Rescued)?;
                let (live, _) = self.groups.touch(of.group.side(Side::Live))?;
                live.ledger.redriven += 1;
                live.add(&message)
            }
            Step::Backfilled | Step::Rematched => {
                let ledger = &mut backlog.ledger;
                *(if step == Step::Rematched {
                    &mut ledger.redriven
                } else {
                    &mut ledger.accepted
                }) += 1;
                backlog.add(&self.messages.hold(id).ok_or(NO_MESSAGE)?)
            }
        }
    }
}
