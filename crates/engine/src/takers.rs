//! The consumers of one backlog that have room for a message, in the order of their turns.

use std::collections::VecDeque;

use crate::ids::PollId;

#[derive(Debug, Default)]
pub(crate) struct Takers {
    pub(crate) turns: VecDeque<PollId>,
    /// Polls whose time is up. They get their empty answer once it is known to be true.
    pub(crate) overdue: Vec<PollId>,
}

impl Takers {
    pub(crate) fn remove(&mut self, poll: PollId) {
        // A poll that does not wait is the newest, and one that waited its full time the oldest.
        if self.turns.back() == Some(&poll) {
            self.turns.pop_back();
        } else if let Some(at) = self.turns.iter().position(|&listed| listed == poll) {
            self.turns.remove(at);
        }
    }
}
