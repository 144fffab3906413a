//! Transactions: publishes and verdicts that wait for a commit.

use std::sync::Arc;

use fanq_model::QueueInfo;

use super::publishing::Mode;
use super::{Fault, Handled, Publish, SessionId, Verdict};
use crate::engine::Engine;

/// What a client's open transactions may hold together, unless it is all one message.
const MAX_TRANSACTION_BYTES: usize = 64 * 1024 * 1024;

#[derive(Debug, Default)]
pub(super) struct Transaction {
    /// Each with the queues that it reached when it was published.
    publishes: Vec<(Publish, Vec<Arc<QueueInfo>>)>,
    bytes: usize,
    pub(super) verdicts: Vec<(u64, Verdict)>,
}

impl Engine {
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

    pub(super) fn stage(&mut self, id: SessionId, mut publish: Publish) -> Handled<()> {
        let mut queues = Vec::new();
        self.state.route(&publish.draft.payload.head(), &mut queues);
        let queues =
            Vec::from_iter(queues.iter().map(|id| Arc::clone(&self.state.queues[id].info)));
        let payload_bytes = publish.draft.payload.as_bytes().len();
        let bytes = size_of::<Publish>() + size_of_val(&queues[..]) + payload_bytes;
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
        transaction.publishes.push((publish, queues));
        Ok(())
    }

    /// All its records go in one batch, so a crash leaves the whole transaction or none of it.
    pub(super) fn commit_transaction(&mut self, id: SessionId) -> Handled<()> {
        let transaction = self.take_transaction(id)?;
        let mut publishes = Vec::new();
        for (publish, reached) in &transaction.publishes {
            let named = |queue: &Arc<QueueInfo>| self.queue_named(&queue.name).map(|it| it.id);
            let mut queues: Vec<_> = reached.iter().filter_map(named).collect();
            queues.sort_unstable();
            // Asked first, so that a refusal stores none of it.
            self.require_produce(id, &publish.draft.payload.head(), &queues)?;
            // A message goes with a queue that was deleted after its publish, and is not returned.
            if reached.is_empty() || !queues.is_empty() {
                publishes.push((publish, queues));
            }
        }
        let routed = publishes.iter().filter(|(_, queues)| !queues.is_empty());
        self.check_room(routed.map(|(publish, _)| &publish.draft))?;
        let mut accepted = true;
        for (publish, queues) in &mut publishes {
            accepted &= self.store_routed(id, publish, &publish.draft.payload.head(), queues);
        }
        for run in transaction.verdicts.chunk_by(|one, next| one.1 == next.1) {
            // Consumers are served between the steps, as they would be outside a transaction.
            self.dispatch();
            run.iter().for_each(|&(tag, verdict)| self.settle_tag(id, tag, verdict));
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
