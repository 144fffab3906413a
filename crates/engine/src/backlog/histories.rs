//! What a backlog knows of the deliveries of its members.

use fanq_model::{LeaseSerial, MessageId, Timestamp};
use foldhash::HashMap;

use crate::id_set::IdSet;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct History {
    pub(crate) count: u32,
    /// The latest delivery, whose receipt stays good after its lease has lapsed.
    pub(crate) serial: LeaseSerial,
    pub(crate) leased_until: Option<Timestamp>,
}

/// A message's first delivery to a session, which is by far the commonest history.
const FIRST_HELD: History =
    History { count: 1, serial: LeaseSerial::NONE, leased_until: Some(Timestamp::NEVER) };

/// A message that has never been delivered takes no room, and one with [`FIRST_HELD`] a bit.
#[derive(Debug, Default)]
pub(crate) struct Histories {
    first_held: IdSet,
    others: HashMap<MessageId, History>,
}

impl Histories {
    #[inline]
    pub(crate) fn get(&self, id: MessageId) -> History {
        match self.others.get(&id) {
            Some(&history) => history,
            None if self.first_held.contains(id) => FIRST_HELD,
            None => History::default(),
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, id: MessageId) -> History {
        if self.first_held.remove(id) {
            FIRST_HELD
        } else if self.others.is_empty() {
            History::default()
        } else {
            self.others.remove(&id).unwrap_or_default()
        }
    }

    /// For a message that has none, as after `take`.
    #[inline]
    pub(crate) fn put(&mut self, id: MessageId, history: History) {
        if history == FIRST_HELD {
            self.first_held.insert(id);
        } else if history != History::default() {
            self.others.insert(id, history);
        }
    }

    /// In no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (MessageId, History)> {
        let others = self.others.iter().map(|(&id, &history)| (id, history));
        self.first_held.iter().map(|id| (id, FIRST_HELD)).chain(others)
    }

    /// Gives back the room that a burst of deliveries took.
    pub(crate) fn shrink(&mut self) {
        const WORTH_KEEPING: usize = 8192;
        if self.others.capacity() > WORTH_KEEPING.max(self.others.len() * 8) {
            self.others.shrink_to(WORTH_KEEPING / 2);
        }
    }
}
