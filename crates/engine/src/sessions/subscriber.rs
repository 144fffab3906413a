//! A running consumer: when it has room for a message, and handing it one.

use std::time::Duration;

use super::unacked::Held;
use super::{ClientId, Delivered, Notice, Recipient, SessionId, SubscriberId};
use crate::dispatch::{Next, Offer, Served, Want};
use crate::engine::Engine;
use crate::ids::{BacklogId, LeaseSerial, Timestamp};
use crate::record::{Fate, Step};
use crate::tags::TagRule;
use crate::takers::Taker;

/// How messages are handed to a consumer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub(super) session: SessionId,
    pub(super) backlog: BacklogId,
    /// How long it may take to acknowledge. `None` if it never does.
    pub(super) ack_within: Option<Duration>,
    /// Whether redeliveries say how many came before.
    pub(super) counts_deliveries: bool,
}

#[derive(Debug)]
pub(super) struct Subscriber {
    pub(super) terms: Terms,
    pub(super) tag: String,
    pub(super) want: Want,
    pub(super) exclusive: bool,
    pub(super) priority: i64,
    /// 0 means no limit.
    pub(super) prefetch: u16,
    pub(super) unacked: u64,
    /// Whether it is among its backlog's turns.
    pub(super) listed: bool,
}

/// What a limit of 0 or more leaves of itself.
fn room(limit: u16, used: u64) -> u64 {
    if limit == 0 { u64::MAX } else { u64::from(limit).saturating_sub(used) }
}

impl Engine {
    #[inline]
    fn subscriber(&mut self, id: SubscriberId) -> &mut Subscriber {
        self.sessions.subscribers.get_mut(&id).expect("a subscriber that is listed")
    }

    /// Gives it one message, or all that it has room for if nobody waits behind it.
    pub(crate) fn serve_subscriber(&mut self, id: SubscriberId, is_last: bool) -> Served {
        let mut want = std::mem::take(&mut self.subscriber(id).want);
        let served = loop {
            let Some(terms) = self.terms_if_room(id) else { break Served::Left };
            match self.next_for(terms.backlog, &mut want) {
                Next::Message(offer) => self.hand_over(terms, Recipient::Subscriber(id), offer),
                Next::Nothing => break Served::Nothing,
                Next::Unknown => break Served::Unknown,
            }
            if !is_last {
                break Served::Took;
            }
        };
        let subscriber = self.subscriber(id);
        subscriber.want = want;
        if matches!(served, Served::Left) {
            subscriber.listed = false;
            let backlog = subscriber.terms.backlog;
            self.takers_of(backlog).remove(Taker::Subscriber(id));
        }
        served
    }

    /// Where a shared limit is in the way, notes that its subscribers must be offered turns again.
    #[inline]
    fn terms_if_room(&mut self, id: SubscriberId) -> Option<Terms> {
        let Subscriber { terms, prefetch, unacked, .. } = *self.subscriber(id);
        let client = self.sessions.client(terms.session.client);
        if client.undrained >= Notice::WINDOW {
            client.starved = true;
            return None;
        }
        let session = client.sessions.get_mut(&terms.session.number)?;
        if terms.ack_within.is_some() && room(session.shared_prefetch, session.shared_unacked) == 0
        {
            session.starved = true;
            return None;
        }
        (room(prefetch, unacked) > 0).then_some(terms)
    }

    #[inline]
    pub(super) fn hand_over(&mut self, terms: Terms, to: Recipient, offer: Offer) {
        let Terms { session: session_id, backlog, .. } = terms;
        let (id, now) = (offer.id, self.now());
        let session = self.sessions.get(session_id);
        session.last_tag += 1;
        let tag = session.last_tag;
        if let Some(span) = terms.ack_within {
            let subscriber = match to {
                Recipient::Subscriber(subscriber) => Some(subscriber),
                Recipient::Get { .. } => None,
            };
            let deadline = now + span;
            session.unacked.push(Held { tag, backlog, id, subscriber, deadline });
            session.shared_unacked += u64::from(subscriber.is_some());
            if session.armed.is_none_or(|armed| deadline < armed) {
                self.expect_acknowledgement(session_id, deadline);
            }
            if let Some(subscriber) = subscriber {
                self.subscriber(subscriber).unacked += 1;
            }
            let (serial, until) = (LeaseSerial::NONE, Timestamp::NEVER);
            self.commit_step(backlog, id, Step::Leased { serial, until });
        } else {
            self.commit_step(backlog, id, Step::Removed(Fate::Consumed));
        }
        let delivered = Delivered {
            to,
            tag,
            redelivered: offer.count > 0 || id <= self.state.last.before_crash,
            earlier_deliveries: if terms.counts_deliveries { offer.count } else { 0 },
            id,
            location: offer.stored.location,
        };
        self.sessions.notify(session_id, Notice::Delivered(delivered));
    }

