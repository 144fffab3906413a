//! Runs of the journal's bytes that are held in memory, found by position.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use fanq_model::Location;

/// Charged for each block, so that tiny ones are bounded in number too.
const BLOCK_OVERHEAD_BYTES: usize = 128;

#[derive(Clone)]
pub(crate) struct Block {
    pub(crate) start: u64,
    pub(crate) bytes: Bytes,
    /// Whether the bytes have been on the disk, and so must be verified.
    pub(crate) was_read: bool,
}

impl Block {
    pub(crate) fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    #[inline]
    fn covers(&self, location: Location) -> bool {
        self.start <= location.position && end_of(location) <= self.end()
    }

    #[inline]
    pub(crate) fn range_of(&self, location: Location) -> Range<usize> {
        let from = (location.position - self.start) as usize;
        from..from + location.len as usize
    }

    /// How many of the first of `locations` are in this block.
    pub(crate) fn count_covered(&self, locations: &[Location]) -> usize {
        locations.iter().take_while(|&&location| self.covers(location)).count()
    }
}

pub(crate) fn end_of(location: Location) -> u64 {
    location.position + u64::from(location.len)
}

/// Blocks of one origin, evicted oldest first.
#[derive(Default)]
pub(crate) struct Blocks {
    by_start: BTreeMap<u64, Block>,
    order: VecDeque<u64>,
    pub(crate) bytes: usize,
}

impl Blocks {
    pub(crate) fn insert(&mut self, block: Block) {
        let start = block.start;
        self.bytes += block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        match self.by_start.insert(start, block) {
            Some(replaced) => self.bytes -= replaced.bytes.len() + BLOCK_OVERHEAD_BYTES,
            None => self.order.push_back(start),
        }
    }

    pub(crate) fn evict(&mut self, budget: usize, below: u64) {
        while self.bytes > budget
            && let Some(start) = self.order.pop_front_if(|start| *start < below)
        {
            let block = self.by_start.remove(&start).expect("a listed block");
            self.bytes -= block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        }
    }

    pub(crate) fn at_or_before(&self, position: u64) -> Option<&Block> {
        self.by_start.range(..=position).next_back().map(|(_, block)| block)
    }

    pub(crate) fn covering(&self, location: Location) -> Option<&Block> {
        self.at_or_before(location.position).filter(|block| block.covers(location))
    }
}
