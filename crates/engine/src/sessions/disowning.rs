//! A delivery outlives its message's purge or expiry, and knows the message only by its id. So before
//! a replay gives that id to the group again, the delivery must forget it, or its ack or its return
//! would end another consumer's lease.

use std::mem::take;

use fanq_model::{BacklogId, MessageId};

use crate::engine::Engine;

impl Engine {
    pub(crate) fn disown_ended_deliveries(&mut self, of: BacklogId) {
        let mut clients = take(&mut self.sessions.clients);
        for client in clients.values_mut() {
            let unacked = client.sessions.values_mut().flat_map(|it| it.unacked.messages_mut());
            let unsent = client.unsent.iter_mut().map(|(backlog, id)| (*backlog, id));
            for (backlog, id) in unacked.chain(unsent) {
                if backlog == of && !self.is_held(backlog, *id) {
                    // No message has this id.
                    *id = MessageId(0);
                }
            }
        }
        self.sessions.clients = clients;
    }
}
