//! Answers that wait for a sync. The thread that synced lets them out, so that they need not also
//! wait for the writer loop to finish its turn.
//!
//! Invariant: nothing passes before its batch is synced, and those of one batch keep their order.

use std::collections::BTreeMap;

use fanq_journal::Sequence;
use parking_lot::Mutex;

use crate::handle::notices::{NoticeBatch, NoticeSender};

/// Sends an answer. Dropping it tells the caller that the cell is unavailable.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

pub(crate) enum HeldAnswer {
    Reply(Reply),
    NoticeBatch(NoticeSender, NoticeBatch),
}

impl HeldAnswer {
    fn send(self) {
        match self {
            Self::Reply(reply) => reply(),
            Self::NoticeBatch(address, mail) => address.send(mail),
        }
    }
}

struct Waiting {
    synced: Sequence,
    answers: BTreeMap<Sequence, Vec<HeldAnswer>>,
}

/// Answers are sent under the lock, which is what keeps a later one from overtaking.
pub(crate) struct SyncBarrier(Mutex<Waiting>);

impl SyncBarrier {
    pub(crate) fn new(synced: Sequence) -> Self {
        Self(Mutex::new(Waiting { synced, answers: BTreeMap::new() }))
    }

    pub(crate) fn hold(&self, until: Sequence, answer: HeldAnswer) {
        let mut waiting = self.0.lock();
        if until <= waiting.synced {
            answer.send();
        } else {
            waiting.answers.entry(until).or_default().push(answer);
        }
    }

    /// This batch and all before it are durable.
    pub(crate) fn open(&self, synced: Sequence) {
        let mut waiting = self.0.lock();
        waiting.synced = synced;
        while let Some(first) = waiting.answers.first_entry().filter(|first| *first.key() <= synced)
        {
            first.remove().into_iter().for_each(HeldAnswer::send);
        }
    }
}
