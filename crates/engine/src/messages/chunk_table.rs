//! Finds the chunk of a message.
//!
//! Chunks are shared with a snapshot until they next change, so taking a snapshot costs a pointer
//! for each 256 messages. One that is not shared is changed without an atomic operation.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use fanq_model::Timestamp;
use foldhash::HashMap;

use super::chunk::Chunk;

#[derive(Debug)]
enum Page {
    Own(Chunk),
    Shared(Arc<Chunk>),
}

impl Page {
    #[inline]
    fn read(&self) -> &Chunk {
        match self {
            Self::Own(chunk) => chunk,
            Self::Shared(chunk) => chunk,
        }
    }

    #[inline]
    fn write(&mut self) -> &mut Chunk {
        if let Self::Shared(shared) = self {
            *self = Self::Own(std::mem::take(Arc::make_mut(shared)));
        }
        let Self::Own(chunk) = self else { unreachable!("it was just made our own") };
        chunk
    }

    fn share(&mut self) -> Arc<Chunk> {
        let shared = match self {
            Self::Own(chunk) => Arc::new(std::mem::take(chunk)),
            Self::Shared(shared) => return Arc::clone(shared),
        };
        *self = Self::Shared(Arc::clone(&shared));
        shared
    }
}

#[derive(Debug, Default)]
pub(crate) struct ChunkTable {
    pages: HashMap<u64, Page>,
    /// The same numbers, for the few callers that need them in order.
    numbers: BTreeSet<u64>,
}

impl ChunkTable {
    #[inline]
    pub(crate) fn get(&self, number: u64) -> Option<&Chunk> {
        self.pages.get(&number).map(Page::read)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, number: u64) -> Option<&mut Chunk> {
        self.pages.get_mut(&number).map(Page::write)
    }

    #[inline]
    pub(super) fn get_or_start(&mut self, number: u64, epoch: Timestamp) -> &mut Chunk {
        let start = || {
            self.numbers.insert(number);
            Page::Own(Chunk::new(epoch))
        };
        self.pages.entry(number).or_insert_with(start).write()
    }

    pub(crate) fn remove(&mut self, number: u64) {
        const WORTH_KEEPING: usize = 1024;
        self.pages.remove(&number);
        self.numbers.remove(&number);
        if self.pages.capacity() > WORTH_KEEPING.max(self.pages.len() * 8) {
            self.pages.shrink_to(self.pages.len() * 2);
        }
    }

    pub(crate) fn range(
        &self,
        numbers: RangeInclusive<u64>,
    ) -> impl Iterator<Item = (u64, &Chunk)> {
        self.numbers.range(numbers).map(|number| (*number, self.pages[number].read()))
    }

    /// In no order.
    pub(crate) fn share(&mut self) -> Vec<(u64, Arc<Chunk>)> {
        self.pages.iter_mut().map(|(&number, page)| (number, page.share())).collect()
    }
}
