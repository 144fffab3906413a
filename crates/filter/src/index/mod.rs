//! Finds the filters that match a message without trying them all.
//!
//! Invariant: a filter is filed only under equalities of which at least one holds whenever it
//! matches. The index merely proposes; evaluating the filter always has the last word.

mod postings;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use foldhash::HashMap;

use self::postings::{Equality, Postings};
use crate::expr::{Expr, Node, Test};
use crate::{Attributes, Filter};

/// Filters by key. Those that require an equality cost nothing for a message that lacks it.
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
    filed_under: Vec<Equality>,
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
        let Some(filed_under) = self.required_equalities(root, true) else {
            self.unindexed.insert(key, filter);
            return;
        };
        for equality in &filed_under {
            self.postings.insert(equality, key);
        }
        self.indexed.insert(key, Indexed { filter, filed_under });
    }

    pub fn remove(&mut self, key: K) {
        self.empty.remove(&key);
        self.unindexed.remove(&key);
        if let Some(indexed) = self.indexed.remove(&key) {
            for equality in &indexed.filed_under {
                self.postings.remove(equality, key);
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
        if !self.indexed.is_empty() {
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

    /// Equalities of which one must hold for `expr` to come out as `outcome`, if there are any.
    fn required_equalities(&self, expr: &Expr, outcome: bool) -> Option<Vec<Equality>> {
        let of_clause = |clause| self.required_equalities(clause, outcome);
        match (&expr.node, outcome) {
            (Node::Test { key, test: Test::OneOf(literals) }, true) => {
                Some(Equality::each(key, literals))
            }
            (Node::Test { .. }, _) => None,
            (Node::Not(inner), _) => self.required_equalities(inner, !outcome),
            // Every clause is needed, so any one will do. Taking the least crowded keeps filters
            // from piling up under what they share, such as `:env = "prod"`.
            (Node::And(clauses), true) | (Node::Or(clauses), false) => {
                clauses.iter().filter_map(of_clause).min_by_key(|equalities| {
                    let crowd: usize = equalities.iter().map(|e| self.postings.crowd(e)).sum();
                    (crowd, equalities.len())
                })
            }
            (Node::Or(clauses), true) | (Node::And(clauses), false) => {
                let of_each: Option<Vec<_>> = clauses.iter().map(of_clause).collect();
                Some(of_each?.into_iter().flatten().collect())
            }
        }
    }
}
