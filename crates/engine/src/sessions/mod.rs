//! Connected clients: their sessions, and the notices that are due to them. Nothing here is stored.

mod access;
mod consuming;
mod exchanges;
mod protocol;
mod publishing;
mod queues;
mod report;
mod settling;
mod subscriber;
mod unacked;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use protocol::*;
use publishing::Mode;
pub use report::{ClientReport, ConsumerReport, Profile, TagsTaken};
use subscriber::Subscriber;
use unacked::{Held, Unacked};

use crate::engine::Engine;
use crate::ids::{QueueId, Timestamp};
use crate::refusal::Refusal;
use crate::timers::Timer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SessionId {
    client: ClientId,
    number: u16,
}

#[derive(Debug, Default)]
struct Session {
    mode: Mode,
    unacked: Unacked,
    last_tag: u64,
    /// By consumer tag.
    subscribers: BTreeMap<String, SubscriberId>,
    /// For each subscriber that starts from now on. 0 means no limit, here and for the next.
    prefetch: u16,
    shared_prefetch: u16,
    /// Deliveries to subscribers that are unacknowledged.
    shared_unacked: u64,
    /// A subscriber was turned away because of `shared_prefetch`.
    starved: bool,
    /// How often its subscribers have been offered turns together.
    rounds: usize,
    last_queue: Option<String>,
    reply_consumer: Option<ReplyConsumer>,
    /// When the timer for unacknowledged deliveries is set for.
    armed: Option<Timestamp>,
}

#[derive(Debug)]
struct ReplyConsumer {
    id: SubscriberId,
    tag: String,
    address: String,
}

#[derive(Debug, Default)]
pub(crate) struct Client {
    /// A session that has failed is not among them.
    sessions: HashMap<u16, Session>,
    profile: Arc<Profile>,
    may_produce: HashSet<QueueId>,
    pub(crate) exclusive_queues: BTreeSet<QueueId>,
    /// This and the next are sums over its sessions, so that opening more of them gains nothing.
    subscribers: usize,
    staged_bytes: usize,
    notices: Vec<(u16, Notice)>,
    /// The cost of the deliveries that have not reached the socket.
    undrained: u64,
    /// A subscriber was turned away because of `undrained`.
    starved: bool,
    /// How often its subscribers have been offered turns together.
    rounds: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    pub(crate) clients: HashMap<ClientId, Client>,
    subscribers: HashMap<SubscriberId, Subscriber>,
    last_subscriber: u64,
    /// A buffer that each run of acks reuses.
    settling: Vec<Held>,
    reply_addresses: HashMap<String, SessionId>,
    with_notices: Vec<ClientId>,
    /// The last notices of clients that have gone.
    farewells: Vec<(ClientId, Vec<(u16, Notice)>)>,
}

impl Sessions {
    #[inline]
    fn client(&mut self, id: ClientId) -> &mut Client {
        self.clients.get_mut(&id).expect("a client outlives its sessions")
    }

    #[inline]
    fn get(&mut self, id: SessionId) -> &mut Session {
        self.client(id.client).sessions.get_mut(&id.number).expect("an open session")
    }

    #[inline]
    fn client_to_notify(&mut self, id: ClientId) -> &mut Client {
        let client = self.clients.get_mut(&id).expect("a client outlives its sessions");
        if client.notices.is_empty() {
            self.with_notices.push(id);
        }
        client
    }

    #[inline]
    fn notify(&mut self, to: SessionId, notice: Notice) {
        let client = self.client_to_notify(to.client);
        client.undrained += notice.cost();
        client.notices.push((to.number, notice));
    }

    fn new_subscriber_id(&mut self) -> SubscriberId {
        self.last_subscriber += 1;
        SubscriberId(self.last_subscriber)
    }
}

impl Fault {
    fn new(kind: FaultKind, detail: impl Into<String>) -> Box<Self> {
        Box::new(Self { kind, detail: detail.into() })
    }

    fn precondition(detail: impl Into<String>) -> Box<Self> {
        Self::new(FaultKind::PreconditionFailed, detail)
    }
}

impl From<Refusal> for Box<Fault> {
    fn from(refusal: Refusal) -> Self {
        Fault::precondition(refusal.to_string())
    }
}

type Handled<T = Reply> = Result<T, Box<Fault>>;

impl Engine {
    pub fn connect(&mut self, client: ClientId) {
        self.sessions.clients.entry(client).or_default();
    }

    /// Calls of a client that is not connected are dropped.
    #[inline]
    pub fn call(&mut self, client: ClientId, call: Call) {
        let Call { session: number, origin, no_wait, request } = call;
        let id = SessionId { client, number };
        let Some(connected) = self.sessions.clients.get(&client) else { return };
        let is_open = connected.sessions.contains_key(&number);
        let handled = match request {
            Request::Disconnect => return self.disconnect(client),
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
            _ if !is_open => return,
            request => self.handle(id, request),
        };
        match handled {
            Ok(Some(reply)) if !no_wait => self.sessions.notify(id, Notice::Replied(origin, reply)),
            Ok(_) => {}
            Err(fault) => self.fail(id, origin, fault),
        }
    }

