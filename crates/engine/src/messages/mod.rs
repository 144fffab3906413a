//! Every stored message of a cell, once, however many backlogs hold it.

pub(crate) mod chunk;
mod chunk_table;
pub(crate) mod class;
pub(crate) mod name;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fanq_model::{GroupId, Location, MessageId, Timestamp};

use self::chunk::{CHUNK_IDS, Chunk, Stored};
use self::chunk_table::ChunkTable;
use self::class::{Class, Classes};
use crate::format::codec::Decoded;
use crate::id_set::IdSet;

fn split(MessageId(id): MessageId) -> (u64, u8) {
    (id / CHUNK_IDS, (id % CHUNK_IDS) as u8)
}

pub(crate) fn entries(number: u64, chunk: &Chunk) -> impl Iterator<Item = (MessageId, Stored)> {
    chunk.iter().map(move |(at, stored)| (MessageId(number * CHUNK_IDS + u64::from(at)), stored))
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) id: MessageId,
    pub(crate) stored: Stored,
    pub(crate) class: &'a Class,
}

impl Message<'_> {
    /// From when its retention and its TTLs count.
    #[inline]
    pub(crate) fn due(&self) -> Timestamp {
        self.stored.published + self.class.delay
    }

    /// The first release kept a message's delay only in its header.
    pub(crate) fn delayed_until(&self, header: Duration) -> Timestamp {
        if self.class.has_delay { self.due() } else { self.stored.published + header }
    }
}

/// The payloads in one journal segment that are still needed.
#[derive(Clone, Copy, Debug)]
struct SegmentUse {
    bytes: u64,
    /// No message outside these bounds is in the segment.
    lowest: MessageId,
    highest: MessageId,
    /// Whether it may also have payloads that are not needed.
    has_remains: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Messages {
    chunks: ChunkTable,
    pub(crate) classes: Classes,
    segments: BTreeMap<u32, SegmentUse>,
    /// The last segment in which no payload was needed any more. `u32::MAX` stands for the next
    /// that gets one.
    last_emptied: u32,
    untidy: Vec<u64>,
    /// Holds that a purge gave up at once, and that are let go of a slice at a time.
    abandoned: Vec<IdSet>,
    /// What each backfill has yet to judge. None of it is forgotten meanwhile.
    claims: BTreeMap<GroupId, IdSet>,
    /// Holds kept for the sake of a claim, after the last backlog gave its own up.
    reprieved: IdSet,
}

impl Messages {
    #[inline]
    pub(crate) fn get(&self, id: MessageId) -> Option<Message<'_>> {
        let (number, offset) = split(id);
        let chunk = self.chunks.get(number)?;
        let stored = chunk.get(chunk.find(offset)?);
        Some(Message { id, stored, class: self.classes.get(stored.class) })
    }

