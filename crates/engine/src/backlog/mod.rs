//! The messages that one group holds on one side, and the state of each.
//!
//! Invariant: a member is ready, delayed or leased, and the tally counts it as such. These methods
//! make the transitions that records describe; they decide nothing.

pub(crate) mod consumers;
pub(crate) mod delays;
mod expiries;
pub(crate) mod histories;
mod parking;
mod placing;
mod purge;
mod ready;
pub(crate) mod renewals;
pub(crate) mod selector;
pub(crate) mod shelf;
pub(crate) mod tags;
pub(crate) mod tally;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_model::{MessageId, Timestamp};
use foldhash::HashMap;

use self::consumers::Consumers;
use self::delays::Delays;
use self::expiries::Expiries;
use self::histories::{Histories, History};
use self::parking::Parked;
use self::ready::Ready;
use self::tally::{Ledger, Standing, Tally};
use crate::backlog::consumers::Interest;
use crate::backlog::selector::Selectors;
use crate::format::codec::{BadRecord, Decoded};
use crate::id_set::IdSet;
use crate::messages::name::Name;
use crate::messages::{Message, Messages};
use crate::record::{Cause, Fate};

pub(crate) use self::placing::Placing;

/// Why and when a message became a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Death {
    pub cause: Cause,
    pub at: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) placing: Placing,
    pub(crate) members: IdSet,
    pub(crate) ready: Ready,
    pub(crate) histories: Histories,
    pub(crate) deadlines: BTreeSet<(Timestamp, MessageId)>,
    pub(crate) delays: Delays,
    /// On the live side, of the members that are on their way to a dead-letter exchange.
    pub(crate) deaths: HashMap<MessageId, Death>,
    pub(crate) expiries: Expiries,
    pub(crate) tally: Tally,
    pub(crate) ledger: Ledger,
    pub(crate) deliveries: tally::Deliveries,
    /// The rest is not stored. No ready member has a lower id than this.
    pub(crate) ready_from: Cell<MessageId>,
    /// How many members have stopped waiting for their first delivery, since the last purge.
    pub(crate) departures: u64,
    pub(crate) consumers: Consumers,
    /// `None` until the first is asked for.
    pub(crate) selectors: Option<Box<Selectors>>,
    pub(crate) parked: HashMap<Name, Vec<Parked>>,
    /// Whether the backlog is listed for the next dispatch.
    pub(crate) touched: bool,
    /// When its timer is set for.
    pub(crate) armed: Option<Timestamp>,
}

impl Backlog {
    #[inline]
    pub(crate) fn history(&self, id: MessageId) -> History {
        self.histories.get(id)
    }

    #[inline]
    pub(crate) fn standing(&self, id: MessageId, history: History) -> Standing {
        match history.leased_until {
            Some(_) => Standing::Leased,
            None if !self.delays.holds(id) => Standing::Waiting,
            None if history.count == 0 => Standing::Delayed,
            None => Standing::BackingOff,
        }
    }

    pub(crate) fn is_ready(&self, id: MessageId) -> bool {
        self.standing(id, self.history(id)) == Standing::Waiting
    }

    /// Many members may be held ahead of it, and there may be many lanes. It takes the shorter of
    /// the two searches, and the next call goes on from its answer.
    pub(crate) fn oldest_ready(&self) -> Option<MessageId> {
        let lanes = self.ready.all.set_count();
        if lanes <= 1 {
            return self.ready.all.oldest();
        }
        let mut ahead = self.members.iter_from(self.ready_from.get()).take(lanes);
        let oldest = ahead.find(|&id| self.is_ready(id)).or_else(|| self.ready.all.oldest());
        oldest.inspect(|&id| self.ready_from.set(id))
    }

    #[inline]
    pub(crate) fn has_selectors(&self) -> bool {
        self.selectors.as_ref().is_some_and(|selectors| selectors.len() > 0)
    }

    /// Whether any message of this interest is ready, be it parked.
    pub(crate) fn has_ready(&self, interest: &Interest, messages: &Messages) -> bool {
        match interest {
            Interest::Tag(tag) => {
                self.ready.has_tag(tag.as_ref().map_or(&[], Name::as_bytes), messages)
            }
            Interest::Channel(channel) => {
                self.tally.of(channel.as_ref().map_or("", Name::as_str), messages).waiting > 0
            }
            Interest::Selector(id) => {
                self.selectors.as_ref().is_some_and(|it| !it.get(*id).ready.all.is_empty())
            }
        }
    }

    /// Keeps the shelves and the tally in step with a change of standing.
    #[inline(always)] // The standings are mostly constants, and then most of this folds away.
    fn moved(&mut self, message: &Message<'_>, from: Option<Standing>, to: Option<Standing>) {
        if from == to {
            return;
        }
        if from == Some(Standing::Waiting) {
            self.unshelve(message);
        } else if to == Some(Standing::Waiting) {
            self.shelve(message);
        }
        self.tally.shift(message, from, to);
        self.unpark_if_free(&message.class.channel);
    }

