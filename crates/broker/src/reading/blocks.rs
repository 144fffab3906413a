//! Runs of the journal's bytes that are held in memory, and the cache of those just written.

use std::collections::VecDeque;
use std::ops::Range;

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_model::Location;

use crate::memory::Charge;

/// Charged for each block, so that tiny ones are bounded in number too.
pub(super) const BLOCK_OVERHEAD_BYTES: usize = 128;

#[derive(Clone)]
pub(super) struct Block {
    pub(super) start: u64,
    pub(super) bytes: Bytes,
    /// Whether the bytes have been on the disk, and so must be verified.
    pub(super) was_read: bool,
}

/// Where some consecutive locations of a reading are, or why they are nowhere.
#[derive(Clone)]
pub(super) struct Run {
    pub(super) block: Result<Block, Unreadable>,
    pub(super) count: usize,
}

impl Block {
    pub(super) fn extent(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }

    #[inline]
    pub(super) fn range_of(&self, location: Location) -> Range<usize> {
        let from = (location.position - self.start) as usize;
        from..from + location.len as usize
    }
}

pub(super) fn end_of(location: Location) -> u64 {
    location.position + u64::from(location.len)
}

/// How many of the first of `locations` lie within `extent`.
#[inline]
pub(super) fn count_within(extent: Range<u64>, locations: &[Location]) -> usize {
    let is_within = |it: &&Location| extent.start <= it.position && end_of(**it) <= extent.end;
    locations.iter().take_while(is_within).count()
}

/// The latest batches, in the journal's order.
pub(super) struct Written {
    blocks: VecDeque<Block>,
    bytes: usize,
    charge: Charge,
}

impl Written {
    pub(super) fn new(charge: Charge) -> Self {
        Self { blocks: VecDeque::new(), bytes: 0, charge }
    }

    pub(super) fn push(&mut self, block: Block) {
        self.bytes += block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        self.blocks.push_back(block);
    }

    /// Those from `below` on stay, whatever the budget.
    pub(super) fn evict(&mut self, budget: usize, below: u64) {
        while self.bytes > budget
            && let Some(block) = self.blocks.pop_front_if(|block| block.start < below)
        {
            self.bytes -= block.bytes.len() + BLOCK_OVERHEAD_BYTES;
        }
        // What is over the budget is unsynced, and is charged as that.
        self.charge.set(self.bytes.min(budget));
    }

    /// The block that has the first of `locations`, if any does.
    pub(super) fn find(&self, locations: &[Location]) -> Option<(&Block, usize)> {
        let position = locations[0].position;
        self.blocks.front().filter(|oldest| oldest.start <= position)?;
        let block = &self.blocks[self.blocks.partition_point(|it| it.start <= position) - 1];
        Some((block, count_within(block.extent(), locations))).filter(|(_, count)| *count > 0)
    }
}
