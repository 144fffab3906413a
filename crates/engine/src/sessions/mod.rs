//! Connected clients: their sessions, and the notices that are due to them. Nothing here is stored.

mod access;
mod calls;
mod consuming;
mod deferring;
mod disowning;
mod equivalence;
mod exchanges;
mod faults;
mod protocol;
mod publishing;
mod queues;
mod replies;
mod report;
mod settling;
mod subscriber;
mod transactions;
mod turns;
mod unacked;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use fanq_model::{BacklogId, MessageId, QueueId, Timestamp};
use foldhash::{HashMap, HashSet};

use self::publishing::Mode;
use self::subscriber::Subscriber;
use self::unacked::{Held, Unacked};
use crate::engine::Engine;
use crate::id_set::IdSet;
use crate::record::Step;
use crate::timers::Timer;

pub use protocol::*;
pub use report::{ClientReport, ConsumerReport, Profile, SessionReport, TagsTaken};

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
    is_halted: bool,
    connected_at: Timestamp,
    /// An exchange's serial, with a queue that may be reached through it, or alone.
    may_produce: HashSet<(u64, Option<QueueId>)>,
    pub(crate) exclusive_queues: BTreeSet<QueueId>,
    /// Over all its sessions, so that opening more of them gains nothing.
    subscribers: usize,
    /// In the transactions of all its sessions.
    staged_bytes: usize,
    notices: Vec<(u16, Notice)>,
    /// Its deliveries without acknowledgement that have yet to be sent. They outlive their session.
    unsent: VecDeque<(BacklogId, MessageId)>,
    deliveries: u64,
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
    /// What ended sessions held, and has yet to be put back.
    returning: BTreeMap<BacklogId, IdSet>,
    postponed: BTreeMap<ClientId, deferring::Postponed>,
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

    /// A client that deletes a queue which it consumes expects the answer first, and py-amqp raises
    /// an error otherwise.
    fn move_reply_before_cancels(&mut self, id: ClientId) {
        let notices = &mut self.client(id).notices;
        let is_cancel =
            |(_, it): &&(u16, Notice)| matches!(it, Notice::Unsubscribed { by_server: true, .. });
        let cancels = notices.iter().rev().skip(1).take_while(is_cancel).count();
        let first = notices.len() - 1 - cancels;
        notices[first..].rotate_right(1);
    }

    fn note_refusal(&mut self, id: ClientId) {
        let client = self.client(id);
        client.is_halted = client.profile.halts_at_a_refusal;
    }

    fn new_subscriber_id(&mut self) -> SubscriberId {
        self.last_subscriber += 1;
        SubscriberId(self.last_subscriber)
    }
}

type Handled<T = Reply> = Result<T, Box<Fault>>;

impl Engine {
    pub fn connect(&mut self, client: ClientId, profile: Profile) {
        let connected = self.sessions.clients.entry(client).or_default();
        (connected.profile, connected.connected_at) = (profile.into(), self.state.now);
    }

    /// The notices of each client that has some. A client's may come in two parts, in order.
    pub fn take_notices(&mut self) -> Vec<(ClientId, Vec<(u16, Notice)>)> {
        let Sessions { clients, with_notices, farewells, .. } = &mut self.sessions;
        let connected = with_notices
            .drain(..)
            .filter_map(|id| Some((id, std::mem::take(&mut clients.get_mut(&id)?.notices))));
        connected.chain(farewells.drain(..)).collect()
    }

    /// For an operator. Says whether the client was connected.
    pub fn force_out(&mut self, client: ClientId, reason: String) -> bool {
        let is_connected = self.sessions.clients.contains_key(&client);
        if is_connected {
            self.fail(
                SessionId { client, number: 0 },
                Origin::default(),
                Fault::new(FaultKind::Forced, reason),
            );
        }
        is_connected
    }

    fn fail(&mut self, id: SessionId, origin: Origin, fault: Box<Fault>) {
        let ends_client = fault.kind.ends_client();
        self.sessions.note_refusal(id.client);
        self.end_session(id);
        self.sessions.notify(id, Notice::Failed(origin, fault));
        if ends_client {
            // The unsent may yet be sent, but a repeat is better than a loss.
            self.disconnect(id.client, Step::Released);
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
        self.return_all(id);
        if let Some(due) = self.sessions.get(id).armed {
            self.timers.remove(&(due, Timer::Acknowledgement(id)));
        }
        self.sessions.client(id.client).sessions.remove(&id.number);
        self.await_records();
    }

    fn disconnect(&mut self, client: ClientId, for_unsent: Step) {
        let mut numbers: Vec<_> = self.sessions.client(client).sessions.keys().copied().collect();
        numbers.sort_unstable();
        for number in numbers {
            self.end_session(SessionId { client, number });
        }
        for (backlog, id) in std::mem::take(&mut self.sessions.client(client).unsent) {
            if self.is_held(backlog, id) {
                self.commit_step(backlog, id, for_unsent);
            }
        }
        for queue in self.sessions.client(client).exclusive_queues.clone() {
            self.remove_queue(queue);
        }
        let mut notices = self.sessions.clients.remove(&client).unwrap_or_default().notices;
        notices.push((0, Notice::Disconnected));
        self.sessions.farewells.push((client, notices));
    }
}

/// AMQP's counts have 32 bits.
fn count(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(u32::MAX)
}
