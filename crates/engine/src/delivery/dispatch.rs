//! Who gets which message. Every way of consuming asks `next_for`, so all obey the same rules.

use std::cmp::Reverse;

use fanq_filter::Filter;
use fanq_model::{BacklogId, GroupId, MessageId, Side, Timestamp};

use crate::backlog::Backlog;
use crate::backlog::consumers::{Consumer, Consumers};
use crate::backlog::shelf::Rank;
use crate::backlog::tags::{TagChoice, TagRule};
use crate::engine::{Engine, SLICE};
use crate::messages::chunk::Stored;
use crate::messages::class::Label;
use crate::record::{Cause, Fate, Step};
use crate::refusal::Refusal;
use crate::state::group::Group;

/// Which of a backlog's ready messages a consumer may take. Each `None` means any.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageChoice {
    pub(crate) channel: Option<Label>,
    pub(crate) tags: Option<TagChoice>,
    pub(crate) selector: Option<Filter>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    pub(crate) id: MessageId,
    pub(crate) stored: Stored,
    /// Deliveries so far.
    pub(crate) count: u32,
    pub(crate) expires_at: Option<Timestamp>,
}

pub(crate) enum Next<T = Offer> {
    Message(T),
    Nothing,
    /// Work that goes in slices must get further first; it will touch the backlog again.
    Unknown,
}

/// What came of one consumer's turn.
pub(crate) enum Served {
    /// It has no room for more, and is off the list.
    Left,
    /// It took something, and goes behind the others.
    Took,
    Nothing,
    Unknown,
}

impl MessageChoice {
    #[inline]
    pub(super) fn first_in(&mut self, group: &Group, backlog: &Backlog) -> Next<MessageId> {
        match self.first_up_to(backlog.placing.top_level, group, backlog) {
            Next::Message((Reverse(1), high)) if backlog.placing.is_quorum => {
                match self.first_up_to(0, group, backlog) {
                    Next::Message((_, normal)) => Next::Message(quorum_pick(backlog, high, normal)),
                    Next::Nothing | Next::Unknown => Next::Message(high),
                }
            }
            Next::Message((_, id)) => Next::Message(id),
            Next::Nothing => Next::Nothing,
            Next::Unknown => Next::Unknown,
        }
    }

    #[inline]
    fn first_up_to(&mut self, level: u8, group: &Group, backlog: &Backlog) -> Next<Rank> {
        let settings = &group.queue.settings;
        let selector = self.selector.as_ref().map(|filter| &backlog.selectors[filter]);
        let ready = selector.map_or(&backlog.ready, |selector| &selector.ready);
        let by_tag = |choice: &&mut TagChoice| {
            settings.tag_header.is_some() || matches!(choice.rule, TagRule::Only(_))
        };
        let first = match (&self.channel, self.tags.as_mut().filter(by_tag)) {
            (Some(channel), _) => ready.all.next_in(channel, level),
            (None, None) => ready.all.next(level),
            (None, Some(choice)) => {
                let mode = settings.tag_match.unwrap_or_default();
                ready.next_of(choice.among(&backlog.seen_tags, mode), level)
            }
        };
        // While a pass is under way, a match goes out only if nothing unseen could come before it.
        match (first, selector.and_then(|selector| selector.unseen.first())) {
            (None, None) => Next::Nothing,
            (Some(rank), None) => Next::Message(rank),
            (Some(rank), Some(unseen)) if rank < (Reverse(level), unseen) => Next::Message(rank),
            (_, Some(_)) => Next::Unknown,
        }
    }
}

/// In a quorum queue, a high priority overtakes on two turns of every three, and never a message
/// that was out before.
fn quorum_pick(backlog: &Backlog, high: MessageId, normal: MessageId) -> MessageId {
    match [high, normal].map(|id| backlog.history(id).count > 0) {
        [true, false] => high,
        [false, true] => normal,
        [false, false] if backlog.departures % 3 < 2 => high,
        _ => high.min(normal),
    }
}

impl Engine {
    #[inline]
    pub(crate) fn dispatch(&mut self) {
        while let Some(id) = self.state.groups.touched.pop() {
            if let Some(group) = self.state.groups.get(id.group) {
                self.changes.note(group.queue.id);
                // First, since whoever waits for a pass must be woken even if its messages go.
                self.continue_passes(id);
                // Consumers come before limits: a ready one gets what could not have waited.
                self.serve_takers(id);
                self.trim(id);
                let sweep = self.sweep_selectors(id);
                self.arm(id, sweep);
                // Cleared last, so that serving a backlog does not list it again.
                let backlog = self.state.groups.backlog_mut(id).expect("looked up above");
                backlog.touched = false;
                backlog.histories.shrink();
            }
        }
    }

