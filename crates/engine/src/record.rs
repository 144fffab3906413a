//! What the journal says happened.
//!
//! A record holds an outcome, never a request: applying it takes no decision and evaluates no
//! filter, so replay cannot come out differently under other settings or another version.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{
    BacklogId, CellSettings, ExchangeInfo, GroupId, GroupInfo, Identity, LeaseSerial, MessageId,
    PolicyName, QueueId, QueueInfo, QueuePolicy, Timestamp,
};

use crate::routing::Binding;
use crate::state::dedup::DedupEntry;
use crate::state::work::WorkRequest;

/// How a message left a backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Deleted,
    Expired,
    DeadLettered,
    Discarded,
    /// Delivered and deleted at once. Only read: a message now stays until it has been sent.
    Consumed,
    /// Left the dead letters or the unmatched messages for a group or a dead-letter exchange.
    Rescued,
    /// Discarded, since a consumer rejected it and it had nowhere to go.
    Rejected,
    /// Discarded at a length limit.
    Overflowed,
    /// Its copy is in another queue.
    Moved,
    Erased,
    /// A purge has a record of its own, so only a history has this one.
    Purged,
}

/// Why the oldest messages of a history go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Eviction {
    Age,
    Size,
    Disk,
}

impl Eviction {
    pub(crate) const ALL: [Self; 3] = [Self::Age, Self::Size, Self::Disk];
}

/// Why a message may not stay in its group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    DeliveryLimit,
    Rejected,
    Expired,
    MaxLength,
    Unreadable,
}

impl Cause {
    pub(crate) const ALL: [Self; 5] =
        [Self::DeliveryLimit, Self::Rejected, Self::Expired, Self::MaxLength, Self::Unreadable];

    /// As `x-death` gives it.
    pub fn name(self) -> &'static str {
        ["delivery_limit", "rejected", "expired", "maxlen", "unreadable"][self as usize]
    }
}

/// What happened to some messages of one backlog.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Leased {
        serial: LeaseSerial,
        until: Timestamp,
    },
    /// The latest lease runs on, or again, without a new delivery.
    Extended {
        until: Timestamp,
    },
    Released,
    /// Released, and the delivery does not count, since it reached nobody.
    TakenBack,
    /// Moved to the group's dead letters.
    Buried(Cause),
    Removed(Fate),
    /// Not to be delivered before then. Any lease ends.
    Delayed {
        until: Timestamp,
    },
    Due,
    /// A dead letter returns to its group.
    Redriven,
    /// The group gets a message that was stored before it was made. Also keeps an unmatched one.
    Backfilled,
    /// The group gets a message that had matched none.
    Rematched,
    /// Held until its copy for the dead-letter exchange is made.
    PendingDeadLetter(Cause),
    /// Its retention starts again, and counts from then.
    Renewed {
        from: Timestamp,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Steps {
    pub(crate) backlog: BacklogId,
    pub(crate) step: Step,
    pub(crate) first: MessageId,
    /// Consecutive ids.
    pub(crate) count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum PurgeScope {
    Everything,
    Channels(Vec<String>),
    /// All but the leased.
    Waiting,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Publication<'a> {
    pub(crate) id: MessageId,
    pub(crate) class: &'a [u8],
    pub(crate) size: u32,
    pub(crate) body_len: u32,
    /// The groups of one queue stand together. There are none if the message is only `Kept`, or only
    /// for a history.
    pub(crate) groups: Cow<'a, [GroupId]>,
    pub(crate) payload: &'a [u8],
}

/// A record that holds a payload ends with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Record<'a> {
    Founded(Identity),
    /// The time of the records that follow.
    Clock(Timestamp),
    /// A start after a crash. Ids below this may have been given out in batches that were lost.
    Recovered {
        next_message: MessageId,
    },
    QueueSaved(Arc<QueueInfo>),
    QueueDeleted(QueueId),
    GroupSaved(Arc<GroupInfo>),
    GroupDeleted(GroupId),
    WorkDone(Arc<WorkRequest>),
    Published(Publication<'a>),
    /// No group of the queue took the message.
    Dropped {
        queue: QueueId,
        id: MessageId,
    },
    Stepped(Steps),
    Purged {
        backlog: BacklogId,
        scope: PurgeScope,
    },
    CopiedForward {
        id: MessageId,
        payload: &'a [u8],
    },
    ExchangeSaved(Arc<ExchangeInfo>),
    /// Its bindings have gone before it, as a queue's have.
    ExchangeDeleted(String),
    Bound(Arc<Binding>),
    Unbound(Arc<Binding>),
    /// No group of the queue took the message, which was just published, and the queue keeps it.
    Kept {
        queue: QueueId,
        id: MessageId,
    },
    Sighted(QueueId, DedupEntry),
    /// A publish was answered with an earlier message's id.
    Repeated(QueueId),
    /// The group claims all that its queue holds.
    BackfillStarted(GroupId),
    /// The claimed messages up to this one have been judged.
    BackfillReached {
        group: GroupId,
        through: MessageId,
    },
    /// A dead letter that outlived its group has gone to its exchange, or is given up.
    OrphanSettled {
        group: GroupId,
        id: MessageId,
    },
    CellSaved(Arc<CellSettings>),
    /// The queues that it changes are saved after it.
    PolicySaved(Arc<QueuePolicy>),
    PolicyDeleted(PolicyName),
    /// The queue's history lets go of the messages up to this one.
    HistoryTrimmed {
        queue: QueueId,
        through: MessageId,
        why: Eviction,
    },
    /// The group claims those of `ids` that its queue holds and it does not. It goes on as a backfill.
    ReplayStarted {
        group: GroupId,
        ids: Range<MessageId>,
        filter: Filter,
    },
    /// The queue's history and backfills let go of these messages, which its groups have lost.
    Erased {
        queue: QueueId,
        ids: Range<MessageId>,
    },
    /// The journal is to be rid of the bytes of all messages that it no longer needs.
    ScrubStarted,
    ScrubEnded,
}
