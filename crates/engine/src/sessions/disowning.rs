//! A delivery outlives its message's purge or expiry, and knows the message only by its id. So before
//! a replay or a redrive gives that id to the group again, the delivery must forget it, or its ack or
//! its return would end another consumer's lease.

use std::mem::take;

use fanq_model::{BacklogId, MessageId, QueueId, Side};

use crate::engine::Engine;

impl Engine {
    /// One pass over every delivery of the cell, so it serves all of the queue's groups.
    pub(crate) fn disown_ended_deliveries(&mut self, of: QueueId) {
        let mut clients = take(&mut self.sessions.clients);
        let is_meant = |it: BacklogId| {
            it.side == Side::Live && self.group(it.group).is_ok_and(|group| group.queue == of)
        };
        for client in clients.values_mut() {
            let unacked = client.sessions.values_mut().flat_map(|it| it.unacked.messages_mut());
            let unsent = client.unsent.iter_mut().map(|(backlog, id)| (*backlog, id));
            for (backlog, id) in unacked.chain(unsent) {
                if is_meant(backlog) && !self.is_held(backlog, *id) {
                    // No message has this id.
                    *id = MessageId(0);
                }
            }
        }
        self.sessions.clients = clients;
    }
}
