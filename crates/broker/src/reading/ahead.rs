//! Messages that were read before their turn, so that a consumer which takes a few at a time does
//! not wait for the journal each time.
//!
//! Invariant: reading ahead never pushes out what was read ahead before. It takes a part of the
//! room that is left, so many consumers each get less, and none undoes another's work.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::Occupied;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fanq_model::Location;
use foldhash::HashMap;

use super::blocks::{BLOCK_OVERHEAD_BYTES, Block, count_within};
use super::plan::{self, Span};

/// For all the consumers of a cell.
const CELL_BYTES: usize = 16 << 20;
/// One read takes at most this part of the room.
const PARTS: usize = 16;
const FIRST_COUNT: usize = 16;
const MAX_COUNT: usize = 2048;
/// A consumer that needs another read within this time is held up by its reads.
const HURRIED_WITHIN: Duration = Duration::from_secs(1);
/// What nobody has taken by then was a wrong guess.
const KEPT_FOR: Duration = Duration::from_secs(5);

struct Entry {
    len: usize,
    /// `None` while it is being read.
    bytes: Option<Bytes>,
    /// Of its messages. It goes with the last.
    unclaimed: usize,
    since: Instant,
}

#[derive(Default)]
pub(super) struct ReadAhead {
    by_start: BTreeMap<u64, Entry>,
    bytes: usize,
    /// When each consumer last needed a read, and how many messages it then got beyond its own.
    paces: HashMap<u64, (Instant, usize)>,
}

impl ReadAhead {
    /// The entry that has the first of `locations`: its start, its block unless that is still being
    /// read, and how many of them it has.
    pub(super) fn find(&self, locations: &[Location]) -> Option<(u64, Option<Block>, usize)> {
        let (&start, entry) = self.by_start.range(..=locations[0].position).next_back()?;
        let count = count_within(start..start + entry.len as u64, locations);
        let block = |bytes| Block { start, bytes, was_read: true };
        (count > 0).then(|| (start, entry.bytes.clone().map(block), count))
    }

    /// Takes starts and counts from `find`.
    pub(super) fn claim(&mut self, claims: &[(u64, usize)]) {
        for &(start, count) in claims {
            let Occupied(mut entry) = self.by_start.entry(start) else { continue };
            match entry.get().unclaimed.saturating_sub(count) {
                0 => self.bytes -= entry.remove().len + BLOCK_OVERHEAD_BYTES,
                left => entry.get_mut().unclaimed = left,
            }
        }
    }

    /// How many messages to read beyond the `own` that this consumer needs now. The number grows
    /// while it is in a hurry, so a lone get or a slow consumer costs no more than its own messages.
    pub(super) fn pace(&mut self, consumer: u64, own: usize) -> usize {
        let now = Instant::now();
        let count = match self.paces.get(&consumer) {
            Some(&(at, count)) if now - at < HURRIED_WITHIN => {
                (2 * count.max(own)).clamp(FIRST_COUNT, MAX_COUNT)
            }
            _ => 0,
        };
        self.paces.insert(consumer, (now, count));
        count
    }

    /// The most bytes that one read may bring ahead, where the process has `room`.
    pub(super) fn allowance(&self, room: usize) -> usize {
        CELL_BYTES.saturating_sub(self.bytes).min(room) / PARTS
    }

    /// Notes that the first of `wanted` are being read, as far as they are new and fit.
    pub(super) fn announce(&mut self, mut wanted: Vec<Location>, mut room: usize) -> Vec<Span> {
        wanted.retain(|it| {
            let before = self.by_start.range(..=it.position).next_back();
            before.is_none_or(|(start, entry)| start + entry.len as u64 <= it.position)
        });
        let fits = |it: &&Location| {
            let left = room.checked_sub(it.len as usize + BLOCK_OVERHEAD_BYTES);
            left.inspect(|left| room = *left).is_some()
        };
        wanted.truncate(wanted.iter().take_while(fits).count());
        wanted.sort_unstable_by_key(|it| it.position);
        wanted.dedup();
        let (spans, since) = (plan::spans(&wanted), Instant::now());
        for &Span { start, len, count } in &spans {
            self.bytes += len + BLOCK_OVERHEAD_BYTES;
            self.by_start.insert(start, Entry { len, bytes: None, unclaimed: count, since });
        }
        spans
    }

    /// `bytes` has the announced spans end to end.
    pub(super) fn fill(&mut self, spans: &[Span], bytes: Bytes) {
        for (Block { start, bytes, .. }, _) in plan::blocks(spans, bytes) {
            if let Some(entry) = self.by_start.get_mut(&start).filter(|it| it.len == bytes.len()) {
                entry.bytes = Some(bytes);
            }
        }
    }

    pub(super) fn forget_stale(&mut self) {
        self.paces.retain(|_, (at, _)| at.elapsed() < HURRIED_WITHIN);
        self.paces.shrink_to_fit();
        let now = Instant::now();
        self.by_start.retain(|_, entry| now - entry.since < KEPT_FOR);
        self.bytes = self.by_start.values().map(|entry| entry.len + BLOCK_OVERHEAD_BYTES).sum();
    }
}
