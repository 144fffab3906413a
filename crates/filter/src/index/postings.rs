//! Maps terms to the filters filed under them.
//!
//! Filters that share a term, such as `:env = "prod"`, are filed below it by their next terms.
//!
//! Invariant: no map holds an empty entry, so filters that come and go leave nothing behind.

use std::collections::BTreeMap;
use std::ptr;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use iset::IntervalMap;
use smallvec::SmallVec;

use super::terms::{Condition, Point, Term};
use crate::key::Key;
use crate::number::Number;
use crate::{Attributes, Property, Value};

/// How many filters stay in a bucket that could be refined. One more evaluation costs what a lookup does.
const FEW: usize = 1;
/// An interval that overlaps so many others is a poor place for a filter that has another term.
const MANY_OVERLAPS: usize = 8;

#[derive(Debug)]
pub(super) struct Postings<K> {
    by_attribute: HashMap<Arc<[u8]>, ByCondition<K>>,
    by_property: Vec<(Property, ByCondition<K>)>,
}

#[derive(Debug)]
struct Bucket<K> {
    keys: SmallVec<[K; 1]>,
    /// The filters that have another term, once `keys` holds `FEW`.
    refined: Option<Box<Postings<K>>>,
}

/// The condition decides how a value is read, so a value is looked up once in each reading.
#[derive(Debug)]
struct ByCondition<K> {
    present: Bucket<K>,
    values: Option<Box<ByValue<K>>>,
}

#[derive(Debug)]
struct ByValue<K> {
    texts: HashMap<Arc<[u8]>, Bucket<K>>,
    numbers: HashMap<Number, Bucket<K>>,
    /// By length, so that a text is looked up once for each length that some filter has.
    prefixes: BTreeMap<usize, HashMap<Arc<[u8]>, Bucket<K>>>,
    suffixes: BTreeMap<usize, HashMap<Arc<[u8]>, Bucket<K>>>,
    intervals: IntervalMap<Point, Bucket<K>>,
}

impl<K> Default for Postings<K> {
    fn default() -> Self {
        Self { by_attribute: HashMap::default(), by_property: Vec::new() }
    }
}

impl<K> Default for Bucket<K> {
    fn default() -> Self {
        Self { keys: SmallVec::new(), refined: None }
    }
}

impl<K> Default for ByValue<K> {
    fn default() -> Self {
        let (texts, numbers, prefixes, suffixes) = Default::default();
        Self { texts, numbers, prefixes, suffixes, intervals: IntervalMap::new() }
    }
}

impl<K: Copy + Ord> Postings<K> {
    /// Files `key` under some of `terms`, which it leaves as the path that `remove` needs.
    pub(super) fn insert(&mut self, terms: &mut Vec<Term>, depth: usize, key: K) {
        let cost = |&at: &usize| (self.is_crowded(&terms[at]), terms[at].rank());
        let best = (depth..terms.len()).min_by_key(cost).expect("a term that is not used yet");
        terms.swap(depth, best);
        let bucket = self.bucket(&terms[depth]);
        if bucket.keys.len() < FEW || depth + 1 == terms.len() {
            bucket.keys.insert(bucket.keys.partition_point(|&other| other < key), key);
            terms.truncate(depth + 1);
        } else {
            bucket.refined.get_or_insert_default().insert(terms, depth + 1, key);
        }
    }

    pub(super) fn remove(&mut self, path: &[Term], key: K) {
        let [term, rest @ ..] = path else { return };
        let bucket = self.bucket(term);
        match (&mut bucket.refined, bucket.keys.binary_search(&key)) {
            (Some(refined), _) if !rest.is_empty() => refined.remove(rest, key),
            (_, at) => _ = bucket.keys.remove(at.expect("a key at the end of its path")),
        }
        bucket.refined.take_if(|refined| refined.is_empty());
        if bucket.is_empty() {
            self.remove_bucket(term);
        }
    }

    fn is_empty(&self) -> bool {
        self.by_attribute.is_empty() && self.by_property.is_empty()
    }

    fn filed(&self, key: &Key) -> Option<&ByCondition<K>> {
        match key {
            Key::Attribute(name) => self.by_attribute.get(name),
            Key::Property(property) => {
                self.by_property.iter().find(|(it, _)| it == property).map(|(_, filed)| filed)
            }
        }
    }

    fn filed_or_new(&mut self, key: &Key) -> &mut ByCondition<K> {
        let new = || ByCondition { present: Bucket::default(), values: None };
        match key {
            Key::Attribute(name) => self.by_attribute.entry(Arc::clone(name)).or_insert_with(new),
            Key::Property(property) => {
                let all = &mut self.by_property;
                let at = all.iter().position(|(it, _)| it == property).unwrap_or_else(|| {
                    all.push((*property, new()));
                    all.len() - 1
                });
                &mut all[at].1
            }
        }
    }

    fn is_crowded(&self, term: &Term) -> bool {
        let values = self.filed(&term.key).and_then(|it| it.values.as_ref());
        match (&term.condition, values) {
            (Condition::Within(range), Some(values)) => {
                values.intervals.values(range.clone()).nth(MANY_OVERLAPS).is_some()
            }
            _ => false,
        }
    }

