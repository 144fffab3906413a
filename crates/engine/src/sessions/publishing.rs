//! Publishing through exchanges, with confirms, returns, transactions and direct replies.

use fanq_message::Head;

use super::{Fault, FaultKind, Handled, Notice, Publish, REPLY_TO, SessionId, Verdict};
use crate::engine::Engine;

/// What a client's open transactions may hold together, unless it is all one message.
const MAX_TRANSACTION_BYTES: usize = 64 * 1024 * 1024;

#[derive(Debug, Default)]
pub(super) enum Mode {
    #[default]
    Plain,
    /// How many publishes there have been.
    Confirms(u64),
    Transaction(Transaction),
}

#[derive(Debug, Default)]
pub(super) struct Transaction {
    publishes: Vec<Publish>,
    bytes: usize,
    pub(super) verdicts: Vec<(u64, Verdict)>,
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
        let accepted = self.route_and_store(id, &publish, &head)?;
        if let Some(up_to) = number {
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

    /// Says whether every queue that the message reached accepted it.
    #[inline]
    fn route_and_store(
        &mut self,
        id: SessionId,
        publish: &Publish,
        head: &Head<'_>,
    ) -> Handled<bool> {
        if head.exchange.is_empty() && head.routing_key.starts_with(REPLY_TO.as_bytes()) {
            self.relay(publish, head.routing_key);
            return Ok(true);
        }
        let mut queues = std::mem::take(&mut self.scratch.queues);
        self.state.routes.route(head, &self.state.queue_names, &mut queues);
        self.require_produce(id, &queues)?;
        if queues.is_empty() {
            self.unroutable += 1;
            if publish.mandatory {
                self.sessions.notify(id, Notice::Returned(publish.draft.payload.detached()));
            }
        }
        let (drafts, routed) = (std::slice::from_ref(&publish.draft), queues.len());
        queues.retain(|&queue| self.check_room(queue, drafts).is_ok());
        let accepted = self.store(&queues, &publish.draft, head) && queues.len() == routed;
        queues.clear();
        self.scratch.queues = queues;
        Ok(accepted)
    }

    /// A reply is dropped if its caller has gone or has stopped reading, as RabbitMQ drops it.
    fn relay(&mut self, publish: &Publish, address: &[u8]) {
        let caller = self.sessions.reply_addresses.get(&*String::from_utf8_lossy(address)).copied();
        let reading = |caller: &SessionId| {
            self.sessions.clients[&caller.client].undrained < 16 * Notice::WINDOW
        };
        let Some(caller) = caller.filter(reading) else {
            self.unroutable += 1;
            return;
        };
        let session = self.sessions.get(caller);
        session.last_tag += 1;
        let to = session.reply_consumer.as_ref().expect("an address goes with its consumer").id;
        let (tag, payload) = (session.last_tag, publish.draft.payload.detached().into());
        self.sessions.notify(caller, Notice::Relayed { to, tag, payload });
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

    pub(super) fn select_transactions(&mut self, id: SessionId) -> Handled<()> {
        match &mut self.sessions.get(id).mode {
            Mode::Confirms(_) => {
                return Err(Fault::precondition("cannot switch from confirm to tx mode"));
            }
            Mode::Transaction(_) => {}
            mode @ Mode::Plain => *mode = Mode::Transaction(Transaction::default()),
        }
        Ok(())
    }

    pub(super) fn take_transaction(&mut self, id: SessionId) -> Handled<Transaction> {
        let Mode::Transaction(transaction) = &mut self.sessions.get(id).mode else {
            return Err(Fault::precondition("channel is not transactional"));
        };
        let transaction = std::mem::take(transaction);
        self.sessions.client(id.client).staged_bytes -= transaction.bytes;
        Ok(transaction)
    }

    fn stage(&mut self, id: SessionId, mut publish: Publish) -> Handled<()> {
        let bytes = size_of::<Publish>() + publish.draft.payload.as_bytes().len();
        let staged = &mut self.sessions.client(id.client).staged_bytes;
        if *staged > 0 && *staged + bytes > MAX_TRANSACTION_BYTES {
            return Err(Fault::precondition(format!(
                "the connection's transactions hold more than {MAX_TRANSACTION_BYTES} bytes; \
                 commit more often"
            )));
        }
        *staged += bytes;
        let Mode::Transaction(transaction) = &mut self.sessions.get(id).mode else {
            unreachable!("checked by the caller")
        };
        publish.draft.payload = publish.draft.payload.detached();
        transaction.bytes += bytes;
        transaction.publishes.push(publish);
        Ok(())
    }

    /// All its records go in one batch, so a crash leaves the whole transaction or none of it.
    pub(super) fn commit_transaction(&mut self, id: SessionId) -> Handled<()> {
        let transaction = self.take_transaction(id)?;
        for publish in
            transaction.publishes.iter().filter(|_| self.authority.is_some()).collect::<Vec<_>>()
        {
            let mut queues = Vec::new();
            self.state.routes.route(
                &publish.draft.payload.head(),
                &self.state.queue_names,
                &mut queues,
            );
            self.require_produce(id, &queues)?;
        }
        let mut accepted = true;
        for publish in &transaction.publishes {
            accepted &= self.route_and_store(id, publish, &publish.draft.payload.head())?;
        }
        for (tag, verdict) in transaction.verdicts {
            self.settle_tag(id, tag, verdict);
        }
        self.await_records();
        if accepted { Ok(()) } else { Err(Fault::precondition("partial tx completion")) }
    }

    pub(super) fn roll_back(&mut self, id: SessionId) -> Handled<()> {
        self.take_transaction(id)?;
        let unacked = &mut self.sessions.get(id).unacked;
        unacked.unstage();
        // The timer may have passed them over while they were staged.
        if let Some(deadline) = unacked.open().map(|held| held.deadline).min() {
            self.expect_acknowledgement(id, deadline);
        }
        Ok(())
    }
}
