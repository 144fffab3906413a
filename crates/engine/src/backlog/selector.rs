//! What one selector matches in one backlog. Consumers with equal selectors share it.
//!
//! It is not stored: after a restart the first consumer that asks causes a new pass.

use fanq_model::{MessageId, Timestamp};

use super::ready::{Place, Ready};
use crate::id_set::IdSet;

#[derive(Debug, Default)]
pub(crate) struct Selector {
    /// Members whose attributes have yet to be read.
    pub(crate) unseen: IdSet,
    /// Leased ones too, so that a message that returns need not be read again.
    pub(crate) matched: IdSet,
    pub(crate) ready: Ready,
    pub(crate) scanning: bool,
    pub(crate) users: usize,
    pub(crate) last_used: Timestamp,
}

impl Selector {
    /// `place` is given if the message is ready.
    pub(crate) fn admit(&mut self, id: MessageId, place: Option<&Place<'_>>) {
        self.matched.insert(id);
        if let Some(place) = place {
            self.ready.insert(place, id);
        }
    }

    #[inline]
    pub(super) fn shelve(&mut self, place: &Place<'_>, id: MessageId) {
        if self.matched.contains(id) {
            self.ready.insert(place, id);
        }
    }

    #[inline]
    pub(super) fn unshelve(&mut self, place: &Place<'_>, id: MessageId) {
        if self.matched.contains(id) {
            self.ready.remove(place, id);
        }
    }

    #[inline]
    pub(super) fn forget(&mut self, id: MessageId) {
        if !self.matched.remove(id) {
            self.unseen.remove(id);
        }
    }
}
