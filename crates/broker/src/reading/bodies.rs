//! Turns locations into payloads: from the batches just written, from blocks read ahead, or from
//! the journal. None of this runs on the writer loop.
//!
//! Invariant: a batch stays cached until it is synced, since the journal may not have it before.

use std::collections::BTreeMap;
use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_journal::{JournalError, JournalReader, Position};
use fanq_message::{Corrupt, Head, Payload};
use fanq_model::Location;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::error::Unavailable;
use crate::reading::blocks::{Block, Blocks, end_of};

/// Reading this much that nobody wants is cheaper than another system call.
const BRIDGED_GAP_BYTES: u64 = 16 * 1024;
const READ_AHEAD_BYTES: u32 = 256 * 1024;
const MAX_READ_BYTES: u64 = 1024 * 1024;

/// A payload, or what to tell a person about why there is none.
pub(crate) type Loaded = Result<Payload, String>;

/// Where some consecutive locations of a reading are.
struct Run {
    block: Result<Block, Unreadable>,
    count: usize,
}

#[derive(Default)]
struct Cache {
    written: Blocks,
    read: Blocks,
}

pub(crate) struct Bodies {
    archive: Arc<dyn JournalReader>,
    cache: Mutex<Cache>,
    budget: usize,
}

impl Bodies {
    pub(crate) fn new(archive: Arc<dyn JournalReader>, budget: usize) -> Self {
        Self { archive, cache: Mutex::default(), budget }
    }

    pub(crate) fn archive(&self) -> &dyn JournalReader {
        self.archive.as_ref()
    }

    pub(crate) fn keep_written(&self, start: Position, bytes: Bytes) {
        self.cache.lock().written.insert(Block { start: start.0, bytes, was_read: false });
    }

    /// An idle cell gives all its cache back.
    pub(crate) fn evict(&self, synced_to: Position, idle: bool) {
        let mut cache = self.cache.lock();
        if idle {
            cache.read.evict(0, u64::MAX);
        }
        let budget = if idle { 0 } else { self.budget.saturating_sub(cache.read.bytes) };
        cache.written.evict(budget, synced_to.0);
    }

    fn cached(&self, location: Location) -> Option<Block> {
        let cache = self.cache.lock();
        cache.written.covering(location).or(cache.read.covering(location)).cloned()
    }

    /// The block that has the first of `locations`, or why there is none, and how many of them
    /// that goes for. It blocks.
    fn fetch(&self, locations: &[Location]) -> Run {
        match self.cached(locations[0]).map_or_else(|| self.read_block(locations), Ok) {
            Ok(block) => Run { count: block.count_covered(locations), block: Ok(block) },
            Err(error) => {
                let may_pass = !matches!(error, JournalError::Damaged { .. });
                // Its neighbours wait with it: they keep their order, and each try may be slow.
                let is_near = |it: &&Location| it.segment() == locations[0].segment();
                let count = if may_pass { locations.iter().take_while(is_near).count() } else { 1 };
                Run { block: Err(Unreadable { why: error.to_string(), may_pass }), count }
            }
        }
    }

    #[inline]
    fn open<'a, B: Deref<Target = [u8]>>(
        &self,
        block: &'a Result<Block, Unreadable>,
        location: Location,
        cut: impl FnOnce(&'a Bytes, Range<usize>) -> B,
    ) -> Result<Payload<B>, Unreadable> {
        let block = block.as_ref().map_err(Unreadable::clone)?;
        let bytes = cut(&block.bytes, block.range_of(location));
        let opened =
            if block.was_read { Payload::verified(bytes) } else { Payload::trusted(bytes) };
        opened
            .map_err(|corrupt| Unreadable { why: self.damage(location, corrupt), may_pass: false })
    }

    fn damage(&self, location: Location, corrupt: Corrupt) -> String {
        let place = self.archive.describe(Position(location.position));
        format!("{corrupt} at {place}; stop fanq, then run `fanq check` and `fanq repair`")
    }

    /// Reads the first of `wanted`, its neighbours, and on from there if a backlog is being drained.
    fn read_block(&self, wanted: &[Location]) -> Result<Block, JournalError> {
        let first = wanted[0];
        let mut end = end_of(first);
        for next in &wanted[1..] {
            let near = (end..end + BRIDGED_GAP_BYTES).contains(&next.position);
            if !near || end - first.position >= MAX_READ_BYTES {
                break;
            }
            end = end_of(*next);
        }
        let follows = |block: &Block| first.position < block.end() + BRIDGED_GAP_BYTES;
        let in_sequence = self.cache.lock().read.at_or_before(first.position).is_some_and(follows);
        let len = (end - first.position) as u32 + if in_sequence { READ_AHEAD_BYTES } else { 0 };
        let read = |len| self.archive.read(Position(first.position), first.len, len);
        // A bad sector under the neighbours must not count against this one.
        let bytes = read(len).or_else(|_| read(first.len))?;
        let block = Block { start: first.position, bytes, was_read: true };
        let read = &mut self.cache.lock().read;
        read.insert(block.clone());
        read.evict(self.budget / 2, u64::MAX);
        Ok(block)
    }
}

