//! A running consumer: when it has room for a message, and handing it one.

use std::cmp::Reverse;
use std::mem::take;
use std::time::Duration;

use fanq_model::{BacklogId, LeaseSerial, Timestamp};

use super::unacked::Held;
use super::{Client, Delivered, Notice, Recipient, Session, SessionId, SubscriberId};
use crate::backlog::consumers::Consumer;
use crate::delivery::dispatch::{MessageChoice, Next, Offer, Served};
use crate::engine::Engine;
use crate::record::Step;
use crate::sessions::Sessions;

/// How messages are handed to a consumer.
#[derive(Clone, Copy, Debug)]
pub(super) struct Terms {
    pub(super) session: SessionId,
    pub(super) backlog: BacklogId,
    /// How long it may take to acknowledge. `None` if it never does.
    pub(super) ack_within: Option<Duration>,
    pub(super) is_quorum: bool,
}

#[derive(Debug)]
pub(super) struct Subscriber {
    pub(super) terms: Terms,
    pub(super) tag: String,
    pub(super) want: MessageChoice,
    pub(super) exclusive: bool,
    pub(super) priority: i64,
    /// 0 means no limit.
    pub(super) prefetch: u16,
    pub(super) unacked: u64,
    /// Whether it is among its backlog's turns.
    pub(super) listed: bool,
}

/// What a limit of 0 or more leaves of itself.
pub(super) fn room(limit: u16, used: u64) -> u64 {
    if limit == 0 { u64::MAX } else { u64::from(limit).saturating_sub(used) }
}

impl Session {
    fn shared_room(&self) -> u64 {
        room(self.shared_prefetch, self.shared_unacked)
    }
}

/// What a subscriber can take before one of its limits is reached.
struct Room {
    messages: u64,
    bytes: u64,
}

impl Engine {
    #[inline]
    pub(super) fn subscriber(&mut self, id: SubscriberId) -> &mut Subscriber {
        self.sessions.subscribers.get_mut(&id).expect("a subscriber that is listed")
    }

    /// Gives it one message, or all that it has room for if nobody else could take them.
    pub(crate) fn serve_subscriber(&mut self, id: SubscriberId, is_alone: bool) -> Served {
        let (terms, mut room) = self.room_of(id);
        let want = self.subscriber(id).want.clone();
        let mut leased = take(&mut self.scratch.leased);
        let served = loop {
            if room.messages == 0 || room.bytes == 0 {
                break Served::Left;
            }
            let offer = match self.next_for(terms.backlog, &want) {
                Next::Message(offer) => offer,
                Next::Nothing => break Served::Nothing,
                Next::Unknown => break Served::Unknown,
            };
            let delivered = self.lease(terms, Recipient::Subscriber(id), offer);
            room.messages -= 1;
            room.bytes = room.bytes.saturating_sub(delivered.cost());
            leased.push(delivered);
            // As on RabbitMQ, one that this has filled keeps its place until its next turn, unless
            // its queue is a quorum queue.
            let is_full = room.messages == 0 || room.bytes == 0;
            if is_full && terms.is_quorum {
                break Served::Left;
            } else if is_full || !is_alone {
                break Served::Took;
            }
        };
        let subscriber = self.subscriber(id);
        subscriber.unacked += if terms.ack_within.is_some() { leased.len() as u64 } else { 0 };
        subscriber.listed = !matches!(served, Served::Left);
        self.hand_over(terms, &leased);
        leased.clear();
        self.scratch.leased = leased;
        if matches!(served, Served::Left) {
            self.note_starvation(terms);
            self.consumers_of(terms.backlog).remove(Consumer::Subscriber(id));
        }
        served
    }

    #[inline]
    fn room_of(&mut self, id: SubscriberId) -> (Terms, Room) {
        let Subscriber { terms, prefetch, unacked, .. } = *self.subscriber(id);
        let client = self.sessions.client(terms.session.client);
        let messages = match client.sessions.get(&terms.session.number) {
            _ if self.is_stopping => 0,
            Some(_) if terms.ack_within.is_none() => u64::MAX,
            Some(session) => session.shared_room().min(room(prefetch, unacked)),
            None => 0,
        };
        (terms, Room { messages, bytes: Notice::WINDOW.saturating_sub(client.undrained) })
    }

    /// Where a shared limit is in the way, notes that its subscribers must be offered turns again.
    fn note_starvation(&mut self, terms: Terms) {
        let client = self.sessions.client(terms.session.client);
        client.starved |= client.undrained >= Notice::WINDOW;
        if let Some(session) = client.sessions.get_mut(&terms.session.number) {
            session.starved |= terms.ack_within.is_some() && session.shared_room() == 0;
        }
    }