    /// For an id that a backlog holds.
    #[inline]
    pub(crate) fn held(&self, id: MessageId) -> Message<'_> {
        self.get(id).expect("a message outlives the backlogs that hold it")
    }

    /// `id` is above every stored one. `stored.class` is filled in from `class`.
    #[inline]
    pub(crate) fn push(
        &mut self,
        id: MessageId,
        mut stored: Stored,
        class: &[u8],
    ) -> Decoded<Message<'_>> {
        stored.class = self.classes.acquire(class, id)?;
        let (number, offset) = split(id);
        self.chunks.get_or_start(number, stored.published).push(offset, stored);
        self.occupy(id, stored.location);
        Ok(Message { id, stored, class: self.classes.get(stored.class) })
    }

    /// Applies `change` and returns what was stored before it.
    fn update(&mut self, id: MessageId, change: impl FnOnce(&mut Stored)) -> Option<Stored> {
        let (number, offset) = split(id);
        let chunk = self.chunks.get_mut(number)?;
        let at = chunk.find(offset)?;
        let before = chunk.get(at);
        let mut after = before;
        change(&mut after);
        chunk.set(at, after);
        Some(before)
    }

    pub(crate) fn hold(&mut self, id: MessageId) -> Option<Message<'_>> {
        let stored = self.update(id, |stored| stored.holders += 1)?;
        Some(Message { id, stored, class: self.classes.get(stored.class) })
    }

    /// Gives up one hold, and forgets the message if that was the last.
    #[inline]
    pub(crate) fn release(&mut self, id: MessageId) {
        let (number, offset) = split(id);
        let chunk = self.chunks.get_mut(number).expect("a held message");
        let at = chunk.find(offset).expect("a held message");
        let stored = chunk.get(at);
        if stored.holders > 1 {
            return chunk.set(at, Stored { holders: stored.holders - 1, ..stored });
        }
        if !self.claims.is_empty() && self.claims.values().any(|claim| claim.contains(id)) {
            self.reprieved.insert(id);
            return;
        }
        let untidy = chunk.vacate(at);
        if chunk.is_empty() {
            self.chunks.remove(number);
        } else if untidy {
            self.untidy.push(number);
        }
        self.classes.release(stored.class);
        self.vacate(stored.location);
    }

    pub(crate) fn relocate(&mut self, id: MessageId, location: Location) {
        if let Some(before) = self.update(id, |stored| stored.location = location) {
            self.vacate(before.location);
            self.occupy(id, location);
        } else if let Some(used) = self.segments.get_mut(&location.segment()) {
            // A restart can be rid of a message sooner than the run that made this copy of it.
            used.has_remains = true;
        } else {
            self.last_emptied = self.last_emptied.max(location.segment());
        }
    }

    #[inline]
    fn occupy(&mut self, id: MessageId, location: Location) {
        let used = self.segments.entry(location.segment()).or_insert_with(|| {
            let has_remains = location.segment() <= self.last_emptied;
            self.last_emptied = self.last_emptied.min(location.segment());
            SegmentUse { bytes: 0, lowest: id, highest: id, has_remains }
        });
        used.bytes += u64::from(location.len);
        used.lowest = used.lowest.min(id);
        used.highest = used.highest.max(id);
    }

    #[inline]
    fn vacate(&mut self, location: Location) {
        let used = self.segments.get_mut(&location.segment()).expect("an occupied segment");
        used.bytes -= u64::from(location.len);
        used.has_remains = true;
        if used.bytes == 0 {
            self.last_emptied = self.last_emptied.max(location.segment());
            self.segments.remove(&location.segment());
        }
    }

    /// The segments in which every payload that was ever written is still needed.
    pub(crate) fn segments_without_remains(&self) -> impl Iterator<Item = u32> {
        self.segments.iter().filter(|(_, used)| !used.has_remains).map(|(&segment, _)| segment)
    }

    pub(crate) fn last_emptied(&self) -> u32 {
        self.last_emptied
    }

    /// For a snapshot, whose messages tell nothing of those that went before.
    pub(crate) fn restore_remains(&mut self, last_emptied: u32, without: &BTreeSet<u32>) {
        self.last_emptied = last_emptied;
        self.segments.iter_mut().for_each(|(id, used)| used.has_remains = !without.contains(id));
    }

    /// Whether some messages that nobody holds are yet to be let go of.
    pub(crate) fn has_abandoned(&self) -> bool {
        !self.abandoned.is_empty()
    }

    pub(crate) fn abandon(&mut self, ids: IdSet) {
        if !ids.is_empty() {
            self.abandoned.push(ids);
        }
    }

    pub(crate) fn has_jobs(&self) -> bool {
        !self.abandoned.is_empty() || !self.untidy.is_empty()
    }

    pub(crate) fn finish_jobs(&mut self) {
        while self.has_jobs() {
            self.run_due_jobs(usize::MAX);
        }
    }

    /// Does about `budget` messages' worth of each kind of deferred work.
    pub(crate) fn run_due_jobs(&mut self, budget: usize) {
        for _ in 0..budget {
            let Some(ids) = self.abandoned.last_mut() else { break };
            match ids.pop_first() {
                Some(id) => self.release(id),
                None => _ = self.abandoned.pop(),
            }
        }
        // Tidying waits for this moment because a chunk that is being drained is gone by then.
        for _ in 0..budget.div_ceil(64) {
            let Some(number) = self.untidy.pop() else { break };
            if let Some(chunk) = self.chunks.get_mut(number) {
                chunk.tidy();
            }
        }
    }

    /// Forgets the messages that a snapshot listed and no backlog claimed.
    pub(crate) fn abandon_unheld(&mut self) {
        let all =
            self.chunks.range(0..=u64::MAX).flat_map(|(number, chunk)| entries(number, chunk));
        let unheld = all.filter(|(_, stored)| stored.holders == 0).map(|(id, _)| id).collect();
        self.abandon_after_holding(unheld);
    }

    /// A backfill may yet take one of them, so the hold that is to be given up must be real.
    fn abandon_after_holding(&mut self, ids: IdSet) {
        ids.iter().for_each(|id| _ = self.hold(id));
        self.abandon(ids);
    }

    pub(crate) fn claims(&self) -> &BTreeMap<GroupId, IdSet> {
        &self.claims
    }

    #[inline]
    pub(crate) fn claim_of(&self, group: GroupId) -> Option<&IdSet> {
        self.claims.get(&group)
    }

    /// Adds to the group's claim.
    pub(crate) fn claim(&mut self, group: GroupId, ids: IdSet) {
        let ids = IdSet::union(self.claims.remove(&group).into_iter().chain([ids]));
        if !ids.is_empty() {
            self.claims.insert(group, ids);
        }
    }

    /// Gives up the group's claim on the ids up to `through`, or on all of them.
    pub(crate) fn disclaim(&mut self, group: GroupId, through: Option<MessageId>) {
        let Some(claim) = self.claims.get_mut(&group) else { return };
        while through.is_some_and(|through| claim.first().is_some_and(|first| first <= through)) {
            claim.pop_first();
        }
        if through.is_none() || claim.is_empty() {
            self.claims.remove(&group);
            self.review_reprieves();
        }
    }

    pub(crate) fn disclaim_within(&mut self, group: GroupId, ids: &Range<MessageId>) {
        let Some(claim) = self.claims.get_mut(&group) else { return };
        (ids.start.0..ids.end.0).for_each(|id| _ = claim.remove(MessageId(id)));
        if claim.is_empty() {
            self.disclaim(group, None);
        }
    }

    /// Those that a claim still has are reprieved again.
    pub(crate) fn review_reprieves(&mut self) {
        let reprieved = std::mem::take(&mut self.reprieved);
        self.abandon(reprieved);
    }

    /// The lowest id above those of all the messages that were published before `time`. None has
    /// an id from `end` on.
    pub(crate) fn first_published_from(&self, time: Timestamp, end: MessageId) -> MessageId {
        let (mut low, mut high) = (0, end.0);
        while low < high {
            let middle = low.midpoint(high);
            match self.all_from(MessageId(middle)).next() {
                Some((id, stored)) if stored.published < time => low = id.0 + 1,
                _ => high = middle,
            }
        }
        MessageId(low)
    }

    pub(crate) fn share_chunks(&mut self) -> Vec<(u64, Arc<Chunk>)> {
        self.chunks.share()
    }

    pub(crate) fn live_bytes(&self) -> impl Iterator<Item = (u32, u64)> {
        self.segments.iter().map(|(&segment, used)| (segment, used.bytes))
    }

    pub(crate) fn all_from(&self, from: MessageId) -> impl Iterator<Item = (MessageId, Stored)> {
        let chunks = self.chunks.range(split(from).0..=u64::MAX);
        chunks.flat_map(|(number, chunk)| entries(number, chunk)).filter(move |&(id, _)| id >= from)
    }

    /// The messages from `from` upward that may be in `segment`.
    pub(crate) fn candidates_in(
        &self,
        segment: u32,
        from: MessageId,
    ) -> impl Iterator<Item = (MessageId, Stored)> {
        let used = self.segments.get(&segment).filter(|used| from <= used.highest);
        used.into_iter()
            .flat_map(move |used| {
                self.chunks.range(split(from.max(used.lowest)).0..=split(used.highest).0)
            })
            .flat_map(|(number, chunk)| entries(number, chunk))
            .filter(move |&(id, _)| id >= from)
    }
}