    fn bucket(&mut self, Term { key, condition }: &Term) -> &mut Bucket<K> {
        let filed = self.filed_or_new(key);
        if *condition == Condition::Present {
            return &mut filed.present;
        }
        let values = filed.values.get_or_insert_default();
        match condition {
            Condition::Text(text) => values.texts.entry(Arc::clone(text)).or_default(),
            Condition::Number(number) => values.numbers.entry(*number).or_default(),
            Condition::Prefix(part) => {
                values.prefixes.entry(part.len()).or_default().entry(Arc::clone(part)).or_default()
            }
            Condition::Suffix(part) => {
                values.suffixes.entry(part.len()).or_default().entry(Arc::clone(part)).or_default()
            }
            Condition::Within(range) => values.intervals.entry(range.clone()).or_default(),
            Condition::Present | Condition::WithinIfNumber(_) => {
                unreachable!("no condition on a value")
            }
        }
    }

    fn remove_bucket(&mut self, Term { key, condition }: &Term) {
        let filed = self.filed_or_new(key);
        if let Some(values) = &mut filed.values {
            match condition {
                Condition::Text(text) => _ = values.texts.remove(text),
                Condition::Number(number) => _ = values.numbers.remove(number),
                Condition::Prefix(part) => remove_part(&mut values.prefixes, part),
                Condition::Suffix(part) => remove_part(&mut values.suffixes, part),
                Condition::Within(range) => _ = values.intervals.remove(range.clone()),
                Condition::Present | Condition::WithinIfNumber(_) => {}
            }
        }
        filed.values.take_if(|values| !values.reads_text() && !values.reads_number());
        if filed.values.is_none() && filed.present.is_empty() {
            match key {
                Key::Attribute(name) => _ = self.by_attribute.remove(name),
                Key::Property(property) => self.by_property.retain(|(it, _)| it != property),
            }
        }
    }

    /// Appends the filters filed under any path that holds, unordered and with repeats.
    pub(super) fn candidates(&self, attributes: &(impl Attributes + ?Sized), out: &mut Vec<K>) {
        for (property, filed) in &self.by_property {
            if let Some(value) = attributes.property(*property) {
                filed.candidates(value, attributes, out);
            }
        }
        let (mut first, mut further) =
            (SmallVec::<[&ByCondition<K>; 16]>::new(), HashSet::default());
        attributes.for_each(&mut |attribute, value| {
            let Some(filed) = self.by_attribute.get(attribute) else { return };
            // Only a key's first value counts, and its repeats must not multiply the candidates.
            if first.iter().any(|&earlier| ptr::eq(earlier, filed)) {
                return;
            } else if first.len() < first.inline_size() {
                first.push(filed);
            } else if !further.insert(ptr::from_ref(filed)) {
                return;
            }
            filed.candidates(value, attributes, out);
        });
    }
}

impl<K: Copy + Ord> ByCondition<K> {
    #[inline]
    fn candidates(
        &self,
        value: Value<'_>,
        attributes: &(impl Attributes + ?Sized),
        out: &mut Vec<K>,
    ) {
        let mut propose = |bucket: &Bucket<K>| {
            out.extend_from_slice(&bucket.keys);
            bucket.refined.iter().for_each(|refined| refined.candidates(attributes, out));
        };
        propose(&self.present);
        self.values.iter().for_each(|values| values.look_up(value, &mut propose));
    }
}

impl<K> Bucket<K> {
    fn is_empty(&self) -> bool {
        self.keys.is_empty() && self.refined.is_none()
    }
}

impl<K> ByValue<K> {
    fn reads_text(&self) -> bool {
        !(self.texts.is_empty() && self.prefixes.is_empty() && self.suffixes.is_empty())
    }

    fn reads_number(&self) -> bool {
        !(self.numbers.is_empty() && self.intervals.is_empty())
    }

    fn look_up(&self, value: Value<'_>, propose: &mut impl FnMut(&Bucket<K>)) {
        if self.reads_text() {
            value.with_text(|text| {
                let prefixes = self
                    .prefixes
                    .range(..=text.len())
                    .filter_map(|(&len, all)| all.get(&text[..len]));
                let suffixes = self
                    .suffixes
                    .range(..=text.len())
                    .filter_map(|(&len, all)| all.get(&text[text.len() - len..]));
                self.texts
                    .get(text)
                    .into_iter()
                    .chain(prefixes)
                    .chain(suffixes)
                    .for_each(&mut *propose);
            });
        }
        if self.reads_number()
            && let Some(number) = value.number()
        {
            self.numbers.get(&number).into_iter().for_each(&mut *propose);
            if !self.intervals.is_empty() {
                self.intervals.values_overlap((number, false)).for_each(propose);
            }
        }
    }
}

fn remove_part<V>(by_length: &mut BTreeMap<usize, HashMap<Arc<[u8]>, V>>, part: &[u8]) {
    if by_length
        .get_mut(&part.len())
        .is_some_and(|all| all.remove(part).is_some() && all.is_empty())
    {
        by_length.remove(&part.len());
    }
}

#[cfg(test)]
mod tests {
    use crate::{Filter, FilterIndex, Syntax};

    #[test]
    fn removed_filters_leave_nothing_behind() {
        let mut index = FilterIndex::default();
        let sources = [
            ":a IN (1, 1.0, 'x')",
            ":a = 1 AND :b > 2 OR :c",
            ":a = 1 AND hasPrefix(:b, 'x') AND hasSuffix(:b, 'y')",
            "@type = 'x' AND @priority > 2",
        ];
        for key in 0..12 {
            index.insert(key, Filter::parse(sources[key % 4], Syntax::default()).unwrap());
        }
        assert_eq!(index.postings.by_attribute.len(), 2);
        assert_eq!(index.postings.by_property.len(), 1);
        (0..12).for_each(|key| index.remove(key));
        assert!(index.postings.is_empty());
    }
}
