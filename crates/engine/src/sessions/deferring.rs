//! What a session asks for that is too much for one turn: returning all that it held, and a get
//! behind much that has expired. Both go in slices, between which other queues are served.
//!
//! Invariant: a client's calls take effect in their order, and a backlog delivers nothing while
//! messages are on their way back to it.

use std::mem::take;

use fanq_model::BacklogId;

use super::{SessionId, Sessions};
use crate::delivery::dispatch::{MessageChoice, Next};
use crate::engine::SLICE;
use crate::{Call, ClientId, Engine, Request};

/// Calls that wait are past their connection's back-pressure, so beyond this they wait no longer.
const MAX_POSTPONED_BYTES: usize = 4 << 20;

#[derive(Debug, Default)]
pub(super) struct Postponed {
    calls: Vec<Call>,
    bytes: usize,
}

impl Sessions {
    #[inline]
    pub(crate) fn is_returning_to(&self, backlog: BacklogId) -> bool {
        !self.returning.is_empty() && self.returning.contains_key(&backlog)
    }

    pub(crate) fn has_deferred_work(&self) -> bool {
        !(self.returning.is_empty() && self.postponed.is_empty())
    }
}

impl Engine {
    /// For a session that ends, and has no subscribers left.
    pub(super) fn return_all(&mut self, id: SessionId) {
        if self.sessions.get(id).unacked.open().nth(SLICE).is_none() {
            self.requeue_all(id);
            return;
        }
        let held = Vec::from_iter(
            take(&mut self.sessions.get(id).unacked).open().map(|it| (it.backlog, it.id)),
        );
        for run in held.chunk_by(|one, next| one.0 == next.0) {
            let returning = self.sessions.returning.entry(run[0].0).or_default();
            run.iter().for_each(|&(_, message)| _ = returning.insert(message));
        }
    }

    #[inline]
    pub(crate) fn continue_returns(&mut self) {
        let Some((backlog, mut ids)) = self.sessions.returning.pop_first() else { return };
        for id in std::iter::from_fn(|| ids.pop_first()).take(SLICE) {
            if self.is_held(backlog, id) {
                self.requeue(backlog, id);
            }
        }
        if self.state.groups.touch(backlog).is_ok() && !ids.is_empty() {
            self.sessions.returning.insert(backlog, ids);
        }
    }

    #[inline]
    pub(super) fn must_wait(&mut self, client: ClientId, call: &Call) -> bool {
        match &call.request {
            _ if !self.sessions.postponed.is_empty()
                && self.sessions.postponed.contains_key(&client) =>
            {
                true
            }
            Request::Get { queue, .. } => self.is_undecided(queue),
            _ => false,
        }
    }

    /// Whether a get needs more slices to find its message. It does one.
    fn is_undecided(&mut self, queue: &str) -> bool {
        self.dispatch();
        let Some(backlog) = self.find_backlog(queue) else { return false };
        // Those end only when the caller has read something, which may take for ever.
        let waits_for_reads = self.stalls.contains_key(&backlog)
            || self.state.messages.claim_of(backlog.group).is_some();
        !waits_for_reads
            && !self.is_stopping
            && matches!(self.next_for(backlog, &MessageChoice::default()), Next::Unknown)
    }

    pub(super) fn postpone(&mut self, client: ClientId, call: Call) {
        let postponed = self.sessions.postponed.entry(client).or_default();
        postponed.bytes += size_of::<Call>();
        if let Request::Publish(publish) = &call.request {
            postponed.bytes += publish.draft.payload.as_bytes().len();
        }
        postponed.calls.push(call);
        if postponed.bytes > MAX_POSTPONED_BYTES {
            let all = self.sessions.postponed.remove(&client).unwrap_or_default().calls;
            all.into_iter().for_each(|call| self.perform(client, call));
        }
    }

    #[inline]
    pub(crate) fn resume_calls(&mut self) {
        if !self.sessions.postponed.is_empty() {
            for (client, Postponed { calls, .. }) in take(&mut self.sessions.postponed) {
                calls.into_iter().for_each(|call| self.call(client, call));
            }
        }
    }
}
