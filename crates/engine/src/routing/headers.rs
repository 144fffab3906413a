//! Headers bindings, filed under a condition that a message must meet, so that a publish tries only
//! the bindings that its own headers lead to.

use std::hash::BuildHasher;
use std::sync::Arc;

use fanq_message::{Field, Table, TableWriter};
use foldhash::HashMap;
use foldhash::fast::RandomState;

use super::{Binding, Bindings, unlist};

#[derive(Clone, Copy)]
struct Mode {
    any: bool,
    /// Whether keys that start with `x-` count.
    with_x: bool,
}

fn mode(arguments: Table<'_>) -> Option<Mode> {
    let (any, with_x) = match arguments.field("x-match") {
        None | Some(Field::Text(b"all")) => (false, false),
        Some(Field::Text(b"any")) => (true, false),
        Some(Field::Text(b"all-with-x")) => (false, true),
        Some(Field::Text(b"any-with-x")) => (true, true),
        Some(_) => return None,
    };
    Some(Mode { any, with_x })
}

pub(crate) fn check_match_mode(arguments: &[u8]) -> Result<(), &'static str> {
    let why = "Invalid x-match field value; expected all, any, all-with-x, or any-with-x";
    mode(Table(arguments)).map(|_| ()).ok_or(why)
}

/// The same arguments give the same bytes, in whatever order and integer width they came.
pub(crate) fn canonical_arguments(arguments: &[u8]) -> Vec<u8> {
    let mut entries: Vec<_> = Table(arguments).entries().collect();
    entries.sort_by_key(|&(key, _)| key);
    let mut sorted = TableWriter::default();
    entries.into_iter().for_each(|(key, field)| _ = sorted.put(key, field));
    sorted.table().0.to_vec()
}

