//! Each kind of id, and the time, as a type of its own.

use std::fmt;
use std::ops::{Add, Sub};
use std::time::Duration;

/// Queues, groups and work requests draw their numbers from one counter, which never goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueueId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkId(pub u64);

impl QueueId {
    /// The primary group has its queue's number.
    pub fn primary(self) -> GroupId {
        GroupId(self.0)
    }
}

/// Rises with every publish and is never reused, so id order is arrival order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId(pub u64);

/// Tells one delivery of a message from every other delivery of it, in any group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LeaseSerial(pub u64);

impl LeaseSerial {
    /// No receipt names it.
    pub const NONE: Self = Self(0);
}

/// One delivery to one consumer: what a receipt names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lease {
    pub message: MessageId,
    pub serial: LeaseSerial,
}

/// Chosen by the caller, and unique among the polls that are waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PollId(pub u64);

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

impl Timestamp {
    pub const NEVER: Self = Self(u64::MAX);
    /// Its first day, which clients are shown where there is no expiry. Its last would overflow
    /// their dates when they convert to a local zone.
    pub const YEAR_9999: Self = Self(253_370_764_800_000);

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(u64::try_from(span.as_millis()).unwrap_or(u64::MAX)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self(self.0.saturating_sub(u64::try_from(span.as_millis()).unwrap_or(u64::MAX)))
    }
}

/// As OCI writes it: RFC 3339, in UTC, with milliseconds.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let time = jiff::Timestamp::from_millisecond(Self::YEAR_9999.min(*self).0.cast_signed());
        write!(f, "{:.3}", time.expect("every time from 1970 to 9999 is in range"))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    pub created: Timestamp,
    pub updated: Timestamp,
    /// Rises with each update and never with traffic, so it serves as the etag.
    pub number: u64,
}

impl Revision {
    pub fn first(now: Timestamp) -> Self {
        Self { created: now, updated: now, number: 1 }
    }

    pub fn next(self, now: Timestamp) -> Self {
        Self { created: self.created, updated: now, number: self.number + 1 }
    }
}

/// Where the journal holds a message's payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// The segment in the high half, the offset in the low half.
    pub position: u64,
    pub len: u32,
}

impl Location {
    pub fn segment(self) -> u32 {
        (self.position >> 32) as u32
    }
}

/// The backlogs of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Side {
    Live,
    Dead,
    /// What no group of the queue took. Only the primary group has any.
    Unmatched,
}

impl Side {
    pub const ALL: [Self; 3] = [Self::Live, Self::Dead, Self::Unmatched];

    /// As the API and the log spell it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Live => "live",
            Self::Dead => "dead",
            Self::Unmatched => "unmatched",
        }
    }
}

/// A backlog, as a client names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub queue: QueueId,
    pub group: GroupId,
    pub side: Side,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BacklogId {
    pub group: GroupId,
    pub side: Side,
}

impl GroupId {
    pub fn side(self, side: Side) -> BacklogId {
        BacklogId { group: self, side }
    }
}
