//! Why the engine turned a command down. A refused command has changed nothing.

use fanq_model::{Limit, Ocid};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such queue")]
    NoQueue,
    #[error("the queue has no such consumer group")]
    NoGroup,
    #[error("there is no such work request")]
    NoWorkRequest,
    #[error(
        "the queue does not have the CONSUMER_GROUPS capability; \
         add it to the queue's capabilities first"
    )]
    GroupsOff,
    #[error(
        "the CONSUMER_GROUPS capability cannot be removed from capabilities while the queue has \
         consumer groups besides the primary; delete those first"
    )]
    GroupsRemain,
    #[error(
        "the primary group takes every message and cannot have a filter; \
         disable it and create a group with the filter instead"
    )]
    PrimaryFiltered,
    #[error(
        "the primary group's deadLetterQueueDeliveryCount cannot be set on the group; \
         set it on the queue, unless the capability has fixed one for this group"
    )]
    PrimaryMaxDeliveries,
    #[error("the primary group cannot be deleted; disable it instead")]
    PrimaryDeleted,
    #[error(
        "the queue already has a consumer group with the displayName {0:?}, ignoring case; \
         choose another name"
    )]
    DuplicateGroup(String),
    #[error(
        "the group is being backfilled or replayed to, and until that is done its filter cannot \
         change, nor a replay begin, nor only some channels be purged; wait, or purge all of it"
    )]
    Backfilling,
    #[error(
        "the queue is exclusive to the AMQP connection that declared it, and others can only \
         publish to it; it goes when that connection closes"
    )]
    Exclusive,
    #[error("a stored message cannot be read, and is not passed over; it is tried again: {0}")]
    Unreadable(String),
    #[error("the queue {0:?} already exists, as {1}; choose another name")]
    DuplicateQueue(String, Ocid),
    #[error(
        "the name {0:?} is in use: it is the first name of the queue that is now called {1:?}, and \
         AMQP clients and policies know it by that; choose another name"
    )]
    FormerName(String, String),
    #[error(
        "the queue is at its x-max-length or x-max-length-bytes and refuses more; \
         consume from it first"
    )]
    QueueFull,
    #[error(
        "the queue's unmatched messages are at its max-unmatched-bytes; raise that, or add a group that takes them"
    )]
    UnmatchedFull,
    #[error("the limit of {limit} {} is reached; raise {} to allow more", .of.words().0, .of.words().1)]
    Quota { of: Limit, limit: u64 },
    #[error(
        "messages[{index}] has {size} bytes of content and attributes, \
         over the limit of {limit} that {} sets", .of.words().1
    )]
    MessageTooLarge { index: usize, size: u32, limit: u32, of: Limit },
    #[error(
        "the messages have {size} bytes together, over the limit of {limit} that {} \
         sets; send fewer in one call", Limit::Oci.words().1
    )]
    PublishTooLarge { size: u64, limit: u32 },
    #[error(
        "the channel {channel:?} has used its {percent}% of the queue; consume from it, or raise \
         the queue's channelConsumptionLimit"
    )]
    ChannelFull { channel: String, percent: u8 },
    #[error(
        "the server's disk is nearly full, so nothing new is stored; consume or purge messages, \
         or free space, and publishing resumes by itself"
    )]
    DiskFull,
    #[error("the server is stopping, and had yet to look through the queue; try again shortly")]
    Stopping,
    #[error(
        "the receipt is no longer good: its message was delivered again, dead-lettered, expired \
         or deleted, or belongs to another consumer group"
    )]
    StaleReceipt,
    #[error(
        "this opc-retry-token was used for a different request, or what it created has been \
         deleted; use a new token"
    )]
    RetryTokenSpent,
    #[error(
        "a move needs two queues; within one, `fanq redrive` returns dead letters and `fanq replay` \
         gives a group what others have"
    )]
    MoveInPlace,
}

/// Refuses one more when `used` have reached the limit.
pub(crate) fn check_quota(used: usize, limit: Option<usize>, of: Limit) -> Result<(), Refusal> {
    match limit {
        Some(limit) if used >= limit => Err(Refusal::Quota { of, limit: limit as u64 }),
        _ => Ok(()),
    }
}
