//! Direct replies, which go from a publisher to one session and are never stored.

use std::collections::BTreeSet;

use fanq_message::Head;

use super::{Consume, Fault, Handled, Notice, Publish, REPLY_TO, Reply, ReplyConsumer, SessionId};
use crate::engine::Engine;

impl Engine {
    /// Says whether any of the message's keys is a reply address.
    #[inline]
    pub(super) fn send_direct_replies(&mut self, publish: &Publish, head: &Head<'_>) -> bool {
        let is_address = |key: &&[u8]| key.starts_with(REPLY_TO.as_bytes());
        if self.sessions.reply_addresses.is_empty() && !is_address(&head.routing_key) {
            return false;
        }
        let addresses: BTreeSet<_> = head.routing_keys().filter(is_address).collect();
        addresses.iter().for_each(|address| self.send_direct_reply(publish, address));
        !addresses.is_empty()
    }

    /// A reply is dropped if its caller has gone or has stopped reading, as RabbitMQ drops it.
    fn send_direct_reply(&mut self, publish: &Publish, address: &[u8]) {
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
        self.sessions.notify(caller, Notice::DirectReply { to, tag, payload });
    }

    pub(super) fn consume_replies(
        &mut self,
        session: SessionId,
        consume: Consume,
        address: String,
    ) -> Handled {
        if !consume.no_ack {
            return Err(Fault::precondition("reply consumer cannot acknowledge"));
        }
        if self.sessions.get(session).reply_consumer.is_some() {
            return Err(Fault::precondition("reply consumer already set"));
        }
        let (id, tag) = (self.sessions.new_subscriber_id(), consume.tag);
        self.sessions.reply_addresses.insert(address.clone(), session);
        self.sessions.get(session).reply_consumer =
            Some(ReplyConsumer { id, tag: tag.clone(), address });
        self.sessions.notify(session, Notice::Subscribed(id, tag.clone()));
        Ok(Reply::Consumer(tag))
    }
}