/// Keeps segments from being trimmed while a reader may still need them.
#[derive(Default)]
pub(crate) struct Pins(BTreeMap<u32, Arc<()>>);

impl Pins {
    pub(crate) fn pin(&mut self, bodies: &Arc<Bodies>, locations: Vec<Location>) -> Reading {
        let mut pins = SmallVec::new();
        for run in locations.chunk_by(|one, next| one.segment() == next.segment()) {
            pins.push(Arc::clone(self.0.entry(run[0].segment()).or_default()));
        }
        Reading { bodies: Arc::clone(bodies), locations, _pins: pins }
    }

    pub(crate) fn forget_unused(&mut self) {
        self.0.retain(|_, pin| Arc::strong_count(pin) > 1);
    }

    pub(crate) fn holds(&self, segment: u32) -> bool {
        self.0.contains_key(&segment)
    }
}

/// The right to read some payloads, even if their messages are deleted meanwhile.
pub(crate) struct Reading {
    bodies: Arc<Bodies>,
    locations: Vec<Location>,
    _pins: SmallVec<[Arc<()>; 2]>,
}

impl Reading {
    fn fetch_rest(self, mut runs: Vec<Run>) -> Payloads {
        let mut done: usize = runs.iter().map(|run| run.count).sum();
        while done < self.locations.len() {
            done += runs.push_mut(self.bodies.fetch(&self.locations[done..])).count;
        }
        Payloads { reading: self, runs }
    }

    pub(crate) fn load_blocking(self) -> Vec<Loaded> {
        self.fetch_rest(Vec::new()).loaded()
    }

    /// For locations that leave out the bodies. It blocks, and holds one block at a time. It stops
    /// at a head that cannot be read, and says why.
    pub(crate) fn map_heads<T>(
        &self,
        mut map: impl FnMut(&Head<'_>) -> T,
    ) -> (Vec<T>, Option<String>) {
        let mut mapped = Vec::with_capacity(self.locations.len());
        while let rest @ [_, ..] = &self.locations[mapped.len()..] {
            let (block, count) = match self.bodies.fetch(rest) {
                Run { block: Ok(block), count } => (block, count),
                Run { block: Err(failure), .. } => return (mapped, Some(failure.why)),
            };
            for &location in &rest[..count] {
                match Head::verified(&block.bytes[block.range_of(location)]) {
                    Ok(head) => mapped.push(map(&head)),
                    Err(corrupt) => return (mapped, Some(self.bodies.damage(location, corrupt))),
                }
            }
        }
        (mapped, None)
    }

    /// Fails if another node may own the cell by now, and so may deliver the same messages. What
    /// could not be read then is not damaged, only out of reach.
    pub(crate) fn check(&self) -> Result<(), Unavailable> {
        self.bodies.archive.check().or(Err(Unavailable))
    }

    pub(crate) async fn fetch(self) -> Result<Payloads, Unavailable> {
        let payloads = self.fetch_unchecked().await.ok_or(Unavailable)?;
        if !payloads.runs.is_empty() {
            payloads.reading.check()?;
        }
        Ok(payloads)
    }

    /// `None` only if the runtime is shutting down.
    async fn fetch_unchecked(self) -> Option<Payloads> {
        let (mut runs, mut done) = (Vec::new(), 0);
        while let rest @ [first, ..] = &self.locations[done..] {
            let Some(block) = self.bodies.cached(*first) else {
                return tokio::task::spawn_blocking(|| self.fetch_rest(runs)).await.ok();
            };
            let count = block.count_covered(rest);
            runs.push(Run { block: Ok(block), count });
            done += count;
        }
        Some(Payloads { reading: self, runs })
    }

    /// One entry for each location, in order.
    pub(crate) async fn load(self) -> Result<Vec<Loaded>, Unavailable> {
        Ok(self.fetch().await?.loaded())
    }
}

/// The payloads of a reading, in memory. Each is given in its turn, or else why it cannot be.
pub struct Payloads {
    reading: Reading,
    runs: Vec<Run>,
}

impl Payloads {
    #[inline]
    fn places(&self) -> impl Iterator<Item = (&Result<Block, Unreadable>, &Location)> {
        let blocks = self.runs.iter().flat_map(|run| std::iter::repeat_n(&run.block, run.count));
        blocks.zip(&self.reading.locations)
    }

    /// Borrowing spares each delivery two updates of a count that other threads share.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Result<Payload<&[u8]>, Unreadable>> {
        let bodies = &self.reading.bodies;
        self.places().map(|(block, &at)| bodies.open(block, at, |bytes, range| &bytes[range]))
    }

    pub(crate) fn owned(&self) -> impl Iterator<Item = Result<Payload, Unreadable>> {
        self.places().map(|(block, &at)| self.reading.bodies.open(block, at, Bytes::slice))
    }

    fn loaded(&self) -> Vec<Loaded> {
        self.owned().map(|read| read.map_err(|failure| failure.why)).collect()
    }
}
