//! The members of a backlog that are not due yet. They cost no work until the first is.
//!
//! Invariant: a message enters the heap at most once, so an entry that it leaves behind there can
//! always be told from a later delay. Such an entry is never the top.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use fanq_model::{MessageId, Timestamp};

use crate::id_set::IdSet;

#[derive(Clone, Debug, Default)]
pub(crate) struct Delays {
    pub(crate) ids: IdSet,
    /// Those that came in order of id, as most do, at 16 bytes each.
    heap: BinaryHeap<Reverse<(Timestamp, MessageId)>>,
    last_in_heap: MessageId,
    others: BTreeMap<MessageId, Timestamp>,
    others_by_due: BTreeSet<(Timestamp, MessageId)>,
}

impl Delays {
    #[inline]
    pub(crate) fn holds(&self, id: MessageId) -> bool {
        !self.ids.is_empty() && self.ids.contains(id)
    }

    fn is_due_by_heap(&self, id: MessageId) -> bool {
        self.ids.contains(id) && !self.others.contains_key(&id)
    }

    pub(crate) fn insert(&mut self, id: MessageId, due: Timestamp) {
        self.ids.insert(id);
        if id > self.last_in_heap {
            self.last_in_heap = id;
            self.heap.push(Reverse((due, id)));
        } else {
            self.others.insert(id, due);
            self.others_by_due.insert((due, id));
        }
    }

    pub(crate) fn remove(&mut self, id: MessageId) {
        self.ids.remove(id);
        if let Some(due) = self.others.remove(&id) {
            self.others_by_due.remove(&(due, id));
        }
        while self.heap.peek().is_some_and(|&Reverse((_, top))| !self.is_due_by_heap(top)) {
            self.heap.pop();
        }
        if self.heap.capacity() > 4 * self.heap.len() + 1024 {
            self.heap.shrink_to(2 * self.heap.len());
        }
    }

    /// For many at once. It looks at every entry.
    pub(crate) fn subtract(&mut self, ids: &IdSet) {
        self.ids.subtract(ids);
        self.others.retain(|&id, _| !ids.contains(id));
        self.others_by_due.retain(|&(_, id)| !ids.contains(id));
        let mut heap = std::mem::take(&mut self.heap);
        heap.retain(|&Reverse((_, id))| self.is_due_by_heap(id));
        self.heap = heap;
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(Timestamp, MessageId)> {
        let top = self.heap.peek().map(|Reverse(top)| top);
        top.into_iter().chain(self.others_by_due.first()).min().copied()
    }

    /// In no particular order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (MessageId, Timestamp)> {
        self.only(|_| true)
    }

    /// When those of `ids`, which are in order, are due. It looks at every entry.
    pub(crate) fn among(&self, ids: &[MessageId]) -> impl Iterator<Item = (MessageId, Timestamp)> {
        let span = ids.first().zip(ids.last());
        self.only(move |id| {
            span.is_some_and(|(first, last)| (first..=last).contains(&&id))
                && ids.binary_search(&id).is_ok()
        })
    }

    fn only(
        &self,
        is_wanted: impl Fn(MessageId) -> bool + Copy,
    ) -> impl Iterator<Item = (MessageId, Timestamp)> {
        let heap = self.heap.iter().map(|&Reverse((due, id))| (id, due));
        let others = self.others.iter().map(|(&id, &due)| (id, due));
        heap.filter(move |&(id, _)| is_wanted(id) && self.is_due_by_heap(id))
            .chain(others.filter(move |&(id, _)| is_wanted(id)))
    }
}