    #[inline]
    fn shelve(&mut self, message: &Message<'_>) {
        let place = self.placing.of(message);
        self.ready_from.set(self.ready_from.get().min(message.id));
        self.start_wait(message);
        if self.ready.insert(&place, message.id)
            && let Some(tag) = place.tag
        {
            self.note_tag(tag);
        }
        self.consumers.stir(|| Interest::Tag(place.tag.clone()));
        self.consumers.stir(|| Interest::Channel(place.lane.channel.clone()));
        if let Some(selectors) = &mut self.selectors {
            selectors.for_each_match(message.id, |selector, ready| {
                ready.insert(&place, message.id);
                self.consumers.stir(|| Interest::Selector(selector));
            });
        }
    }

    #[inline]
    fn unshelve(&mut self, message: &Message<'_>) {
        let place = self.placing.of(message);
        self.end_wait(message);
        self.ready.remove(&place, message.id);
        if let Some(selectors) = &mut self.selectors {
            selectors.for_each_match(message.id, |_, ready| ready.remove(&place, message.id));
        }
    }

    /// Adds a member without counting it in the ledger.
    #[inline]
    pub(crate) fn add(&mut self, message: &Message<'_>) -> Decoded<()> {
        if !self.members.insert(message.id) {
            return Err(BadRecord::Inconsistent("a group gets a message twice"));
        }
        if let Some(selectors) = self.selectors.as_mut().filter(|it| it.len() > 0) {
            selectors.unjudged.insert(message.id);
        }
        self.start_retention(message);
        self.moved(message, None, Some(Standing::Waiting));
        Ok(())
    }

    /// Changes a member's history, and makes it ready or not to match.
    #[inline]
    pub(crate) fn revise(
        &mut self,
        message: &Message<'_>,
        change: impl FnOnce(&mut History),
    ) -> Decoded<()> {
        let id = message.id;
        if !self.members.contains(id) {
            return Err(BadRecord::Inconsistent("a lease on a message that the group lacks"));
        }
        let before = self.histories.take(id);
        let mut after = before;
        change(&mut after);
        self.histories.put(id, after);
        self.move_deadline(id, before.leased_until, after.leased_until);
        let from = self.standing(id, before);
        self.note_departure(from, before);
        if after.leased_until.is_some() && self.delays.holds(id) {
            self.delays.remove(id);
        }
        self.moved(message, Some(from), Some(self.standing(id, after)));
        Ok(())
    }

    /// Starts a member's delay, ending any lease, or with `None` ends the delay.
    pub(crate) fn delay(&mut self, message: &Message<'_>, until: Option<Timestamp>) -> Decoded<()> {
        let id = message.id;
        if !self.members.contains(id) || self.delays.holds(id) == until.is_some() {
            return Err(BadRecord::Inconsistent("a delay that cannot start or end"));
        }
        let history = self.histories.take(id);
        let from = self.standing(id, history);
        self.histories.put(id, History { leased_until: None, ..history });
        self.move_deadline(id, history.leased_until, None);
        match until {
            Some(until) => self.delays.insert(id, until),
            None => self.delays.remove(id),
        }
        self.moved(message, Some(from), Some(self.standing(id, self.history(id))));
        Ok(())
    }

    #[inline]
    fn note_departure(&mut self, from: Standing, history: History) {
        self.departures += u64::from(from == Standing::Waiting && history.count == 0);
    }

    #[inline]
    fn move_deadline(&mut self, id: MessageId, from: Option<Timestamp>, to: Option<Timestamp>) {
        if let Some(until) = from.filter(|&until| until != Timestamp::NEVER) {
            self.deadlines.remove(&(until, id));
        }
        if let Some(until) = to.filter(|&until| until != Timestamp::NEVER) {
            self.deadlines.insert((until, id));
        }
    }

    /// Ends a membership. The caller gives up or passes on the hold on the message.
    #[inline]
    pub(crate) fn remove(&mut self, message: &Message<'_>, fate: Fate) -> Decoded<History> {
        let id = message.id;
        if !self.members.remove(id) {
            return Err(BadRecord::Inconsistent("a group loses a message that it lacks"));
        }
        let history = self.histories.take(id);
        let from = self.standing(id, history);
        self.note_departure(from, history);
        self.end_retention(message);
        match from {
            Standing::Waiting => {}
            Standing::Leased => self.move_deadline(id, history.leased_until, None),
            Standing::Delayed | Standing::BackingOff => self.delays.remove(id),
        }
        if !self.deaths.is_empty() {
            self.deaths.remove(&id);
        }
        self.moved(message, Some(from), None);
        if let Some(selectors) = &mut self.selectors {
            selectors.forget(id);
        }
        self.ledger.delivered += u64::from(fate == Fate::Consumed);
        *match fate {
            Fate::Deleted | Fate::Consumed => &mut self.ledger.deleted,
            Fate::Expired => &mut self.ledger.expired,
            Fate::DeadLettered => &mut self.ledger.dead_lettered,
            Fate::Discarded | Fate::Rejected | Fate::Overflowed => &mut self.ledger.discarded,
            Fate::Moved | Fate::Erased | Fate::Purged => &mut self.ledger.purged,
            Fate::Rescued => &mut self.ledger.rescued,
        } += 1;
        Ok(history)
    }
}
