//! Leads each request to its handler, and its outcome back to the client.

use super::{Call, ClientId, Handled, Notice, Reply, Request, SessionId, Verdict};
use crate::engine::Engine;
use crate::record::Step;

impl Engine {
    /// Calls of a client that is not connected are dropped.
    #[inline]
    pub fn call(&mut self, client: ClientId, call: Call) {
        match self.must_wait(client, &call) {
            true => self.postpone(client, call),
            false => self.perform(client, call),
        }
    }

    #[inline]
    pub(super) fn perform(&mut self, client: ClientId, call: Call) {
        let Call { session: number, origin, no_wait, request } = call;
        let id = SessionId { client, number };
        let Some(connected) = self.sessions.clients.get(&client) else { return };
        let is_open = !connected.is_halted && connected.sessions.contains_key(&number);
        let is_delete = matches!(request, Request::DeleteQueue { .. });
        let handled = match request {
            Request::Disconnect { handed_over } => {
                self.take_back_after(client, handed_over);
                return self.disconnect(client, Step::TakenBack);
            }
            Request::Sent(count) => return self.settle_sent(client, count),
            Request::Unsent(failure) => return self.hand_back_unsent(client, *failure),
            Request::Drained(cost) => return self.drained(client, cost),
            Request::Open => {
                self.sessions.client(client).sessions.entry(number).or_default();
                Ok(Some(Reply::Done))
            }
            Request::Close => {
                self.end_session(id);
                Ok(Some(Reply::Done))
            }
            // Session 0 is the connection itself, which is never opened.
            Request::Ping if number == 0 => Ok(Some(Reply::Done)),
            Request::Sync => {
                self.await_records();
                Ok(Some(Reply::Done))
            }
            Request::Echo(text) => Ok(Some(Reply::Echo(text))),
            _ if !is_open => return,
            request => self.handle(id, request),
        };
        match handled {
            Ok(Some(reply)) if !no_wait => {
                self.sessions.notify(id, Notice::Replied(origin, reply));
                if is_delete {
                    self.sessions.move_reply_before_cancels(client);
                }
            }
            Ok(_) => {}
            Err(fault) => self.fail(id, origin, fault),
        }
    }

    #[inline]
    fn handle(&mut self, id: SessionId, request: Request) -> Handled<Option<Reply>> {
        match request {
            Request::Publish(publish) => self.publish_routed(id, publish).map(|()| None),
            Request::Settle { tag, multiple, verdict } => {
                // What could have gone out before a message returns must not wait behind it.
                if verdict == Verdict::Requeue {
                    self.dispatch();
                }
                self.settle_tags(id, tag, multiple, verdict).map(|()| None)
            }
            Request::Acks { first, last } => self.acknowledge(id, first..=last).map(|()| None),
            request => {
                // What came before takes its full effect first, so that counts and order are exact.
                self.dispatch();
                self.handle_in_turn(id, request)
            }
        }
    }

    fn handle_in_turn(&mut self, id: SessionId, request: Request) -> Handled<Option<Reply>> {
        let done = |()| Reply::Done;
        let reply = match request {
            Request::Fail(fault) => Err(fault),
            Request::Unreadable(tag, failure) => {
                self.hand_back_tag(id, tag, *failure);
                return Ok(None);
            }
            Request::Get { queue, no_ack } => return self.get_one(id, &queue, no_ack),
            Request::SelectConfirms => self.select_confirms(id).map(done),
            Request::SelectTransactions => self.select_transactions(id).map(done),
            Request::Commit => self.commit_transaction(id).map(done),
            Request::Rollback => self.roll_back(id).map(done),
            Request::Qos { count, scope } => Ok(self.set_prefetch(id, count, scope)),
            Request::Consume(consume) => self.consume(id, *consume),
            Request::Cancel(tag) => Ok(self.cancel(id, tag)),
            Request::Recover => Ok(self.requeue_all(id)),
            Request::DeclareQueue(declare) => self.declare_queue(id, *declare),
            Request::InspectQueue(name) => self.inspect_queue(id, &name),
            Request::PurgeQueue(name) => self.purge_waiting(id, &name),
            Request::DeleteQueue { queue, if_unused, if_empty } => {
                self.delete_named_queue(id, &queue, if_unused, if_empty)
            }
            Request::DeclareExchange(info) => self.declare_exchange(Some(id), *info).map(done),
            Request::InspectExchange(name) => self.named_exchange(&name).map(|_| Reply::Done),
            Request::DeleteExchange { exchange, if_unused } => {
                self.delete_exchange(Some(id), &exchange, if_unused).map(done)
            }
            Request::Bind(bind) => self.bind(Some(id), *bind).map(done),
            Request::Unbind(bind) => self.unbind(Some(id), *bind).map(done),
            Request::Ping => Ok(Reply::Done),
            Request::Open
            | Request::Close
            | Request::Disconnect { .. }
            | Request::Echo(_)
            | Request::Sync
            | Request::Drained(_)
            | Request::Sent(_)
            | Request::Unsent(_)
            | Request::Publish(_)
            | Request::Acks { .. }
            | Request::Settle { .. } => unreachable!("handled by the callers"),
        };
        reply.map(Some)
    }
}
