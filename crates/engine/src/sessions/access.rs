//! What a client's user may do. A refusal closes the session with ACCESS_REFUSED.

use fanq_model::{BacklogId, QueueId};

use super::{Fault, FaultKind, Handled, Origin, SessionId};
use crate::authority::Need;
use crate::engine::Engine;

impl Engine {
    pub(super) fn require(&self, session: SessionId, need: Need<'_>) -> Handled<()> {
        let user = &self.sessions.clients[&session.client].profile.user;
        self.check_access(Some(user), need).map_err(|why| {
            let what = match need {
                Need::Produce(queue)
                | Need::Delete(queue)
                | Need::Bind(queue, _)
                | Need::Consume(queue, _)
                | Need::Purge(queue, _) => self.describe("queue", &queue.name),
                Need::Create(name) => self.describe("queue", name),
                Need::ChangeExchanges(_) => {
                    format!("the exchanges in vhost '{}'", self.identity().name)
                }
            };
            let detail = format!("access to {what} refused for user '{user}': {why}");
            Fault::new(FaultKind::AccessRefused, detail)
        })
    }

    pub(super) fn require_consume(&self, session: SessionId, backlog: BacklogId) -> Handled<()> {
        let group = self.group_of(backlog);
        self.require(session, Need::Consume(&group.queue, &group.info))
    }

    /// Asked once for each queue, since this is on the way of every message.
    #[inline]
    pub(super) fn require_produce(
        &mut self,
        session: SessionId,
        queues: &[QueueId],
    ) -> Handled<()> {
        if self.authority.is_none() {
            return Ok(());
        }
        for queue in queues {
            if !self.sessions.client(session.client).may_produce.contains(queue) {
                self.require(session, Need::Produce(&self.state.queues[queue].info))?;
                let known = &mut self.sessions.client(session.client).may_produce;
                // Deleted queues leave their ids behind.
                if known.len() > 2 * self.state.queues.len() {
                    known.clear();
                }
                known.insert(*queue);
            }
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