    #[inline]
    fn handle(&mut self, id: SessionId, request: Request) -> Handled<Option<Reply>> {
        match request {
            Request::Publish(publish) => self.publish_routed(id, publish).map(|()| None),
            Request::Settle { tag, multiple, verdict } => {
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
            Request::Unreadable(tag) => {
                self.set_aside(id, tag);
                return Ok(None);
            }
            Request::Get { queue, no_ack } => return self.get(id, &queue, no_ack),
            Request::SelectConfirms => self.select_confirms(id).map(done),
            Request::SelectTransactions => self.select_transactions(id).map(done),
            Request::Commit => self.commit_transaction(id).map(done),
            Request::Rollback => self.roll_back(id).map(done),
            Request::Qos { count, global } => Ok(self.set_prefetch(id, count, global)),
            Request::Consume(consume) => self.consume(id, *consume),
            Request::Cancel(tag) => Ok(self.cancel(id, tag)),
            Request::Recover => Ok(self.recover(id)),
            Request::DeclareQueue(declare) => self.declare_queue(id, *declare),
            Request::InspectQueue(name) => self.inspect_queue(id, &name),
            Request::PurgeQueue(name) => self.purge_waiting(id, &name),
            Request::DeleteQueue { queue, if_unused, if_empty } => {
                self.delete_named_queue(id, &queue, if_unused, if_empty)
            }
            Request::DeclareExchange(info) => self.declare_exchange(Some(id), *info).map(done),
            Request::InspectExchange(name) => self.named_exchange(&name).map(|_| Reply::Done),
            Request::DeleteExchange { exchange, if_unused } => {
                self.delete_exchange(id, &exchange, if_unused).map(done)
            }
            Request::Bind(bind) => self.bind(Some(id), *bind).map(done),
            Request::Unbind(bind) => self.unbind(id, *bind).map(done),
            Request::Ping => Ok(Reply::Done),
            Request::Open
            | Request::Close
            | Request::Disconnect
            | Request::Drained(_)
            | Request::Publish(_)
            | Request::Acks { .. }
            | Request::Settle { .. } => unreachable!("handled by the callers"),
        };
        reply.map(Some)
    }

    /// The notices of each client that has some. A client's may come in two parts, in order.
    pub fn take_notices(&mut self) -> Vec<(ClientId, Vec<(u16, Notice)>)> {
        let Sessions { clients, with_notices, farewells, .. } = &mut self.sessions;
        let connected = with_notices
            .drain(..)
            .filter_map(|id| Some((id, std::mem::take(&mut clients.get_mut(&id)?.notices))));
        connected.chain(farewells.drain(..)).collect()
    }

    fn fail(&mut self, id: SessionId, origin: Origin, fault: Box<Fault>) {
        let ends_client = fault.kind == FaultKind::NotAllowed;
        self.end_session(id);
        self.sessions.notify(id, Notice::Failed(origin, fault));
        if ends_client {
            self.disconnect(id.client);
        }
    }

    fn end_session(&mut self, id: SessionId) {
        let Some(session) = self.sessions.client(id.client).sessions.get(&id.number) else {
            return;
        };
        let replies = session.reply_consumer.iter().map(|consumer| consumer.tag.clone());
        let tags: Vec<_> = session.subscribers.keys().cloned().chain(replies).collect();
        self.unlist_all(id);
        for tag in tags {
            self.cancel(id, tag);
        }
        _ = self.take_transaction(id);
        self.sessions.get(id).unacked.unstage();
        self.recover(id);
        if let Some(due) = self.sessions.get(id).armed {
            self.timers.remove(&(due, Timer::Acknowledgement(id)));
        }
        self.sessions.client(id.client).sessions.remove(&id.number);
        self.await_records();
    }

    fn disconnect(&mut self, client: ClientId) {
        let mut numbers: Vec<_> = self.sessions.client(client).sessions.keys().copied().collect();
        numbers.sort_unstable();
        for number in numbers {
            self.end_session(SessionId { client, number });
        }
        for queue in self.sessions.client(client).exclusive_queues.clone() {
            self.remove_queue(queue);
        }
        let mut notices = self.sessions.clients.remove(&client).unwrap_or_default().notices;
        notices.push((0, Notice::Disconnected));
        self.sessions.farewells.push((client, notices));
    }

    /// How RabbitMQ's texts name a queue or an exchange.
    fn describe(&self, kind: &str, name: &str) -> String {
        format!("{kind} '{name}' in vhost '{}'", self.identity().name)
    }

    fn not_found(&self, kind: &str, name: &str) -> Box<Fault> {
        Fault::new(FaultKind::NotFound, format!("no {}", self.describe(kind, name)))
    }

    fn inequivalent(
        &self,
        kind: &str,
        name: &str,
        how: &crate::declaration::Difference,
    ) -> Box<Fault> {
        let (argument, what) = (how.argument, self.describe(kind, name));
        Fault::precondition(format!(
            "inequivalent arg '{argument}' for {what}: received {} but current is {}",
            how.received, how.current,
        ))
    }
}

fn reserved_name(kind: &str, name: &str) -> Box<Fault> {
    let detail = format!("{kind} name '{name}' contains reserved prefix 'amq.*'");
    Fault::new(FaultKind::AccessRefused, detail)
}

/// AMQP's counts have 32 bits.
fn count(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