    fn serve_takers(&mut self, id: BacklogId) {
        let mut at = 0;
        let mut undecided = Vec::new();
        let apart = self.takers_share_no_tag(id);
        loop {
            let backlog = self.group_of(id).backlog(id.side);
            let backfilling = self.state.messages.claim_of(id.group).is_some();
            let turn =
                backlog.consumers.turn(at).filter(|_| backfilling || !backlog.ready.all.is_empty());
            let Some((taker, is_last)) = turn else { break };
            let served = match taker {
                Consumer::Poll(poll) => self.serve_poll(poll),
                Consumer::Subscriber(subscriber) => {
                    self.serve_subscriber(subscriber, is_last || apart)
                }
            };
            match served {
                Served::Left => {}
                Served::Took => self.takers_of(id).rotate(at),
                Served::Nothing => at += 1,
                Served::Unknown => {
                    undecided.push(taker);
                    at += 1;
                }
            }
        }
        for poll in std::mem::take(&mut self.takers_of(id).overdue) {
            match (undecided.contains(&Consumer::Poll(poll)), self.check_readable(id)) {
                (false, _) => self.answer_poll(poll, Ok(Vec::new())),
                (true, Ok(())) if !self.is_stopping => self.takers_of(id).overdue.push(poll),
                // An empty answer would say that nothing matches.
                (true, Ok(())) => self.answer_poll(poll, Err(Refusal::Stopping)),
                (true, Err(unreadable)) => self.answer_poll(poll, Err(unreadable)),
            }
        }
    }

    /// The message that such a consumer would get now. Those ahead of it that may no longer be
    /// delivered are disposed of on the way.
    #[inline]
    pub(crate) fn next_for(&mut self, id: BacklogId, want: &mut MessageChoice) -> Next {
        for _ in 0..SLICE {
            let group = self.group_of(id);
            let backlog = group.backlog(id.side);
            let paused = id.side == Side::Live && !group.info.settings.enabled;
            let in_flight = backlog.tally.total().leased;
            if paused || self.limits.max_in_flight.is_some_and(|most| in_flight >= most) {
                return Next::Nothing;
            }
            let is_backfilling =
                id.side == Side::Live && self.state.messages.claim_of(id.group).is_some();
            if is_backfilling || self.holds_deliveries(id) {
                return Next::Unknown;
            }
            let message = match want.first_in(group, backlog) {
                Next::Message(first) => self.state.messages.held(first),
                Next::Nothing => return Next::Nothing,
                Next::Unknown => return Next::Unknown,
            };
            let offer = Offer {
                id: message.id,
                stored: message.stored,
                count: backlog.history(message.id).count,
                expires_at: backlog.expiry(&message),
            };
            let ordered = id.side == Side::Live && group.queue.settings.ordered;
            let channel = message.class.channel.as_deref();
            if ordered && channel.is_some_and(|channel| backlog.tally.is_busy(channel)) {
                if want.channel.is_some() {
                    return Next::Nothing;
                }
                let backlog = self.state.groups.backlog_mut(id).expect("looked up above");
                backlog.park(want.selector.as_ref(), &message);
            } else if offer.expires_at.is_some_and(|expiry| expiry <= self.now()) {
                self.commit_step(id, offer.id, Step::Removed(Fate::Expired));
            } else if backlog.placing.wait_ends(&message).is_some_and(|end| end < self.now()) {
                self.evict(id, offer.id, Cause::Expired);
            } else if group.exhausts(id.side, offer.count) {
                // The maximum was lowered while the message waited.
                self.evict(id, offer.id, Cause::DeliveryLimit);
            } else {
                return Next::Message(offer);
            }
        }
        self.arm_for(id, self.now());
        Next::Unknown
    }

    /// For a backlog that exists. It is listed for the next dispatch.
    #[inline]
    pub(crate) fn touch(&mut self, id: BacklogId) -> &mut Backlog {
        self.state.groups.touch(id).expect("consumers and timers go before their group").0
    }

    #[inline]
    pub(crate) fn takers_of(&mut self, id: BacklogId) -> &mut Consumers {
        &mut self.touch(id).consumers
    }

    /// Before a group is deleted.
    pub(crate) fn dismiss_consumers(&mut self, group: GroupId, why: &Refusal) {
        self.stop_retrying(group);
        for id in Side::ALL.map(|side| group.side(side)) {
            self.disarm(id);
            self.end_stall(id);
            for poll in self.takers_of(id).polls().collect::<Vec<_>>() {
                self.answer_poll(poll, Err(why.clone()));
            }
            for subscriber in self.takers_of(id).subscribers.clone() {
                self.unsubscribe(subscriber, true);
            }
        }
    }
}
