//! Turns locations into payloads: from the batches just written, from blocks read ahead, or from
//! the journal. None of this runs on the writer loop.
//!
//! Invariant: a batch stays cached until it is synced, since the journal may not have it before.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use fanq_engine::Location;
use fanq_journal::{Archive, Position};
use fanq_message::{Corrupt, Payload};
use parking_lot::Mutex;
use smallvec::SmallVec;

/// Reading this much that nobody wants is cheaper than another system call.
const BRIDGED_GAP_BYTES: u64 = 16 * 1024;
const READ_AHEAD_BYTES: u32 = 256 * 1024;
const LONGEST_READ_BYTES: u64 = 1024 * 1024;
/// Charged for each block, so that tiny ones are bounded in number too.
const BLOCK_OVERHEAD_BYTES: usize = 128;

/// A payload, or what to tell a person about why there is none.
pub(crate) type Loaded = Result<Payload, String>;

#[derive(Clone)]
struct Block {
    start: u64,
    bytes: Bytes,
    /// Whether the bytes have been on the disk, and so must be verified.
    was_read: bool,
}

impl Block {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline]
    fn covers(&self, location: Location) -> bool {
        self.start <= location.position && end_of(location) <= self.end()
    }

    #[inline]
    fn slice(&self, location: Location) -> Bytes {
        let from = (location.position - self.start) as usize;
        self.bytes.slice(from..from + location.len as usize)
    }
}

fn end_of(location: Location) -> u64 {
    location.position + u64::from(location.len)
}

/// Blocks of one origin, evicted oldest first.
#[derive(Default)]
struct Blocks {
    by_start: BTreeMap<u64, Block>,
    order: VecDeque<u64>,
    bytes: usize,
}

impl Blocks {
    fn insert(&mut self, block: Block) {
        let start = block.start;
        self.bytes += block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        match self.by_start.insert(start, block) {
            Some(replaced) => self.bytes -= replaced.bytes.len() + BLOCK_OVERHEAD_BYTES,
            None => self.order.push_back(start),
        }
    }

    fn evict(&mut self, budget: usize, below: u64) {
        while self.bytes > budget
            && let Some(start) = self.order.pop_front_if(|start| *start < below)
        {
            let block = self.by_start.remove(&start).expect("a listed block");
            self.bytes -= block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        }
    }

    fn at_or_before(&self, position: u64) -> Option<&Block> {
        self.by_start.range(..=position).next_back().map(|(_, block)| block)
    }

    fn covering(&self, location: Location) -> Option<&Block> {
        self.at_or_before(location.position).filter(|block| block.covers(location))
    }
}

#[derive(Default)]
struct Cache {
    written: Blocks,
    read: Blocks,
}

pub(crate) struct Bodies {
    archive: Arc<dyn Archive>,
    cache: Mutex<Cache>,
    budget: usize,
}

impl Bodies {
    pub(crate) fn new(archive: Arc<dyn Archive>, budget: usize) -> Self {
        Self { archive, cache: Mutex::default(), budget }
    }

    pub(crate) fn archive(&self) -> &dyn Archive {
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

    /// Appends the payloads of `locations` to `loaded` for as long as they are cached.
    fn load_cached(&self, locations: &[Location], loaded: &mut Vec<Loaded>) {
        let mut block: Option<Block> = None;
        for &location in locations {
            if !block.as_ref().is_some_and(|block| block.covers(location)) {
                let cache = self.cache.lock();
                block = cache.written.covering(location).or(cache.read.covering(location)).cloned();
            }
            let Some(block) = &block else { return };
            loaded.push(self.open(block, location));
        }
    }

    #[inline]
    fn open(&self, block: &Block, location: Location) -> Loaded {
        let open = if block.was_read { Payload::verified } else { Payload::trusted };
        open(block.slice(location)).map_err(|corrupt| self.damage(location, corrupt))
    }

    fn damage(&self, location: Location, corrupt: Corrupt) -> String {
        let place = self.archive.describe(Position(location.position));
        format!("{corrupt} at {place}; restore that file from a backup")
    }

    /// Blocks until `loaded` has an entry for each of `locations`.
    pub(crate) fn load_rest(&self, locations: &[Location], loaded: &mut Vec<Loaded>) {
        loop {
            self.load_cached(&locations[loaded.len()..], loaded);
            let wanted = &locations[loaded.len()..];
            if wanted.is_empty() {
                return;
            }
            match self.read_block(wanted) {
                Ok(block) => {
                    let covered = wanted.iter().take_while(|&&location| block.covers(location));
                    loaded.extend(covered.map(|&location| self.open(&block, location)));
                }
                Err(cause) => loaded.push(Err(cause)),
            }
        }
    }

    /// Reads the first of `wanted`, its neighbours, and on from there if a backlog is being drained.
    fn read_block(&self, wanted: &[Location]) -> Result<Block, String> {
        let first = wanted[0];
        let mut end = end_of(first);
        for next in &wanted[1..] {
            let near = (end..end + BRIDGED_GAP_BYTES).contains(&next.position);
            if !near || end - first.position >= LONGEST_READ_BYTES {
                break;
            }
            end = end_of(*next);
        }
        let follows = |block: &Block| first.position < block.end() + BRIDGED_GAP_BYTES;
        let in_sequence = self.cache.lock().read.at_or_before(first.position).is_some_and(follows);
        let len = (end - first.position) as u32 + if in_sequence { READ_AHEAD_BYTES } else { 0 };
        let bytes = self.archive.read(Position(first.position), first.len, len);
        let bytes = bytes.map_err(|error| error.to_string())?;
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
    pub(crate) fn load_blocking(self, mut loaded: Vec<Loaded>) -> Vec<Loaded> {
        self.bodies.load_rest(&self.locations, &mut loaded);
        loaded
    }

    /// One entry for each location, in order. It is short only if the runtime is shutting down.
    pub(crate) async fn load(self) -> Vec<Loaded> {
        let mut loaded = Vec::with_capacity(self.locations.len());
        self.bodies.load_cached(&self.locations, &mut loaded);
        if loaded.len() == self.locations.len() {
            return loaded;
        }
        tokio::task::spawn_blocking(|| self.load_blocking(loaded)).await.unwrap_or_default()
    }
}