    /// The subscriber may have been cancelled since.
    #[inline]
    pub(super) fn acknowledged_by(&mut self, id: SubscriberId) {
        let Some(subscriber) = self.sessions.subscribers.get_mut(&id) else { return };
        subscriber.unacked -= 1;
        if !subscriber.listed {
            self.offer_turn(id);
        }
    }

    /// Lists the subscriber, unless it is standing by for a single active one.
    pub(super) fn offer_turn(&mut self, id: SubscriberId) {
        let Subscriber { terms, priority, listed, .. } = *self.subscriber(id);
        let group = self.group_of(terms.backlog);
        let stands_by = group.queue.settings.declaration.single_active_consumer == Some(true)
            && group.backlog(terms.backlog.side).takers.subscribers.first() != Some(&id);
        if !listed && !stands_by {
            self.subscriber(id).listed = true;
            self.takers_of(terms.backlog).enlist(priority, Taker::Subscriber(id));
        }
    }

    pub(super) fn offer_turns(&mut self, session: SessionId) {
        let session = self.sessions.get(session);
        session.rounds += 1;
        let (ids, round) = (session.subscribers.values().copied().collect(), session.rounds);
        self.offer_round(ids, round);
    }

    /// Whoever is served first may take all the room that they share, so the order rotates.
    fn offer_round(&mut self, mut ids: Vec<SubscriberId>, round: usize) {
        let first = round.checked_rem(ids.len()).unwrap_or(0);
        ids.rotate_left(first);
        ids.into_iter().for_each(|id| self.offer_turn(id));
    }

    pub(super) fn drained(&mut self, id: ClientId, cost: u64) {
        let client = self.sessions.client(id);
        client.undrained = client.undrained.saturating_sub(cost);
        if std::mem::take(&mut client.starved) {
            let all = client.sessions.values().flat_map(|session| session.subscribers.values());
            let mut ids: Vec<_> = all.copied().collect();
            ids.sort_unstable();
            client.rounds += 1;
            let round = client.rounds;
            self.offer_round(ids, round);
        }
    }

    /// Its unacknowledged deliveries stay with its session.
    pub(crate) fn unsubscribe(&mut self, id: SubscriberId, by_server: bool) {
        let Some(subscriber) = self.sessions.subscribers.remove(&id) else { return };
        let Terms { session, backlog, .. } = subscriber.terms;
        self.sessions.get(session).subscribers.remove(&subscriber.tag);
        self.sessions.notify(session, Notice::Unsubscribed { subscriber: id, by_server });
        if let Some(selector) = &subscriber.want.selector {
            self.leave_selector(backlog, selector);
        }
        let takers = self.takers_of(backlog);
        takers.subscribers.remove(&id);
        if subscriber.listed {
            takers.remove(Taker::Subscriber(id));
        }
        if let Some(&earliest) = takers.subscribers.first() {
            self.offer_turn(earliest);
        }
        let queue = &self.group_of(backlog).queue;
        let (queue, auto_delete) = (queue.id, queue.settings.declaration.auto_delete);
        self.note_use(queue);
        let left = &mut self.use_of(queue).subscribers;
        *left -= 1;
        if auto_delete && *left == 0 && !by_server {
            self.remove_queue(queue);
        }
    }

    /// `None` if it takes any tag.
    pub(crate) fn tag_rule_of(&self, id: SubscriberId) -> Option<TagRule> {
        self.sessions.subscribers.get(&id)?.want.tags.as_ref().map(|choice| choice.rule.clone())
    }
}
