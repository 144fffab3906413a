//! Who gets which message. Every way of consuming asks `next_for`, so all obey the same rules.

use crate::chunk::Stored;
use crate::class::Label;
use crate::engine::{Engine, SLICE};
use crate::ids::{BacklogId, GroupId, MessageId, Side, Timestamp};
use crate::record::Step;
use crate::refusal::Refusal;
use crate::takers::Takers;

/// Which of a backlog's ready messages a consumer may take.
#[derive(Clone, Debug, Default)]
pub(crate) struct Want {
    /// `None` means any.
    pub(crate) channel: Option<Label>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) id: MessageId,
    pub(crate) stored: Stored,
    /// Deliveries so far.
    pub(crate) count: u32,
    pub(crate) expires_at: Option<Timestamp>,
}

pub(crate) enum Next {
    Message(Offer),
    Nothing,
    /// Work that goes in slices must get further first; it will touch the backlog again.
    Unknown,
}

/// What came of one consumer's turn.
pub(crate) enum Served {
    /// It has all that it wanted, and is off the list.
    Left,
    Nothing,
    Unknown,
}

impl Engine {
    pub(crate) fn dispatch(&mut self) {
        while let Some(id) = self.state.groups.touched.pop() {
            if self.state.groups.get(id.group).is_some() {
                self.serve_takers(id);
                self.arm(id);
                // Cleared last, so that serving a backlog does not list it again.
                let backlog = self.state.groups.backlog_mut(id).expect("looked up above");
                backlog.touched = false;
                backlog.shrink();
            }
        }
    }

    fn serve_takers(&mut self, id: BacklogId) {
        let mut at = 0;
        let mut undecided = Vec::new();
        loop {
            let backlog = self.group_of(id).backlog(id.side);
            let Some(&poll) = backlog.takers.turns.get(at).filter(|_| !backlog.shelf.is_empty())
            else {
                break;
            };
            match self.serve_poll(poll) {
                Served::Left => continue,
                Served::Nothing => {}
                Served::Unknown => undecided.push(poll),
            }
            at += 1;
        }
        for poll in std::mem::take(&mut self.takers_of(id).overdue) {
            if undecided.contains(&poll) {
                self.takers_of(id).overdue.push(poll);
            } else {
                self.answer_poll(poll, Ok(Vec::new()));
            }
        }
    }

    /// The message that such a consumer would get now.
    #[inline]
    pub(crate) fn next_for(&mut self, id: BacklogId, want: &Want) -> Next {
        for _ in 0..SLICE {
            let group = self.group_of(id);
            let backlog = group.backlog(id.side);
            let paused = id.side == Side::Live && !group.info.settings.enabled;
            let in_flight = backlog.tally.total.leased;
            if paused || self.limits.max_in_flight.is_some_and(|most| in_flight >= most) {
                return Next::Nothing;
            }
            let next = match &want.channel {
                None => backlog.shelf.next(),
                Some(channel) => backlog.shelf.next_in(channel, 0),
            };
            let Some((_, message)) = next else { return Next::Nothing };
            let message = self.state.messages.held(message);
            let offer = Offer {
                id: message.id,
                stored: message.stored,
                count: backlog.history(message.id).count,
                expires_at: group.expiry(&message),
            };
            if offer.expires_at.is_some_and(|expiry| expiry <= self.now()) {
                return Next::Unknown;
            }
            // The maximum was lowered while the message waited.
            if !group.exhausts(id.side, offer.count) {
                return Next::Message(offer);
            }
            self.commit_step(id, offer.id, Step::Exhausted);
        }
        self.arm_for(id, self.now());
        Next::Unknown
    }

    /// For a backlog that exists. It is listed for the next dispatch.
    pub(crate) fn takers_of(&mut self, id: BacklogId) -> &mut Takers {
        &mut self.state.groups.touch(id).expect("consumers leave before their group").0.takers
    }

    /// Before a group is deleted.
    pub(crate) fn dismiss_consumers(&mut self, group: GroupId, why: &Refusal) {
        for id in Side::ALL.map(|side| group.side(side)) {
            self.disarm(id);
            for poll in std::mem::take(&mut self.takers_of(id).turns) {
                self.answer_poll(poll, Err(why.clone()));
            }
        }
    }
}
