//! An ordered set of message ids, shaped for how a queue uses one.
//!
//! Ids arrive at the top and leave near the bottom, so the lowest ones are kept as a few runs,
//! where both cost a compare and an add. Whatever does not fit there lives in a compressed bitmap.
//!
//! Invariant: every id in `head` is below every id in `tail`, and `head` is empty only when the
//! set is.

use std::collections::VecDeque;
use std::ops::Range;

use roaring::RoaringTreemap;

use crate::ids::MessageId;

const HEAD_RUNS: usize = 32;
/// Bounds the work of one refill, however long the runs are.
const REFILL_IDS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(crate) struct IdSet {
    head: VecDeque<Range<u64>>,
    tail: Option<Box<RoaringTreemap>>,
    len: u64,
}

impl IdSet {
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(crate) fn first(&self) -> Option<MessageId> {
        self.head.front().map(|run| MessageId(run.start))
    }

    /// The first run that ends above `id`.
    fn run_index(&self, id: u64) -> usize {
        match self.head.front() {
            Some(run) if id < run.end => 0,
            _ => self.head.partition_point(|run| run.end <= id),
        }
    }

    pub(crate) fn contains(&self, MessageId(id): MessageId) -> bool {
        match self.head.get(self.run_index(id)) {
            Some(run) => run.start <= id,
            None => self.tail.as_ref().is_some_and(|tail| tail.contains(id)),
        }
    }

    pub(crate) fn insert(&mut self, MessageId(id): MessageId) -> bool {
        let above_head = self.head.back().is_none_or(|run| run.end <= id);
        let added = match &mut self.tail {
            Some(tail) if above_head => tail.insert(id),
            None if above_head => {
                match self.head.back_mut() {
                    Some(run) if run.end == id => run.end += 1,
                    _ => self.insert_run(self.head.len(), id..id + 1),
                }
                true
            }
            _ => self.insert_within_head(id),
        };
        self.len += u64::from(added);
        added
    }

    fn insert_within_head(&mut self, id: u64) -> bool {
        let at = self.run_index(id);
        if self.head[at].start <= id {
            return false;
        }
        let joins_below = at > 0 && self.head[at - 1].end == id;
        match (joins_below, self.head[at].start == id + 1) {
            (true, true) => {
                self.head[at - 1].end = self.head[at].end;
                self.head.remove(at);
            }
            (true, false) => self.head[at - 1].end += 1,
            (false, true) => self.head[at].start = id,
            (false, false) => self.insert_run(at, id..id + 1),
        }
        true
    }

    fn insert_run(&mut self, at: usize, run: Range<u64>) {
        let spilled = match self.head.len() {
            HEAD_RUNS if at == HEAD_RUNS => run,
            HEAD_RUNS => {
                let last = self.head.pop_back().expect("the head is full");
                self.head.insert(at, run);
                last
            }
            _ => return self.head.insert(at, run),
        };
        self.tail.get_or_insert_default().insert_range(spilled);
    }

    pub(crate) fn remove(&mut self, MessageId(id): MessageId) -> bool {
        let at = self.run_index(id);
        match self.head.get_mut(at) {
            Some(run) if id < run.start => return false,
            Some(run) if run.end - run.start == 1 => {
                self.head.remove(at);
                if self.head.is_empty() {
                    self.refill();
                }
            }
            Some(run) if id == run.start => run.start += 1,
            Some(run) if id + 1 == run.end => run.end -= 1,
            Some(run) => {
                let upper = id + 1..std::mem::replace(&mut run.end, id);
                self.insert_run(at + 1, upper);
            }
            None if self.tail.as_mut().is_some_and(|tail| tail.remove(id)) => {}
            None => return false,
        }
        self.len -= 1;
        true
    }

    pub(crate) fn pop_first(&mut self) -> Option<MessageId> {
        self.first().inspect(|&id| _ = self.remove(id))
    }

    fn refill(&mut self) {
        let Some(tail) = &mut self.tail else { return };
        for id in tail.iter().take(REFILL_IDS) {
            let full = self.head.len() == HEAD_RUNS;
            match self.head.back_mut() {
                Some(run) if run.end == id => run.end += 1,
                _ if full => break,
                _ => self.head.push_back(id..id + 1),
            }
        }
        tail.remove_range(..self.head.back().map_or(0, |run| run.end));
        if tail.is_empty() {
            self.tail = None;
        }
    }

    /// The ids from `from` upward.
    pub(crate) fn iter_from(&self, MessageId(from): MessageId) -> impl Iterator<Item = MessageId> {
        let head = self.head.iter().flat_map(move |run| run.start.max(from)..run.end);
        let tail = self.tail.iter().flat_map(move |tail| {
            let mut ids = tail.iter();
            ids.advance_to(from);
            ids
        });
        head.chain(tail).map(MessageId)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = MessageId> {
        self.iter_from(MessageId(0))
    }

    /// Both of these cost by the compressed size, not by the number of ids.
    pub(crate) fn subtract(&mut self, other: &Self) {
        *self = Self::from_bitmap(std::mem::take(self).into_bitmap() - other.clone().into_bitmap());
    }

    pub(crate) fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        Self::from_bitmap(roaring::MultiOps::union(sets.into_iter().map(Self::into_bitmap)))
    }

    fn into_bitmap(self) -> RoaringTreemap {
        let mut bitmap = self.tail.map_or_else(RoaringTreemap::new, |tail| *tail);
        for run in self.head {
            bitmap.insert_range(run);
        }
        bitmap
    }

    fn from_bitmap(bitmap: RoaringTreemap) -> Self {
        let mut set = Self { head: VecDeque::new(), len: bitmap.len(), tail: Some(bitmap.into()) };
        set.refill();
        set
    }
}

impl FromIterator<MessageId> for IdSet {
    fn from_iter<I: IntoIterator<Item = MessageId>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    /// Ids on both sides of the bitmap's 32-bit boundary.
    fn id(offset: u64) -> MessageId {
        MessageId((1 << 32) - 150 + offset)
    }

    proptest! {
        #[test]
        fn it_behaves_as_an_ordered_set(steps in prop::collection::vec((0..40, 0..300u64), 0..900)) {
            let (mut set, mut model) = (IdSet::default(), BTreeSet::new());
            for (step, offset) in steps {
                match step {
                    0..22 => prop_assert_eq!(set.insert(id(offset)), model.insert(id(offset))),
                    22..30 => prop_assert_eq!(set.remove(id(offset)), model.remove(&id(offset))),
                    30..38 => prop_assert_eq!(set.pop_first(), model.pop_first()),
                    38 => {
                        set.subtract(&(offset..offset + 9).map(id).collect());
                        model.retain(|kept| !(id(offset)..id(offset + 9)).contains(kept));
                    }
                    _ => prop_assert!(set.iter_from(id(offset)).eq(model.range(id(offset)..).copied())),
                }
                prop_assert_eq!(set.contains(id(offset / 2)), model.contains(&id(offset / 2)));
                prop_assert_eq!((set.first(), set.len()), (model.first().copied(), model.len() as u64));
            }
            prop_assert!(set.iter().eq(model));
        }
    }
}
