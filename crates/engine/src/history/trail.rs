//! How and when the messages of a history left one group.
//!
//! Neighbours that leave alike share an entry. Pages are shared with snapshots and traces, which
//! read them off the writer loop.

use std::collections::VecDeque;
use std::sync::Arc;

use fanq_model::{MessageId, Timestamp};

use crate::id_set::Word;
use crate::record::{Cause, Fate};

const PAGE_ENTRIES: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Departure {
    pub(crate) fate: Fate,
    /// Of a message that had died before it left.
    pub(crate) cause: Option<Cause>,
    pub(crate) deliveries: u32,
    pub(crate) at: Timestamp,
}

#[derive(Clone, Debug)]
struct Page {
    /// The bounds of its words' indexes.
    lowest: u64,
    highest: u64,
    entries: Arc<Vec<(Word, Departure)>>,
}

/// In order of departure. A message that was replayed may leave more than once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail(VecDeque<Page>);

impl Trail {
    #[inline]
    pub(crate) fn note(&mut self, id: MessageId, departure: Departure) {
        let word = Word::of(id);
        let last = self.0.back_mut().and_then(|page| Arc::make_mut(&mut page.entries).last_mut());
        match last.filter(|last| (last.0.index, last.1) == (word.index, departure)) {
            Some((last, _)) => last.bits |= word.bits,
            None => self.push(word, departure),
        }
    }

    pub(crate) fn push(&mut self, word: Word, departure: Departure) {
        if self.0.back().is_none_or(|page| page.entries.len() == PAGE_ENTRIES) {
            let (lowest, highest) = (word.index, word.index);
            self.0.push_back(Page { lowest, highest, entries: Arc::default() });
        }
        let page = self.0.back_mut().expect("made above");
        (page.lowest, page.highest) = (page.lowest.min(word.index), page.highest.max(word.index));
        Arc::make_mut(&mut page.entries).push((word, departure));
    }

    /// Lets go of the first pages, as far as they have no later id. Says whether any are left.
    pub(crate) fn forget_through(&mut self, id: MessageId) -> bool {
        let is_past = |page: &mut Page| {
            page.highest <= Word::of(id).index
                && page.entries.iter().all(|(word, _)| word.last() <= id)
        };
        while self.0.pop_front_if(is_past).is_some() {}
        !self.0.is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &(Word, Departure)> {
        self.0.iter().flat_map(|page| page.entries.iter())
    }

    /// The last departure of each of `ids`, which are in order.
    pub(crate) fn last_departures(&self, ids: &[MessageId]) -> Vec<Option<Departure>> {
        let within = |lowest, highest| {
            ids.partition_point(|&id| Word::of(id).index < lowest)
                ..ids.partition_point(|&id| Word::of(id).index <= highest)
        };
        let mut found = vec![None; ids.len()];
        for page in self.0.iter().filter(|page| !within(page.lowest, page.highest).is_empty()) {
            for &(word, departure) in page.entries.iter() {
                let has = |at: &usize| word.bits & Word::of(ids[*at]).bits != 0;
                within(word.index, word.index)
                    .filter(has)
                    .for_each(|at| found[at] = Some(departure));
            }
        }
        found
    }
}
