//! Runs the table in `cases.tsv`: filter, attributes as JSON, result, note.

use std::collections::HashSet;

use fanq_filter::{Filter, FilterIndex, Syntax, Value};
use serde_json::{Map, Value as Json};

use crate::{filter, refusal, text};

pub(crate) fn rows() -> impl Iterator<Item = [&'static str; 4]> {
    let columns = |line: &'static str| line.split('\t').collect::<Vec<_>>().try_into().expect(line);
    include_str!("cases.tsv").lines().skip(1).map(columns)
}

fn value(json: &Json) -> Option<Value<'_>> {
    match json {
        Json::Null => None,
        Json::Bool(value) => Some(Value::Bool(*value)),
        Json::Number(n) => n.as_i64().map(Value::Integer).or(n.as_f64().map(Value::Float)),
        Json::String(value) => Some(text(value)),
        Json::Array(_) | Json::Object(_) => Some(Value::Opaque),
    }
}

#[test]
fn every_case_has_its_result_alone_and_in_an_index() {
    for [source, attributes, result, note] in rows().filter(|row| row[2] != "error") {
        let json: Map<String, Json> = serde_json::from_str(attributes).unwrap();
        let attributes: Vec<_> =
            json.iter().filter_map(|(key, json)| Some((key.as_str(), value(json)?))).collect();
        let expected = result == "match";
        assert_eq!(filter(source).matches(&attributes), expected, "{source} on {json:?}: {note}");

        let (mut index, mut found) = (FilterIndex::default(), Vec::new());
        index.insert((), filter(source));
        index.matching(&attributes, &mut found);
        assert_eq!(found.len(), usize::from(expected), "{source} on {json:?}, indexed");
    }
}

#[test]
fn oci_only_refuses_our_additions_and_nothing_else() {
    let oci = Syntax { oci_only: true, ..Syntax::default() };
    for [source, _, _, note] in rows().filter(|row| row[2] != "error") {
        assert_eq!(Filter::parse(source, oci).is_err(), note == "ours", "{source}");
    }
    let additions = [
        (":a IN (1)", "IN"),
        (r#"contains(:a, "x")"#, "contains"),
        (":a = 'x'", "'x'"),
        (r#"hasPrefix(:'a.b', "x")"#, ":'a.b'"),
        (":a and :b", "and"),
        (":a Or :b", "Or"),
        ("not :a", "not"),
        (":a AND @type", "@type"),
    ];
    for (source, addition) in additions {
        filter(source);
        let error = refusal(source, oci);
        assert_eq!(&source[error.span()], addition);
        assert!(error.to_string().contains("--oci-limits"), "{error}");
    }
}

#[test]
fn spacing_is_free() {
    let attributes = [("a", Value::Integer(1)), ("b", text("x"))];
    for source in
        [":a=1AND:b", "\r\n:a\t=\n1\r\n", "NOT:c", ":a>-1", "hasPrefix (:b,'x')", ":a IN(1)"]
    {
        assert!(filter(source).matches(&attributes), "{source:?}");
    }
}

#[test]
fn a_filter_is_known_by_its_exact_source() {
    let sources = ["", " \n", ":a", " :a ", ":a"];
    let filters = sources.map(filter);
    assert_eq!(filters.each_ref().map(Filter::source), sources);
    assert_eq!(filters.each_ref().map(Filter::is_empty), [true, true, false, false, false]);
    assert_eq!(filters[0], Filter::default());
    assert_eq!(HashSet::from(filters).len(), 4);
}