/// Whether any one of them is enough, and the conditions. A void value asks only for presence.
fn conditions(binding: &Binding) -> (bool, impl Iterator<Item = (&[u8], Field<'_>)>) {
    let arguments = Table(&binding.arguments);
    let Mode { any, with_x } = mode(arguments).unwrap_or(Mode { any: false, with_x: false });
    let counts = move |key: &[u8]| key != b"x-match" && (with_x || !key.starts_with(b"x-"));
    (any, arguments.entries().filter(move |(key, _)| counts(key)))
}

/// Values compare by what they are, not by their type letter.
fn plain(field: Field<'_>) -> Field<'_> {
    match field {
        Field::Binary(bytes) => Field::Text(bytes),
        Field::Float32(float) => Field::Float(float.into()),
        other => other,
    }
}

fn accepts(binding: &Binding, headers: Table<'_>) -> bool {
    let met = |(key, wanted): (&[u8], Field<'_>)| {
        headers
            .field(key)
            .is_some_and(|found| wanted == Field::Void || plain(found) == plain(wanted))
    };
    match conditions(binding) {
        (true, mut conditions) => conditions.any(met),
        (false, mut conditions) => conditions.all(met),
    }
}

#[derive(Debug, Default)]
pub(super) struct HeadersIndex {
    by_condition: HashMap<u64, Bindings>,
    unconditional: Bindings,
    hasher: RandomState,
}

impl HeadersIndex {
    /// Rare kinds of value are filed with presence, since `accepts` has the last word anyway.
    fn file_of(&self, key: &[u8], value: Field<'_>) -> u64 {
        match plain(value) {
            Field::Text(text) => self.hasher.hash_one((key, text)),
            Field::Integer(number) => self.hasher.hash_one((key, number)),
            _ => self.hasher.hash_one(key),
        }
    }

    fn files_of(&self, binding: &Binding) -> (bool, Vec<u64>) {
        let (any, conditions) = conditions(binding);
        (any, conditions.map(|(key, value)| self.file_of(key, value)).collect())
    }

    pub(super) fn insert(&mut self, binding: &Arc<Binding>) {
        let (any, mut files) = self.files_of(binding);
        if !any && files.is_empty() {
            self.unconditional.insert(Arc::clone(binding));
        } else if !any {
            files.sort_by_key(|file| self.by_condition.get(file).map_or(0, Bindings::len));
            files.truncate(1);
        }
        for file in files {
            self.by_condition.entry(file).or_default().insert(Arc::clone(binding));
        }
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        self.unconditional.remove(binding);
        for file in self.files_of(binding).1 {
            unlist(&mut self.by_condition, &file, binding);
        }
    }

    pub(super) fn matching<'a>(
        &'a self,
        headers: Table<'_>,
        visit: &mut impl FnMut(&'a Arc<Binding>),
    ) {
        self.unconditional.iter().for_each(&mut *visit);
        for (key, value) in headers.entries() {
            for file in [self.file_of(key, value), self.file_of(key, Field::Void)] {
                let filed = self.by_condition.get(&file).into_iter().flatten();
                filed.filter(|binding| accepts(binding, headers)).for_each(&mut *visit);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::routing::Target;
    use fanq_model::QueueId;
    use proptest::prelude::*;
    use proptest::sample::select;
    use std::collections::{BTreeMap, BTreeSet};

    /// Those with the same number are equal. 0 is the void.
    const VALUES: [(Field<'static>, u8); 9] = [
        (Field::Void, 0),
        (Field::Text(b"1"), 1),
        (Field::Binary(b"1"), 1),
        (Field::Text(b"2"), 2),
        (Field::Integer(1), 3),
        (Field::Integer(2), 4),
        (Field::Float(1.0), 5),
        (Field::Float32(1.0), 5),
        (Field::Bool(true), 6),
    ];

    type Entries = BTreeMap<&'static str, (Field<'static>, u8)>;

    fn entries() -> impl Strategy<Value = Entries> {
        prop::collection::btree_map(select(&["a", "b", "x-c"][..]), select(&VALUES[..]), 0..=3)
    }

    fn table(entries: &Entries) -> TableWriter {
        let mut table = TableWriter::default();
        entries.iter().for_each(|(key, &(field, _))| _ = table.put(key, field));
        table
    }

    fn by_definition(mode: &str, wanted: &Entries, headers: &Entries) -> bool {
        let counted = wanted.iter().filter(|(key, _)| mode.ends_with("-x") || **key != "x-c");
        let mut met = counted.map(|(key, &(_, wanted))| {
            headers.get(key).is_some_and(|&(_, found)| wanted == 0 || wanted == found)
        });
        if mode.starts_with("any") { met.any(|met| met) } else { met.all(|met| met) }
    }

    proptest! {
        #[test]
        fn the_index_agrees_with_trying_each_binding(
            specs in prop::collection::vec(
                (select(&["all", "any", "all-with-x", "any-with-x"][..]), entries(), any::<bool>()),
                0..20,
            ),
            headers in entries(),
        ) {
            let binding = |at: usize| Arc::new(Binding {
                target: Target::Queue(QueueId(at as u64)),
                source: "x".into(),
                key: String::new(),
                arguments: canonical_arguments(table(&specs[at].1).put_text("x-match", specs[at].0).table().0),
            });
            let (kept, gone): (Vec<_>, Vec<_>) = (0..specs.len()).partition(|&at| specs[at].2);
            let mut index = HeadersIndex::default();
            (0..specs.len()).for_each(|at| index.insert(&binding(at)));
            gone.into_iter().for_each(|at| index.remove(&binding(at)));
            let mut found = BTreeSet::new();
            index.matching(table(&headers).table(), &mut |it| _ = found.insert(Arc::clone(it)));
            let fits = kept.iter().filter(|&&at| by_definition(specs[at].0, &specs[at].1, &headers));
            prop_assert_eq!(found, fits.map(|&at| binding(at)).collect());
            kept.into_iter().for_each(|at| index.remove(&binding(at)));
            prop_assert!(index.by_condition.is_empty() && index.unconditional.is_empty());
        }
    }
}
