//! The index gives the answers of evaluating every filter, at the cost of those that match.

use std::cell::Cell;
use std::collections::BTreeMap;

use fanq_filter::{Attributes, Filter, FilterIndex, Value};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{collection, option};

use crate::{filter, text};

/// Counts reads, which measures the work done without a clock.
struct Counted<'a> {
    attributes: &'a [(&'a str, Value<'a>)],
    reads: Cell<usize>,
}

impl Attributes for Counted<'_> {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        self.reads.update(|reads| reads + 1);
        Attributes::get(self.attributes, key)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        self.reads.update(|reads| reads + 1);
        self.attributes.for_each(visit);
    }
}

fn matches_and_reads(index: &FilterIndex<u32>, attributes: &[(&str, Value)]) -> (Vec<u32>, usize) {
    let counted = Counted { attributes, reads: Cell::new(0) };
    let mut found = Vec::new();
    index.matching(&counted, &mut found);
    (found, counted.reads.get())
}

#[test]
fn empty_filters_never_read_the_attributes() {
    let mut index = FilterIndex::default();
    index.insert(2, filter(":a = 1"));
    index.insert(2, filter(" "));
    index.insert(1, Filter::default());
    assert_eq!(matches_and_reads(&index, &[("a", text("1"))]), (vec![1, 2], 0));
}

#[test]
fn ten_thousand_filters_cost_what_one_does() {
    let shapes = [
        ":team = 't#'",
        ":id = #.0",
        ":team IN ('t#', 'u#')",
        ":team = 't#' OR :id = #",
        ":env = 'prod' AND :team = 't#'",
        ":id > 0 AND (:team = 'u#' OR :env = 'prod' AND :id = #)",
        "NOT (:team != 't#' OR :env != 'prod')",
        ":id >= # AND :id < #.5",
        ":id <= # AND NOT :id < #",
        ":env = 'prod' AND :id >= # AND :id <= #",
        "hasPrefix(:path, '/#/')",
        "hasSuffix(:path, '/#.pdf')",
        ":has#",
        ":id > -# AND :has#",
        "contains(:has#, 'y')",
        "hasPrefix(:path, '/') AND NOT :gone AND (:has# OR :id > #.5 AND :id < #.6)",
    ];
    let attributes = [
        ("env", text("prod")),
        ("team", text("t7777")),
        ("id", text("7777")),
        ("path", text("/7777/7777.pdf")),
        ("has7777", text("y")),
    ];
    for shape in shapes {
        let mut index = FilterIndex::default();
        for key in 0..10_000 {
            index.insert(key, filter(&shape.replace('#', &key.to_string())));
        }
        let (found, reads) = matches_and_reads(&index, &attributes);
        assert_eq!(found, [7777], "{shape}");
        assert!(reads < 25, "{shape}: {reads} reads");
    }
}

#[test]
fn filters_that_share_each_of_their_terms_with_many_cost_what_one_does() {
    let mut index = FilterIndex::default();
    for key in 0..10_000 {
        let (kind, from) = (key / 100, key % 100);
        index
            .insert(key, filter(&format!(":kind = {kind} AND :n >= {from} AND :n < {}", from + 1)));
    }
    let (found, reads) = matches_and_reads(&index, &[("kind", text("77")), ("n", text("77.5"))]);
    assert!(found == [7777] && reads < 25, "{found:?} in {reads} reads");
}

#[test]
fn a_repeated_key_counts_once_with_its_first_value() {
    let mut index = FilterIndex::default();
    index.insert(1, filter(":a = 1"));
    index.insert(2, filter(":a = 2"));
    let attributes = [("a", text("1")), ("a", text("2")), ("a", text("1"))];
    assert_eq!(matches_and_reads(&index, &attributes), (vec![1], 2));
}

// Few keys and values, many of them equal in only one reading, so that filters collide and match.
const KEYS: &[&str] = &["a", "b", "c"];
const LITERALS: &[&str] = &["1", "1.0", "0.1", "-0", "'1'", "'1.0'", "'0.1'", "'x'", "'true'"];
const BOUNDS: &[&str] = &["1", "1.0", "0.1", "-0", "-9223372036854775808", "18446744073709551615"];
const PARTS: &[&str] = &["''", "'1'", "'1.'", "'.0'", "'é'", "'1é'", "'true'"];
const VALUES: &[Value] = &[
    Value::Text(b"1"),
    Value::Text(b"1.0"),
    Value::Text(b"1e-1"),
    Value::Text(b"x"),
    Value::Integer(1),
    Value::Unsigned(0),
    Value::Float(1.0),
    Value::Float32(0.1),
    Value::Decimal { scale: 1, value: 10 },
    Value::Bool(true),
    Value::Opaque,
    Value::Text(b""),
    Value::Text("é1é".as_bytes()),
    Value::Text(b"\xc3"),
    Value::Text(b"1.00000000000000000000000000000000000000001"),
    Value::Text(b"0.99999999999999999999999999999999999999999"),
    Value::Text(b"-1e99999999999999999999"),
    Value::Text(b"1e99999999999999999999"),
    Value::Integer(i64::MIN),
    Value::Unsigned(u64::MAX),
    Value::Float(-0.0),
    Value::Float(f64::NAN),
    Value::Float(f64::INFINITY),
];

fn source() -> impl Strategy<Value = String> {
    let comparisons = [":K < Z", ":K <= Z", ":K > Z", ":K >= Z", ":a > Z", ":a <= Z"];
    let calls = ["hasPrefix(:K, Q)", "hasSuffix(:K, Q)", "contains(:K, Q)"];
    let forms =
        [&[":K = X", ":a = 1", ":K != X", ":K IN (X, Y)", ":K"][..], &comparisons, &calls].concat();
    let test = (
        select(forms),
        select(KEYS),
        select(LITERALS),
        select(LITERALS),
        select(BOUNDS),
        select(PARTS),
    )
        .prop_map(|(form, key, x, y, z, q)| {
            form.replace('K', key).replace('X', x).replace('Y', y).replace('Z', z).replace('Q', q)
        });
    let tree = test.prop_recursive(3, 8, 3, |clause| {
        prop_oneof![
            clause.clone().prop_map(|clause| format!("NOT {clause}")),
            (collection::vec(clause, 2..4), select(&[" AND ", " OR "]))
                .prop_map(|(clauses, operator)| format!("({})", clauses.join(operator))),
        ]
    });
    prop_oneof![9 => tree, 1 => Just(String::new())]
}

proptest! {
    #[test]
    fn the_index_agrees_with_evaluating_every_filter(
        changes in collection::vec((0..40u8, option::weighted(0.85, source())), 1..80),
        messages in collection::vec(collection::vec((select(KEYS), select(VALUES)), 0..5), 6),
    ) {
        let (mut index, mut model) = (FilterIndex::default(), BTreeMap::new());
        for (key, source) in changes {
            if let Some(source) = source {
                index.insert(key, filter(&source));
                model.insert(key, filter(&source));
            } else {
                index.remove(key);
                model.remove(&key);
            }
            prop_assert_eq!((index.len(), index.is_empty()), (model.len(), model.is_empty()));
            for message in &messages {
                // What the caller already had must stay as it was.
                let (mut found, mut expected) = (vec![99, 3, 3], vec![99, 3, 3]);
                index.matching(message, &mut found);
                expected.extend(model.keys().filter(|key| model[key].matches(message)));
                prop_assert_eq!(found, expected, "{:?} on {:?}", model, message);
            }
        }
    }
}
