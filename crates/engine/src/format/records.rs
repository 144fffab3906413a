//! The bytes of each record. A number is never given a new meaning.

use std::ops::Range;
use std::sync::Arc;

use fanq_model::{BacklogId, GroupId, LeaseSerial, MessageId, QueueId, Side, Timestamp};

use super::codec::{BadRecord, Decoded, Decoder, Encode, Put};
use crate::backlog::Death;
use crate::record::{Cause, Eviction, Fate, Publication, PurgeScope, Record, Step, Steps};
use crate::state::dedup::{DedupEntry, DedupKey};

pub(super) const FATES: [Fate; 11] = [
    Fate::Deleted,
    Fate::Expired,
    Fate::DeadLettered,
    Fate::Discarded,
    Fate::Consumed,
    Fate::Rescued,
    Fate::Rejected,
    Fate::Overflowed,
    Fate::Moved,
    Fate::Erased,
    Fate::Purged,
];

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Founded(identity) => identity.encode(out.number(1u8)),
            Self::Clock(now) => _ = out.number(2u8).number(now.0),
            Self::Recovered { next_message } => _ = out.number(3u8).number(next_message.0),
            Self::QueueSaved(queue) => queue.encode(out.number(4u8)),
            Self::QueueDeleted(queue) => _ = out.number(5u8).number(queue.0),
            Self::GroupSaved(group) => group.encode(out.number(6u8)),
            Self::GroupDeleted(group) => _ = out.number(7u8).number(group.0),
            Self::WorkDone(work) => work.encode(out.number(8u8)),
            Self::Published(publication) => publication.encode(out.number(9u8)),
            Self::Dropped { queue, id } => _ = out.number(10u8).number(queue.0).number(id.0),
            Self::Stepped(steps) => steps.encode(out.number(11u8)),
            Self::Purged { backlog, scope } => {
                backlog.encode(out.number(12u8));
                scope.encode(out);
            }
            Self::CopiedForward { id, payload } => _ = out.number(13u8).number(id.0).bytes(payload),
            Self::ExchangeSaved(exchange) => exchange.encode(out.number(14u8)),
            Self::ExchangeDeleted(name) => _ = out.number(15u8).bytes(name),
            Self::Bound(binding) => binding.encode(out.number(16u8)),
            Self::Unbound(binding) => binding.encode(out.number(17u8)),
            Self::Kept { queue, id } => _ = out.number(18u8).number(queue.0).number(id.0),
            Self::Sighted(queue, dedup_entry) => {
                dedup_entry.encode(out.number(19u8).number(queue.0))
            }
            Self::Repeated(queue) => _ = out.number(20u8).number(queue.0),
            Self::BackfillStarted(group) => _ = out.number(21u8).number(group.0),
            Self::BackfillReached { group, through } => {
                _ = out.number(22u8).number(group.0).number(through.0)
            }
            Self::OrphanSettled { group, id } => _ = out.number(23u8).number(group.0).number(id.0),
            Self::CellSaved(settings) => settings.encode(out.number(24u8)),
            Self::PolicySaved(policy) => policy.encode(out.number(25u8)),
            Self::PolicyDeleted(id) => id.encode(out.number(26u8)),
            Self::HistoryTrimmed { queue, through, why } => {
                _ = out.number(27u8).number(queue.0).number(through.0).number(*why as u8)
            }
            Self::ReplayStarted { group, ids, filter } => {
                ids.encode(out.number(28u8).number(group.0));
                filter.encode(out);
            }
            Self::Erased { queue, ids } => ids.encode(out.number(29u8).number(queue.0)),
            Self::ScrubStarted => _ = out.number(30u8),
            Self::ScrubEnded => _ = out.number(31u8),
        }
    }

    pub(crate) fn decode(from: &mut Decoder<'a>) -> Decoded<Self> {
        Ok(match from.u64()? {
            1 => Self::Founded(Encode::decode(from)?),
            2 => Self::Clock(Timestamp(from.u64()?)),
            3 => Self::Recovered { next_message: MessageId(from.u64()?) },
            4 => Self::QueueSaved(Arc::new(Encode::decode(from)?)),
            5 => Self::QueueDeleted(QueueId(from.u64()?)),
            6 => Self::GroupSaved(Arc::new(Encode::decode(from)?)),
            7 => Self::GroupDeleted(GroupId(from.u64()?)),
            8 => Self::WorkDone(Arc::new(Encode::decode(from)?)),
            9 => Self::Published(Publication::decode(from)?),
            10 => Self::Dropped { queue: QueueId(from.u64()?), id: MessageId(from.u64()?) },
            11 => Self::Stepped(Encode::decode(from)?),
            12 => Self::Purged { backlog: Encode::decode(from)?, scope: Encode::decode(from)? },
            13 => Self::CopiedForward { id: MessageId(from.u64()?), payload: from.bytes()? },
            14 => Self::ExchangeSaved(Arc::new(Encode::decode(from)?)),
            15 => Self::ExchangeDeleted(from.string()?),
            16 => Self::Bound(Arc::new(Encode::decode(from)?)),
            17 => Self::Unbound(Arc::new(Encode::decode(from)?)),
            18 => Self::Kept { queue: QueueId(from.u64()?), id: MessageId(from.u64()?) },
            19 => Self::Sighted(QueueId(from.u64()?), Encode::decode(from)?),
            20 => Self::Repeated(QueueId(from.u64()?)),
            21 => Self::BackfillStarted(GroupId(from.u64()?)),
            22 => Self::BackfillReached {
                group: GroupId(from.u64()?),
                through: MessageId(from.u64()?),
            },
            23 => Self::OrphanSettled { group: GroupId(from.u64()?), id: MessageId(from.u64()?) },
            24 => Self::CellSaved(Arc::new(Encode::decode(from)?)),
            25 => Self::PolicySaved(Arc::new(Encode::decode(from)?)),
            26 => Self::PolicyDeleted(Encode::decode(from)?),
            27 => Self::HistoryTrimmed {
                queue: QueueId(from.u64()?),
                through: MessageId(from.u64()?),
                why: from.one_of("eviction", &Eviction::ALL)?,
            },
            28 => Self::ReplayStarted {
                group: GroupId(from.u64()?),
                ids: Encode::decode(from)?,
                filter: Encode::decode(from)?,
            },
            29 => Self::Erased { queue: QueueId(from.u64()?), ids: Encode::decode(from)? },
            30 => Self::ScrubStarted,
            31 => Self::ScrubEnded,
            code => return Err(BadRecord::Unknown { what: "record kind", code }),
        })
    }
}