    /// The delivery gets its tag from [`Engine::hand_over`].
    #[inline]
    pub(super) fn lease(&mut self, terms: Terms, to: Recipient, offer: Offer) -> Delivered {
        let step = Step::Leased { serial: LeaseSerial::NONE, until: Timestamp::NEVER };
        self.commit_step(terms.backlog, offer.id, step);
        Delivered {
            to,
            tag: 0,
            no_ack: terms.ack_within.is_none(),
            redelivered: offer.count > 0 || offer.id <= self.state.last.before_crash,
            earlier_deliveries: if terms.is_quorum { offer.count } else { 0 },
            id: offer.id,
            location: offer.stored.location,
        }
    }

    pub(super) fn hand_over(&mut self, terms: Terms, leased: &[Delivered]) {
        let Terms { session: id, backlog, ack_within, .. } = terms;
        if leased.is_empty() {
            return;
        }
        if ack_within.is_none() || matches!(leased[0].to, Recipient::Get { .. }) {
            let (kinds, count) = (&mut self.touch(backlog).deliveries, leased.len() as u64);
            kinds.not_pushed += count;
            kinds.without_ack += if ack_within.is_none() { count } else { 0 };
        }
        let deadline = ack_within.map(|span| self.now() + span);
        let Client { sessions, notices, undrained, unsent, deliveries, .. } =
            self.sessions.client_to_notify(id.client);
        let session = sessions.get_mut(&id.number).expect("an open session");
        notices.reserve(leased.len());
        for delivered in leased {
            session.last_tag += 1;
            *deliveries += 1;
            let (tag, number, message) = (session.last_tag, *deliveries, delivered.id);
            if let Some(deadline) = deadline {
                let subscriber = match delivered.to {
                    Recipient::Subscriber(subscriber) => Some(subscriber),
                    Recipient::Get { .. } => None,
                };
                let held = Held { tag, number, backlog, id: message, subscriber, deadline };
                session.unacked.push(held);
                session.shared_unacked += u64::from(subscriber.is_some());
            } else {
                unsent.push_back((backlog, message));
            }
            *undrained += delivered.cost();
            notices.push((id.number, Notice::Delivered(Delivered { tag, ..*delivered })));
        }
        if let Some(deadline) = deadline.filter(|&due| session.armed.is_none_or(|at| due < at)) {
            self.expect_acknowledgement(id, deadline);
        }
    }

    /// The subscriber may have been cancelled since.
    #[inline]
    pub(super) fn acknowledged_by(&mut self, id: SubscriberId, count: u64) {
        let Some(subscriber) = self.sessions.subscribers.get_mut(&id) else { return };
        subscriber.unacked -= count;
        if !subscriber.listed {
            self.offer_turn(id);
        }
    }

    /// Its unacknowledged deliveries stay with its session.
    pub(crate) fn unsubscribe(&mut self, id: SubscriberId, by_server: bool) {
        let Some(subscriber) = self.sessions.subscribers.remove(&id) else { return };
        let Terms { session, backlog, .. } = subscriber.terms;
        self.sessions.get(session).subscribers.remove(&subscriber.tag);
        self.sessions.client(session.client).subscribers -= 1;
        self.sessions.notify(session, Notice::Unsubscribed { subscriber: id, by_server });
        self.touch(backlog).disclaim(id);
        if let Some(selector) = subscriber.want.selector {
            self.leave_selector(backlog, selector);
        }
        let consumers = self.consumers_of(backlog);
        consumers.subscribers.remove(&id);
        consumers.succession.remove(&(Reverse(subscriber.priority), id));
        consumers.active.take_if(|active| *active == id);
        if subscriber.listed {
            consumers.remove(Consumer::Subscriber(id));
        }
        if let Some(&(_, heir)) = consumers.succession.first() {
            self.offer_turn(heir);
        }
        let queue = &self.group_of(backlog).queue;
        let (queue, auto_delete) = (queue.id, queue.settings.declaration.auto_delete);
        self.note_use(queue);
        let left = &mut self.use_of(queue).subscribers;
        *left -= 1;
        if auto_delete && *left == 0 && !by_server && !self.is_stopping {
            self.remove_queue(queue);
        }
    }
}

impl Sessions {
    pub(crate) fn choice_of(&self, id: SubscriberId) -> &MessageChoice {
        &self.subscribers[&id].want
    }

    /// `None` once it has been cancelled.
    pub(crate) fn subscription(&self, id: SubscriberId) -> Option<(BacklogId, &MessageChoice)> {
        self.subscribers.get(&id).map(|subscriber| (subscriber.terms.backlog, &subscriber.want))
    }
}
