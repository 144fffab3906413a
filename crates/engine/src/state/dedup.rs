//! The dedup ids that a queue has seen within its window.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fanq_model::{MessageId, Timestamp};
use foldhash::HashMap;
use siphasher::sip128::SipHasher24;

use crate::id_set::IdSet;

/// Past this the oldest are forgotten early, which bounds a queue's memory at about 400 MiB.
const MAX_REMEMBERED: usize = 3_000_000;
/// Pages are shared with a snapshot, so that taking one does not copy them.
const PAGE: usize = 4096;

/// An id of any length, hashed with the cell's secret so that nobody can make two collide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DedupKey(pub(crate) [u8; 16]);

impl DedupKey {
    pub(crate) fn of(secret: &[u8; 16], id: &[u8]) -> Self {
        Self(SipHasher24::new_with_key(secret).hash(id).as_bytes())
    }

    /// The same id in a form that no other start of the cell looks for.
    pub(crate) fn until_restart(self, first_since_start: MessageId) -> Self {
        Self((u128::from_le_bytes(self.0) ^ u128::from(first_since_start.0)).to_le_bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DedupEntry {
    pub(crate) key: DedupKey,
    pub(crate) id: MessageId,
    pub(crate) at: Timestamp,
}

/// Oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct DedupEntries {
    pages: VecDeque<Arc<Vec<DedupEntry>>>,
    /// Of the first page.
    forgotten: usize,
}

impl DedupEntries {
    pub(crate) fn iter(&self) -> impl Iterator<Item = &DedupEntry> {
        self.pages.iter().flat_map(|page| page.iter()).skip(self.forgotten)
    }

    fn first(&self) -> Option<DedupEntry> {
        Some(self.pages.front()?[self.forgotten])
    }
}

#[derive(Debug, Default)]
pub(crate) struct Dedup {
    pub(crate) dedup_entries: DedupEntries,
    /// The number of each key's latest dedup entry, counting from the first that was ever kept.
    latest: HashMap<DedupKey, u64>,
    /// The number of the first page's first dedup entry.
    base: u64,
}

impl Dedup {
    pub(crate) fn find(
        &self,
        key: DedupKey,
        since: impl Fn(Timestamp) -> bool,
    ) -> Option<DedupEntry> {
        let at = (self.latest.get(&key)? - self.base) as usize;
        Some(self.dedup_entries.pages[at / PAGE][at % PAGE])
            .filter(|dedup_entry| since(dedup_entry.at))
    }

    pub(crate) fn remember(&mut self, dedup_entry: DedupEntry) {
        let pages = &mut self.dedup_entries.pages;
        if pages.back().is_none_or(|last| last.len() == PAGE) {
            pages.push_back(Arc::default());
        }
        let before = (pages.len() - 1) * PAGE;
        let last = Arc::make_mut(pages.back_mut().expect("made above"));
        self.latest.insert(dedup_entry.key, self.base + (before + last.len()) as u64);
        last.push(dedup_entry);
        if before + last.len() - self.dedup_entries.forgotten > MAX_REMEMBERED {
            self.forget_first();
        }
    }

    /// Forgets a slice of what is outside the window, and says when there will be more. It needs no
    /// record, since `find` goes by the time.
    pub(crate) fn sweep(
        &mut self,
        now: Timestamp,
        window: Duration,
        budget: usize,
    ) -> Option<Timestamp> {
        for _ in 0..budget {
            let ends = self.dedup_entries.first()?.at + window;
            if now < ends {
                // A little late, so that a steady stream is swept in bulk.
                return Some(ends + Duration::from_secs(1));
            }
            self.forget_first();
        }
        Some(now)
    }

    /// Puts the entries of these messages outside every window. Entries are in order of id.
    pub(crate) fn outdate(&mut self, ids: &Range<MessageId>) {
        let pages = &mut self.dedup_entries.pages;
        let first = pages.partition_point(|page| page.last().is_some_and(|it| it.id < ids.start));
        for page in pages.range_mut(first..).take_while(|page| page[0].id < ids.end) {
            let [from, to] = [ids.start, ids.end].map(|id| page.partition_point(|it| it.id < id));
            if from < to {
                Arc::make_mut(page)[from..to].iter_mut().for_each(|it| it.at = Timestamp(0));
            }
        }
    }

    pub(crate) fn forget(&mut self, messages: &IdSet) {
        let all = std::mem::take(self).dedup_entries;
        all.iter().filter(|it| !messages.contains(it.id)).for_each(|it| self.remember(*it));
    }

    fn forget_first(&mut self) {
        let Some(first) = self.dedup_entries.first() else { return };
        if self.latest.get(&first.key) == Some(&(self.base + self.dedup_entries.forgotten as u64)) {
            self.latest.remove(&first.key);
        }
        self.dedup_entries.forgotten += 1;
        if self.dedup_entries.forgotten == self.dedup_entries.pages[0].len() {
            self.dedup_entries.pages.pop_front();
            self.dedup_entries.forgotten = 0;
            self.base += PAGE as u64;
        }
        if self.dedup_entries.pages.is_empty() {
            *self = Self::default();
        }
    }
}
