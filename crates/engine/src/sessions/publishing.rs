//! Publishing through exchanges, with confirms and returns.

use fanq_message::Head;
use fanq_model::QueueId;

use super::transactions::Transaction;
use super::{Fault, FaultKind, Handled, Notice, Publish, SessionId};
use crate::engine::Engine;
use crate::insight::status::Intake;

#[derive(Debug, Default)]
pub(super) enum Mode {
    #[default]
    Plain,
    /// How many publishes there have been.
    Confirms(u64),
    Transaction(Transaction),
}

impl Engine {
    #[inline]
    pub(super) fn publish_routed(&mut self, id: SessionId, publish: Publish) -> Handled<()> {
        let head = publish.draft.payload.head();
        self.check_exchange(head.exchange)?;
        let session = self.sessions.get(id);
        if publish.expects_direct_reply && session.reply_consumer.is_none() {
            return Err(Fault::precondition("fast reply consumer does not exist"));
        }
        let number = match &mut session.mode {
            Mode::Plain => None,
            Mode::Confirms(published) => {
                *published += 1;
                Some(*published)
            }
            Mode::Transaction(_) => return self.stage(id, publish),
        };
        let mut queues = std::mem::take(&mut self.scratch.queues);
        self.state.route(&head, &mut queues);
        self.require_produce(id, &head, &queues)?;
        let accepted = self.store_routed(id, &publish, &head, &mut queues);
        queues.clear();
        self.scratch.queues = queues;
        if !accepted {
            self.sessions.note_refusal(id.client);
        }
        if let Some(up_to) = number {
            self.intake.confirmed.add(self.state.now, accepted.into());
            self.confirm(id, up_to, accepted);
        }
        Ok(())
    }

    #[inline]
    fn check_exchange(&self, name: &[u8]) -> Handled<()> {
        let text = || String::from_utf8_lossy(name);
        match self.state.routes.exchange(name) {
            None if !name.is_empty() => Err(self.not_found("exchange", &text())),
            Some(exchange) if exchange.info.internal => {
                let what = self.describe("exchange", &text());
                Err(Fault::new(
                    FaultKind::AccessRefused,
                    format!("cannot publish to internal {what}"),
                ))
            }
            _ => Ok(()),
        }
    }

    /// Says whether each of `queues`, which the message has reached, accepted it.
    #[inline]
    pub(super) fn store_routed(
        &mut self,
        id: SessionId,
        publish: &Publish,
        head: &Head<'_>,
        queues: &mut Vec<QueueId>,
    ) -> bool {
        let is_reply = head.exchange.is_empty() && self.send_direct_replies(publish, head);
        let now = self.state.now;
        self.intake.published.add(now, 1);
        self.state.routes.count(head.exchange, queues.len(), now);
        if queues.is_empty() && !is_reply {
            self.unroutable += 1;
            let Intake { returned, dropped, .. } = &mut self.intake;
            let fate = if publish.mandatory { returned } else { dropped };
            fate.add(now, 1);
            if publish.mandatory {
                self.sessions.notify(id, Notice::Returned(publish.draft.payload.detached()));
            }
        }
        let (drafts, routed) = (std::slice::from_ref(&publish.draft), queues.len());
        queues.retain(|&queue| self.check_quotas(queue, drafts).is_ok());
        self.over_quota += u64::from(queues.len() < routed);
        self.store(queues, &publish.draft, head) && queues.len() == routed
    }

    #[inline]
    fn confirm(&mut self, id: SessionId, number: u64, outcome: bool) {
        match self.sessions.client(id.client).notices.last_mut() {
            Some((session, Notice::Confirmed { up_to, accepted }))
                if *session == id.number && *accepted == outcome =>
            {
                *up_to = number;
            }
            _ => self.sessions.notify(id, Notice::Confirmed { up_to: number, accepted: outcome }),
        }
    }

    pub(super) fn select_confirms(&mut self, id: SessionId) -> Handled<()> {
        match &mut self.sessions.get(id).mode {
            Mode::Transaction(_) => {
                return Err(Fault::precondition("cannot switch from tx to confirm mode"));
            }
            Mode::Confirms(_) => {}
            mode @ Mode::Plain => *mode = Mode::Confirms(0),
        }
        Ok(())
    }
}
