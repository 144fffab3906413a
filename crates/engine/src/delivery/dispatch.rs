//! Who gets which message. Every way of consuming asks `next_for`, so all obey the same rules.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fanq_model::{BacklogId, GroupId, MessageId, Side, Timestamp};

use crate::SubscriberId;
use crate::backlog::Backlog;
use crate::backlog::consumers::{Consumer, Consumers, Interest, Interests};
use crate::backlog::selector::SelectorId;
use crate::backlog::shelf::Rank;
use crate::engine::{Engine, SLICE};
use crate::messages::Messages;
use crate::messages::chunk::Stored;
use crate::messages::name::Label;
use crate::record::{Cause, Fate, Step};
use crate::refusal::Refusal;

/// Which of a backlog's ready messages a consumer may take. Each `None` means any.
#[derive(Clone, Debug, Default)]
pub(crate) struct MessageChoice {
    pub(crate) channel: Option<Label>,
    /// The subscriber whose claim says which, and whether that holds also without a tag header.
    pub(crate) tags: Option<(SubscriberId, bool)>,
    pub(crate) selector: Option<SelectorId>,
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
    pub(super) fn tags_in<'a>(&self, backlog: &'a Backlog) -> Option<&'a [Label]> {
        let (id, _) =
            self.tags.filter(|&(_, is_listed)| is_listed || backlog.placing.tag_match.is_some())?;
        backlog.consumers.claims.of(id).map(|(_, taken)| taken)
    }

    /// Every message that it may take is of one of these. `None` if it takes any.
    fn interests(&self, backlog: &Backlog) -> Option<Interests> {
        let narrow = self
            .selector
            .map(Interest::Selector)
            .or_else(|| self.channel.clone().map(Interest::Channel));
        let of_tags = || Some(self.tags_in(backlog)?.iter().cloned().map(Interest::Tag).collect());
        narrow.map(|interest| Interests::from_iter([interest])).or_else(of_tags)
    }

    #[inline]
    pub(super) fn first_in(&self, backlog: &Backlog, messages: &Messages) -> Next<MessageId> {
        match self.first_up_to(backlog.placing.top_level, backlog, messages) {
            Next::Message((Reverse(1), high)) if backlog.placing.is_quorum => {
                match self.first_up_to(0, backlog, messages) {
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
    fn first_up_to(&self, level: u8, backlog: &Backlog, messages: &Messages) -> Next<Rank> {
        let selector =
            backlog.selectors.as_deref().zip(self.selector).map(|(all, id)| (all, all.get(id)));
        let ready = selector.map_or(&backlog.ready, |(_, selector)| &selector.ready);
        let first = match (&self.channel, self.tags_in(backlog)) {
            (Some(None), _) => ready.all.next_in(None, level),
            (Some(Some(name)), _) => {
                let stored = messages.classes.channels.get(name.as_bytes());
                stored.and_then(|name| ready.all.next_in(Some(name.clone()), level))
            }
            (None, None) => ready.all.next(level),
            (None, Some(tags)) => ready.next_of(tags, level, &backlog.placing, messages),
        };
        // While a pass is under way, a match goes out only if nothing unseen could come before it.
        match (first, selector.and_then(|(all, selector)| all.first_unseen(selector))) {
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
                self.serve_consumers(id);
                self.trim(id);
                // What went may have been what held up an ordered channel.
                while self.consumers_of(id).are_owed_a_round() {
                    self.serve_consumers(id);
                }
                let sweep = self.sweep_selectors(id);
                self.arm(id, sweep);
                // Cleared last, so that serving a backlog does not list it again.
                let group = self.state.groups.get_mut(id.group).expect("looked up above");
                group.observe_flow(self.state.now);
                let backlog = &mut group.backlogs[id.side as usize];
                backlog.touched = false;
                backlog.histories.shrink();
            }
        }
    }

    fn serve_consumers(&mut self, id: BacklogId) {
        let mut at = 0;
        let mut undecided = BTreeSet::new();
        self.consumers_of(id).wake();
        loop {
            let (backlog, messages) = (
                self.state.groups.backlog_mut(id).expect("a backlog that is served"),
                &self.state.messages,
            );
            let may_have_any =
                !backlog.ready.all.is_empty() || messages.claim_of(id.group).is_some();
            let Some((consumer, is_last, awaited)) =
                may_have_any.then(|| backlog.consumers.start_turn(at)).flatten()
            else {
                break;
            };
            let served = match consumer {
                Consumer::Poll(poll) => self.serve_poll(poll),
                Consumer::Subscriber(subscriber) => {
                    let is_alone = is_last || backlog.is_sole_claimant(subscriber, messages);
                    self.serve_subscriber(subscriber, is_alone)
                }
            };
            match served {
                Served::Left => {}
                Served::Took => self.consumers_of(id).rotate(at),
                Served::Nothing | Served::Unknown => {
                    undecided.extend(matches!(served, Served::Unknown).then_some(consumer));
                    at += usize::from(!self.rest(id, at, consumer));
                }
            }
            if let Some(interest) = awaited.filter(|it| self.is_still_wanted(id, it)) {
                at = self.consumers_of(id).pass_on(interest).map_or(at, |woken| woken.min(at));
            }
        }
        for poll in std::mem::take(&mut self.consumers_of(id).overdue) {
            match (undecided.contains(&Consumer::Poll(poll)), self.check_readable(id)) {
                (false, _) => self.answer_poll(poll, Ok(Vec::new())),
                (true, Ok(())) if !self.is_stopping => self.consumers_of(id).overdue.push(poll),
                // An empty answer would say that nothing matches.
                (true, Ok(())) => self.answer_poll(poll, Err(Refusal::Stopping)),
                (true, Err(unreadable)) => self.answer_poll(poll, Err(unreadable)),
            }
        }
    }

    fn is_still_wanted(&self, id: BacklogId, interest: &Interest) -> bool {
        self.group_of(id).backlog(id.side).has_ready(interest, &self.state.messages)
    }

    /// Makes the consumer at this place idle, if nothing of its interests is ready.
    fn rest(&mut self, id: BacklogId, at: usize, consumer: Consumer) -> bool {
        let choice = match consumer {
            Consumer::Poll(poll) => &self.polls[&poll].want,
            Consumer::Subscriber(subscriber) => self.sessions.choice_of(subscriber),
        };
        let interests = choice.interests(self.group_of(id).backlog(id.side));
        let absent =
            interests.filter(|all| !all.iter().any(|interest| self.is_still_wanted(id, interest)));
        absent.map(|interests| self.consumers_of(id).rest(at, interests)).is_some()
    }

    /// The message that such a consumer would get now. Those ahead of it that may no longer be
    /// delivered are disposed of on the way.
    #[inline]
    pub(crate) fn next_for(&mut self, id: BacklogId, want: &MessageChoice) -> Next {
        for _ in 0..SLICE {
            let group = self.group_of(id);
            let backlog = group.backlog(id.side);
            let settings = &group.info.settings;
            let paused = id.side == Side::Live && (settings.paused || !settings.enabled);
            let in_flight = backlog.tally.total().leased;
            if paused || self.limits.max_in_flight.is_some_and(|most| in_flight >= most) {
                return Next::Nothing;
            }
            let is_backfilling =
                id.side == Side::Live && self.state.messages.claim_of(id.group).is_some();
            if is_backfilling || self.holds_deliveries(id) || self.sessions.is_returning_to(id) {
                return Next::Unknown;
            }
            let message = match want.first_in(backlog, &self.state.messages) {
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
            let channel = message.class.channel.as_ref();
            if ordered && channel.is_some_and(|channel| backlog.tally.is_busy(channel)) {
                if want.channel.is_some() {
                    return Next::Nothing;
                }
                let backlog = self.state.groups.backlog_mut(id).expect("looked up above");
                backlog.park(want.selector, &message);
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
    pub(crate) fn consumers_of(&mut self, id: BacklogId) -> &mut Consumers {
        &mut self.touch(id).consumers
    }

    /// Before a group is deleted.
    pub(crate) fn dismiss_consumers(&mut self, group: GroupId, why: &Refusal) {
        self.stop_retrying(group);
        for id in Side::ALL.map(|side| group.side(side)) {
            self.disarm(id);
            self.end_stall(id);
            for poll in self.consumers_of(id).polls.clone() {
                self.answer_poll(poll, Err(why.clone()));
            }
            for subscriber in self.consumers_of(id).subscribers.clone() {
                self.unsubscribe(subscriber, true);
            }
        }
    }
}
