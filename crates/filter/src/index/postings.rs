//! Maps "this attribute equals this literal" to the filters filed under it.
//!
//! Invariant: no map holds an empty entry, so filters that come and go leave nothing behind.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ptr;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::Attributes;
use crate::expr::Literals;
use crate::number::Number;

#[derive(Debug)]
pub(super) struct Equality {
    attribute: Box<[u8]>,
    literal: Literal,
}

#[derive(Debug)]
enum Literal {
    Text(Box<[u8]>),
    Number(Number),
}

impl Equality {
    pub(super) fn each(attribute: &[u8], literals: &Literals) -> Vec<Self> {
        let texts = literals.texts.iter().cloned().map(Literal::Text);
        let numbers = literals.numbers.iter().copied().map(Literal::Number);
        texts.chain(numbers).map(|literal| Self { attribute: attribute.into(), literal }).collect()
    }
}

#[derive(Debug)]
pub(super) struct Postings<K> {
    by_attribute: HashMap<Box<[u8]>, ByLiteral<K>>,
}

/// The literal decides how a value is read, so a value is looked up once in each reading.
#[derive(Debug)]
struct ByLiteral<K> {
    texts: HashMap<Box<[u8]>, BTreeSet<K>>,
    numbers: HashMap<Number, BTreeSet<K>>,
}

impl<K> Default for Postings<K> {
    fn default() -> Self {
        Self { by_attribute: HashMap::default() }
    }
}

impl<K: Copy + Ord> Postings<K> {
    pub(super) fn insert(&mut self, equality: &Equality, key: K) {
        let filed = self.by_attribute.entry(equality.attribute.clone()).or_insert_with(|| {
            ByLiteral { texts: HashMap::default(), numbers: HashMap::default() }
        });
        match &equality.literal {
            Literal::Text(text) => filed.texts.entry(text.clone()).or_default().insert(key),
            Literal::Number(number) => filed.numbers.entry(*number).or_default().insert(key),
        };
    }

    /// Tolerates a repeat, as a filter may name one equality twice.
    pub(super) fn remove(&mut self, equality: &Equality, key: K) {
        let Some(filed) = self.by_attribute.get_mut(&equality.attribute) else { return };
        match &equality.literal {
            Literal::Text(text) => unfile(&mut filed.texts, text, key),
            Literal::Number(number) => unfile(&mut filed.numbers, number, key),
        }
        if filed.texts.is_empty() && filed.numbers.is_empty() {
            self.by_attribute.remove(&equality.attribute);
        }
    }

    /// How many filters are filed under `equality`.
    pub(super) fn crowd(&self, equality: &Equality) -> usize {
        let Some(filed) = self.by_attribute.get(&equality.attribute) else { return 0 };
        let keys = match &equality.literal {
            Literal::Text(text) => filed.texts.get(text),
            Literal::Number(number) => filed.numbers.get(number),
        };
        keys.map_or(0, BTreeSet::len)
    }

    /// Appends the filters filed under any equality that holds, unordered and with repeats.
    pub(super) fn candidates(&self, attributes: &(impl Attributes + ?Sized), out: &mut Vec<K>) {
        let mut seen = SmallVec::<[&ByLiteral<K>; 16]>::new();
        attributes.for_each(&mut |attribute, value| {
            let Some(filed) = self.by_attribute.get(attribute) else { return };
            // Only a key's first value counts, and its repeats must not multiply the candidates.
            if seen.iter().any(|&earlier| ptr::eq(earlier, filed)) {
                return;
            }
            seen.push(filed);
            if !filed.texts.is_empty()
                && let Some(keys) = value.with_text(|text| filed.texts.get(text)).flatten()
            {
                out.extend(keys);
            }
            if !filed.numbers.is_empty()
                && let Some(keys) = value.number().and_then(|number| filed.numbers.get(&number))
            {
                out.extend(keys);
            }
        });
    }
}

fn unfile<L: Eq + Hash, K: Ord>(filed: &mut HashMap<L, BTreeSet<K>>, literal: &L, key: K) {
    let Some(keys) = filed.get_mut(literal) else { return };
    keys.remove(&key);
    if keys.is_empty() {
        filed.remove(literal);
    }
}

#[cfg(test)]
mod tests {
    use crate::{Filter, FilterIndex, Syntax};

    #[test]
    fn removed_filters_leave_nothing_behind() {
        let mut index = FilterIndex::default();
        for (key, source) in [(1, ":a IN (1, 1.0, 'x')"), (2, ":a = 1 OR :b = 2"), (1, ":c = 'y'")]
        {
            index.insert(key, Filter::parse(source, Syntax::default()).unwrap());
        }
        assert_eq!(index.postings.by_attribute.len(), 3);
        index.remove(1);
        index.remove(2);
        assert!(index.postings.by_attribute.is_empty());
    }
}