impl<'a> Publication<'a> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.id.0).bytes(self.class).number(self.size).number(self.body_len);
        out.count(self.groups.len());
        let mut previous = 0;
        for group in self.groups.iter() {
            out.step(std::mem::replace(&mut previous, group.0), group.0);
        }
        out.bytes(self.payload);
    }

    fn decode(from: &mut Decoder<'a>) -> Decoded<Self> {
        let mut previous = 0;
        let group = |from: &mut Decoder<'_>| {
            previous = from.step(previous)?;
            Ok(GroupId(previous))
        };
        Ok(Self {
            id: MessageId(from.u64()?),
            class: from.bytes()?,
            size: from.number()?,
            body_len: from.number()?,
            groups: from.list(group)?.into(),
            payload: from.bytes()?,
        })
    }
}

impl Encode for BacklogId {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.group.0).number(self.side as u8);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(GroupId(from.u64()?).side(from.one_of("side", &Side::ALL)?))
    }
}

impl Encode for Range<MessageId> {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.start.0).number(self.end.0 - self.start.0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let first = from.counter()?;
        Ok(MessageId(first)..MessageId(first + from.counter()?))
    }
}

impl Encode for Death {
    fn encode(&self, out: &mut Vec<u8>) {
        out.number(self.cause as u8).number(self.at.0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        Ok(Self { cause: from.one_of("cause", &Cause::ALL)?, at: Timestamp(from.u64()?) })
    }
}

impl Encode for DedupEntry {
    fn encode(&self, out: &mut Vec<u8>) {
        out.bytes(self.key.0).number(self.id.0).number(self.at.0);
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let key = DedupKey(from.bytes()?.try_into().map_err(|_| BadRecord::Malformed)?);
        Ok(Self { key, id: MessageId(from.u64()?), at: Timestamp(from.u64()?) })
    }
}

impl Encode for Steps {
    fn encode(&self, out: &mut Vec<u8>) {
        self.backlog.encode(out);
        out.number(self.first.0).number(self.count);
        match self.step {
            // One more, so that the lease without a deadline is a single 0.
            Step::Leased { serial, until } => {
                out.number(1u8).number(serial.0).number(until.0.wrapping_add(1))
            }
            Step::Extended { until } => out.number(2u8).number(until.0),
            Step::Released => out.number(3u8),
            Step::TakenBack => out.number(4u8),
            Step::Buried(cause) => out.number(5u8).number(cause as u8),
            Step::Removed(fate) => out.number(6u8).number(fate as u8),
            Step::Delayed { until } => out.number(7u8).number(until.0),
            Step::Due => out.number(8u8),
            Step::Redriven => out.number(9u8),
            Step::Backfilled => out.number(10u8),
            Step::Rematched => out.number(11u8),
            Step::PendingDeadLetter(cause) => out.number(12u8).number(cause as u8),
            Step::Renewed { from } => out.number(13u8).number(from.0),
        };
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        let (backlog, first, count) = (Encode::decode(from)?, MessageId(from.u64()?), from.u64()?);
        let step = match from.u64()? {
            1 => Step::Leased {
                serial: LeaseSerial(from.u64()?),
                until: Timestamp(from.u64()?.wrapping_sub(1)),
            },
            2 => Step::Extended { until: Timestamp(from.u64()?) },
            3 => Step::Released,
            4 => Step::TakenBack,
            5 => Step::Buried(from.one_of("cause", &Cause::ALL)?),
            6 => Step::Removed(from.one_of("fate", &FATES)?),
            7 => Step::Delayed { until: Timestamp(from.u64()?) },
            8 => Step::Due,
            9 => Step::Redriven,
            10 => Step::Backfilled,
            11 => Step::Rematched,
            12 => Step::PendingDeadLetter(from.one_of("cause", &Cause::ALL)?),
            13 => Step::Renewed { from: Timestamp(from.u64()?) },
            code => return Err(BadRecord::Unknown { what: "step", code }),
        };
        Ok(Self { backlog, step, first, count })
    }
}

impl Encode for PurgeScope {
    fn encode(&self, out: &mut Vec<u8>) {
        match self {
            Self::Everything => _ = out.number(0u8),
            Self::Waiting => _ = out.number(2u8),
            Self::Channels(names) => {
                out.number(1u8).count(names.len());
                names.iter().for_each(|name| _ = out.bytes(name));
            }
        }
    }

    fn decode(from: &mut Decoder<'_>) -> Decoded<Self> {
        match from.u64()? {
            0 => Ok(Self::Everything),
            1 => from.list(Decoder::string).map(Self::Channels),
            2 => Ok(Self::Waiting),
            code => Err(BadRecord::Unknown { what: "purge scope", code }),
        }
    }
}
