//! Putting subscribers among their backlog's consumers, and taking them off.

use std::mem::take;

use fanq_model::BacklogId;
use foldhash::HashSet;

use super::subscriber::room;
use super::{ClientId, SessionId, SubscriberId};
use crate::backlog::consumers::Consumer;
use crate::engine::Engine;
use crate::sessions::BTreeMap;

impl Engine {
    /// Lists the subscriber or, under `x-single-active-consumer`, whichever one is active.
    pub(super) fn offer_turn(&mut self, id: SubscriberId) {
        let backlog = self.subscriber(id).terms.backlog;
        let is_single =
            self.group_of(backlog).queue.settings.declaration.has_single_active_consumer();
        let Some(id) = (if is_single { self.elect(backlog) } else { Some(id) }) else { return };
        let subscriber = self.subscriber(id);
        // One that is full would take a place ahead of those that get room before it.
        let has_room = room(subscriber.prefetch, subscriber.unacked) > 0;
        if has_room && !std::mem::replace(&mut subscriber.listed, true) {
            let priority = subscriber.priority;
            self.consumers_of(backlog).enlist(priority, Consumer::Subscriber(id));
        }
    }

    /// The single active consumer. Only in a quorum queue can a higher priority take its place, and
    /// there is then none until it holds no message.
    fn elect(&mut self, backlog: BacklogId) -> Option<SubscriberId> {
        let is_quorum = self.group_of(backlog).queue.settings.declaration.quorum;
        let consumers = self.consumers_of(backlog);
        let &(_, first) = consumers.succession.first()?;
        let heir = consumers.active.filter(|_| !is_quorum).unwrap_or(first);
        if let Some(outranked) = consumers.active.filter(|&active| active != heir) {
            if take(&mut self.subscriber(outranked).listed) {
                self.consumers_of(backlog).remove(Consumer::Subscriber(outranked));
            }
            if self.subscriber(outranked).unacked > 0 {
                return None;
            }
        }
        Some(*self.consumers_of(backlog).active.insert(heir))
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
        if take(&mut client.starved) {
            let all = client.sessions.values().flat_map(|session| session.subscribers.values());
            let mut ids: Vec<_> = all.copied().collect();
            ids.sort_unstable();
            client.rounds += 1;
            let round = client.rounds;
            self.offer_round(ids, round);
        }
    }

    /// Takes a session's subscribers off their lists in one pass. Finding each in turn would hold
    /// the writer loop for the square of their number.
    pub(super) fn unlist_all(&mut self, session: SessionId) {
        let mut leaving = BTreeMap::<_, HashSet<_>>::new();
        for id in Vec::from_iter(self.sessions.get(session).subscribers.values().copied()) {
            let subscriber = self.subscriber(id);
            if take(&mut subscriber.listed) {
                leaving
                    .entry(subscriber.terms.backlog)
                    .or_default()
                    .insert(Consumer::Subscriber(id));
            }
        }
        leaving
            .into_iter()
            .for_each(|(backlog, consumers)| self.consumers_of(backlog).remove_all(&consumers));
    }
}
