//! Finds the filters that match a message without trying them all.
//!
//! Invariant: a filter is filed under paths of terms, of which at least one holds whenever it
//! matches. The index merely proposes; evaluating the filter always has the last word.

mod postings;
mod terms;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;

use self::postings::Postings;
use self::terms::{Term, alternatives};
use crate::{Attributes, Filter};

/// Filters by key. One that requires anything of an attribute costs nothing for a message that lacks it.
#[derive(Debug)]
pub struct FilterIndex<K> {
    empty: BTreeSet<K>,
    /// Evaluated for every message.
    unindexed: BTreeMap<K, Filter>,
    indexed: HashMap<K, Indexed>,
    postings: Postings<K>,
}

#[derive(Debug)]
struct Indexed {
    filter: Filter,
    /// Kept for removal, since the choice depended on what else was filed at the time.
    filed_under: Vec<Vec<Term>>,
}

impl<K> Default for FilterIndex<K> {
    fn default() -> Self {
        Self {
            empty: BTreeSet::new(),
            unindexed: BTreeMap::new(),
            indexed: HashMap::default(),
            postings: Postings::default(),
        }
    }
}

impl<K: Copy + Ord + Hash> FilterIndex<K> {
    /// Replaces any filter that `key` had.
    pub fn insert(&mut self, key: K, filter: Filter) {
        self.remove(key);
        let Some(root) = filter.root() else {
            self.empty.insert(key);
            return;
        };
        let mut filed_under = alternatives(root);
        if filed_under.iter().any(Vec::is_empty) {
            self.unindexed.insert(key, filter);
            return;
        }
        filed_under.iter_mut().for_each(|terms| self.postings.insert(terms, 0, key));
        self.indexed.insert(key, Indexed { filter, filed_under });
    }

    pub fn remove(&mut self, key: K) {
        self.empty.remove(&key);
        self.unindexed.remove(&key);
        if let Some(indexed) = self.indexed.remove(&key) {
            indexed.filed_under.iter().for_each(|path| self.postings.remove(path, key));
            if self.indexed.len() == 1 {
                self.indexed.shrink_to_fit();
            }
        }
    }

    pub fn len(&self) -> usize {
        self.empty.len() + self.unindexed.len() + self.indexed.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends the key of each matching filter to `out`, once and in ascending order.
    pub fn matching(&self, attributes: &(impl Attributes + ?Sized), out: &mut Vec<K>) {
        let start = out.len();
        if self.indexed.len() == 1 {
            // Looking it up first would cost as much again.
            let passing = self.indexed.iter().filter(|(_, it)| it.filter.matches(attributes));
            out.extend(passing.map(|(&key, _)| key));
        } else if !self.indexed.is_empty() {
            self.postings.candidates(attributes, out);
            self.keep_matching(attributes, out, start);
        }
        out.extend(&self.empty);
        let passing = self.unindexed.iter().filter(|(_, filter)| filter.matches(attributes));
        out.extend(passing.map(|(&key, _)| key));
        out[start..].sort_unstable();
    }

    /// Drops repeats and false candidates from `out[start..]`, in place.
    fn keep_matching(
        &self,
        attributes: &(impl Attributes + ?Sized),
        out: &mut Vec<K>,
        start: usize,
    ) {
        out[start..].sort_unstable();
        let (mut kept, mut previous) = (start, None);
        for i in start..out.len() {
            let key = out[i];
            if previous.replace(key) != Some(key) && self.indexed[&key].filter.matches(attributes) {
                out[kept] = key;
                kept += 1;
            }
        }
        out.truncate(kept);
    }
}
