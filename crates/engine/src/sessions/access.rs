//! What a client's user may do. A refusal closes the session with ACCESS_REFUSED.

use fanq_message::Head;
use fanq_model::{BacklogId, QueueId};

use super::{Fault, FaultKind, Handled, Origin, SessionId};
use crate::authority::Need;
use crate::engine::Engine;

impl Engine {
    pub(super) fn require(&self, session: SessionId, need: Need<'_>) -> Handled<()> {
        let user = &self.sessions.clients[&session.client].profile.user;
        self.check_access(Some(user), need).map_err(|why| Fault::new(FaultKind::AccessRefused, why))
    }

    pub(super) fn require_consume(&self, session: SessionId, backlog: BacklogId) -> Handled<()> {
        let group = self.group_of(backlog);
        self.require(session, Need::Consume(&group.queue, &group.info))
    }

    /// Asked once for each exchange and queue, since this is on the way of every message.
    #[inline]
    pub(super) fn require_produce(
        &mut self,
        session: SessionId,
        head: &Head<'_>,
        queues: &[QueueId],
    ) -> Handled<()> {
        let Some(authority) = &self.authority else { return Ok(()) };
        let name = || String::from_utf8_lossy(head.exchange);
        // In a transaction the exchange may be gone by now, and its answers are then not kept.
        let serial = if head.exchange.is_empty() {
            Some(0)
        } else {
            self.state.routes.exchange(head.exchange).map(|it| it.serial)
        };
        let client = &self.sessions.clients[&session.client];
        let is_known = |queue| serial.is_some_and(|it| client.may_produce.contains(&(it, queue)));
        let mut learnt = Vec::new();
        if !is_known(None) {
            let exchange = &*name();
            self.require(session, Need::Publish { exchange, key: None })?;
            match authority.limits_keys(&client.profile.user, self.identity(), exchange) {
                true => head.routing_keys().try_for_each(|key| {
                    self.require(
                        session,
                        Need::Publish { exchange, key: Some(&String::from_utf8_lossy(key)) },
                    )
                })?,
                false => learnt.push(None),
            }
        }
        for &queue in queues.iter().filter(|&&queue| !is_known(Some(queue))) {
            self.require(session, Need::Produce(&self.state.queues[&queue].info, &name()))?;
            learnt.push(Some(queue));
        }
        if let Some(serial) = serial.filter(|_| !learnt.is_empty()) {
            // Deleted queues and exchanges leave their numbers behind.
            let most = 1024 + 2 * (self.state.queues.len() + self.state.routes.binding_count());
            let known = &mut self.sessions.client(session.client).may_produce;
            if known.len() > most {
                known.clear();
            }
            known.extend(learnt.into_iter().map(|queue| (serial, queue)));
        }
        Ok(())
    }

    /// After the rules have changed, or something that they look at: closes each session that
    /// consumes, or holds a delivery from, what its user no longer may.
    pub fn review_access(&mut self) {
        if self.authority.is_none() {
            return;
        }
        self.review_declarers();
        let mut in_use = Vec::new();
        for (&client, connected) in &mut self.sessions.clients {
            connected.may_produce.clear();
            for (&number, session) in &connected.sessions {
                let consumed = session
                    .subscribers
                    .values()
                    .map(|id| self.sessions.subscribers[id].terms.backlog);
                let backlogs = consumed.chain(session.unacked.open().map(|held| held.backlog));
                in_use.extend(backlogs.map(|backlog| (SessionId { client, number }, backlog)));
                in_use.dedup();
            }
        }
        in_use.sort_unstable();
        in_use.dedup();
        for (session, backlog) in in_use {
            let is_open =
                self.sessions.client(session.client).sessions.contains_key(&session.number);
            if is_open
                && self.state.groups.get(backlog.group).is_some()
                && let Err(fault) = self.require_consume(session, backlog)
            {
                self.fail(session, Origin::default(), fault);
            }
        }
    }
}
