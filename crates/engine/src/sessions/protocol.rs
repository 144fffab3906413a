//! What a connected client asks of the engine, and what the engine tells it.
//!
//! A client is a connection, and a session one of its AMQP channels. A client's notices come in
//! the order of the requests that caused them, so a front end only has to translate.

use std::time::Duration;

use fanq_filter::Filter;
use fanq_message::{Draft, Payload};
use fanq_model::settings::Patch;
use fanq_model::{Bind, Declaration, ExchangeInfo, GroupId, Location, MessageId, QueueSettings};

use crate::delivery::stalls::Unreadable;

/// Consuming from this name receives direct replies, and a reply address starts with it and a dot.
pub const REPLY_TO: &str = "amq.rabbitmq.reply-to";

/// Chosen by the caller, and never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubscriberId(pub u64);

/// The front end's own name for a request, which comes back with its reply or fault.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin(pub u32);

#[derive(Debug)]
pub struct Call {
    pub session: u16,
    pub origin: Origin,
    /// Suppresses the reply, but not a fault.
    pub no_wait: bool,
    pub request: Request,
}

impl Call {
    /// A call that no client made, and that gets no reply.
    pub fn unanswered(session: u16, request: Request) -> Self {
        Self { session, origin: Origin::default(), no_wait: true, request }
    }
}

/// Each is answered with `Reply::Done` unless it says otherwise. Requests to a session that has
/// failed are dropped, but for `Close`. An empty queue name means the session's last declared one.
#[derive(Debug)]
pub enum Request {
    Open,
    /// Answered also when the session has failed, once all that it did is durable.
    Close,
    /// Ends the client. The last notice is `Notice::Disconnected`.
    Disconnect {
        /// So many of its deliveries were handed to the socket, or given back. The rest never will
        /// be, and do not count.
        handed_over: u64,
    },
    /// A fault that the front end found, to be raised in its turn.
    Fail(Box<Fault>),
    /// Does nothing, in its turn.
    Ping,
    /// No session. Answered once all that came before is durable, acknowledgements too.
    Sync,
    /// No session. Answered with `Reply::Echo`, in its turn.
    Echo(&'static str),
    /// No reply. Gives back this much `Notice::cost`, now that it has gone to the socket.
    Drained(u64),

    /// No reply.
    Publish(Publish),
    SelectConfirms,
    SelectTransactions,
    Commit,
    Rollback,

    /// No reply.
    Settle {
        tag: u64,
        multiple: bool,
        verdict: Verdict,
    },
    /// No reply. Acks of consecutive tags, each as if it had come alone.
    Acks {
        first: u64,
        last: u64,
    },
    /// No reply. The delivery with this tag could not be read or framed, so it was not sent.
    Unreadable(u64, Box<Unreadable>),
    /// No reply, and no session. So many more of the client's `Delivered::no_ack` are on their way
    /// to the socket, in the order of their notices.
    Sent(usize),
    /// As `Unreadable`, for the one of them that is next.
    Unsent(Box<Unreadable>),
    Qos {
        count: u16,
        scope: QosScope,
    },
    /// Answered with `Notice::Subscribed`, even with `no_wait`, and then `Reply::Consumer`.
    Consume(Box<Consume>),
    /// Answered with `Reply::Consumer`.
    Cancel(String),
    /// Answered with `Notice::Delivered` or `Reply::Empty`.
    Get {
        queue: String,
        no_ack: bool,
    },
    /// Requeues all that is unacknowledged.
    Recover,

    /// Answered with `Reply::Queue`, as is the next.
    DeclareQueue(Box<DeclareQueue>),
    InspectQueue(String),
    /// Answered with `Reply::Count`, as is the next.
    PurgeQueue(String),
    DeleteQueue {
        queue: String,
        if_unused: bool,
        if_empty: bool,
    },
    DeclareExchange(Box<ExchangeInfo>),
    InspectExchange(String),
    DeleteExchange {
        exchange: String,
        if_unused: bool,
    },
    Bind(Box<Bind>),
    Unbind(Box<Bind>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QosScope {
    /// A limit for each consumer that starts from now on.
    LaterConsumers,
    /// The same, and for each that is running.
    AllConsumers,
    /// One limit that the session's consumers share.
    Shared,
}

/// The exchange, the routing key and the extra keys are in the draft's head.
#[derive(Debug)]
pub struct Publish {
    pub draft: Draft,
    pub mandatory: bool,
    /// The front end rewrote the reply-to property, so the session needs a reply consumer.
    pub expects_direct_reply: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Ack,
    Requeue,
    Reject,
}

#[derive(Clone, Debug, Default)]
pub struct Consume {
    /// May be `QUEUE/GROUP`.
    pub queue: String,
    /// Not empty: the front end makes one up if the client gave none.
    pub tag: String,
    pub tag_is_server_made: bool,
    pub no_ack: bool,
    pub exclusive: bool,
    pub priority: i64,
    /// `x-consumer-group`: a name or an OCID.
    pub group: Option<String>,
    /// `x-tags`.
    pub tags: Option<Vec<String>>,
    /// `x-filter`.
    pub selector: Option<Filter>,
    /// `x-consumer-timeout`.
    pub timeout: Option<Duration>,
    /// Given when `queue` is [`REPLY_TO`]: the unguessable address of this session.
    pub reply_address: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct DeclareQueue {
    /// Not empty: the front end makes one up if the client gave none.
    pub name: String,
    pub name_is_server_made: bool,
    pub declaration: Declaration,
    /// The arguments that RabbitMQ lacks. A redeclare is compared only in those that it gives.
    pub own: Patch<QueueSettings>,
    /// The entries of the table that all this was read from.
    pub arguments: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    AccessRefused,
    NotFound,
    ResourceLocked,
    PreconditionFailed,
    NotAllowed,
    /// An operator has closed the connection.
    Forced,
}

impl FaultKind {
    /// Whether `Notice::Disconnected` follows it.
    pub fn ends_client(self) -> bool {
        matches!(self, Self::NotAllowed | Self::Forced)
    }
}

/// Ends a session, whose unacknowledged messages return. Applications match on the detail, so it
/// keeps RabbitMQ's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    Done,
    Queue { name: String, messages: u32, consumers: u32 },
    Count(u32),
    Consumer(String),
    Empty,
    Echo(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recipient {
    Subscriber(SubscriberId),
    Get { group: GroupId, remaining: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Delivered {
    pub to: Recipient,
    pub tag: u64,
    /// The consumer does not acknowledge, so the message stays until `Request::Sent` covers it.
    pub no_ack: bool,
    pub redelivered: bool,
    /// For `x-delivery-count`, where the queue's type sends it. 0 means no such header.
    pub earlier_deliveries: u32,
    pub id: MessageId,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Replied(Origin, Reply),
    Failed(Origin, Box<Fault>),
    /// Settles every publish of the session up to this number that is not yet settled.
    Confirmed {
        up_to: u64,
        accepted: bool,
    },
    /// A mandatory message that reached no queue.
    Returned(Payload),
    /// The consumer tag that deliveries to this subscriber carry.
    Subscribed(SubscriberId, String),
    /// No more deliveries come. `by_server` when its queue was deleted.
    Unsubscribed {
        subscriber: SubscriberId,
        by_server: bool,
    },
    Delivered(Delivered),
    /// It is never stored.
    DirectReply {
        to: SubscriberId,
        tag: u64,
        payload: Box<Payload>,
    },
    Disconnected,
}

const FRAMING_BYTES: u64 = 128;

impl Delivered {
    #[inline]
    pub(super) fn cost(&self) -> u64 {
        FRAMING_BYTES + u64::from(self.location.len)
    }
}

impl Notice {
    /// A client gets no deliveries while this much is on its way to it, so a slow one slows only
    /// itself. Report `Request::Drained` at the latest when a quarter of it has been written.
    pub const WINDOW: u64 = 1024 * 1024;

    /// How much of the client's window the notice takes up.
    #[inline]
    pub fn cost(&self) -> u64 {
        match self {
            Self::Delivered(delivered) => delivered.cost(),
            Self::DirectReply { payload, .. } => FRAMING_BYTES + payload.as_bytes().len() as u64,
            _ => 0,
        }
    }
}
