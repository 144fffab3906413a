//! Explanations and warnings.

use fanq_filter::{Value, WarningKind};
use proptest::prelude::*;
use proptest::sample::select;

use crate::{filter, text};

#[test]
fn an_explanation_names_the_clauses_that_decided() {
    let attributes = [("team", text("exec")), ("n", Value::Integer(5))];
    let cases: [(&str, bool, &[&str]); 7] = [
        ("", true, &[]),
        (":team AND :n > 9", false, &[r#":n > 9 is false: n is "5""#]),
        (":a OR :n != 5", false, &[":a is false: a is missing", r#":n != 5 is false: n is "5""#]),
        ("(:a OR :team) AND NOT :n", false, &[r#"NOT :n is false: n is "5""#]),
        ("NOT (:a OR :team)", false, &[r#":team is true: team is "exec""#]),
        (":a AND :n OR :team", true, &[r#":team is true: team is "exec""#]),
        (":'é' != 'ü'", true, &[":'é' != 'ü' is true: é is missing"]),
    ];
    for (source, matches, reasons) in cases {
        let explanation = filter(source).explain(&attributes);
        let decisive = explanation.clauses.iter().filter(|clause| clause.decisive);
        assert_eq!(decisive.map(ToString::to_string).collect::<Vec<_>>(), reasons, "{source}");
        assert_eq!(explanation.matches, matches, "{source}");
    }
}

#[test]
fn a_near_miss_gets_a_hint() {
    let cases = [
        (":Key", text("x"), Some(r#"has "key""#)),
        (":other", text("x"), None),
        (":key IN ('a', 'é')", text("É"), Some("only by case")),
        ("hasPrefix(:key, 'Bo')", text("bob"), Some("only by case")),
        (":key = 'a'", text("b"), None),
        (":key = 'a'", text("a\n"), Some("white space")),
        (":key > 1", text("1,000"), Some("no number")),
        (":key = 1", Value::Bool(true), Some("no number")),
        (":key > 1", text("0"), None),
        (":key = 1", Value::Opaque, Some("array")),
        (":key", Value::Opaque, None),
    ];
    for (source, value, expected) in cases {
        let hint = filter(source).explain(&[("key", value)]).clauses.remove(0).hint;
        assert_eq!(hint.is_some(), expected.is_some(), "{source}: {hint:?}");
        assert!(hint.unwrap_or_default().contains(expected.unwrap_or_default()), "{source}");
    }
}

#[test]
fn a_long_value_is_cut_between_characters() {
    let value = filter(":a").explain(&[("a", text(&"注".repeat(999)))]).clauses.remove(0).value;
    assert_eq!(value, Some("注".repeat(85) + "..."));
}

#[test]
fn only_what_is_constant_is_warned_of() {
    let cases = [
        (":a = 'x' AND :a = 'y'", "the filter can never match"),
        (":a > 5 AND :b AND :a <= 5", "the filter can never match"),
        (":a IN (1, 2) AND NOT :a < 3", "the filter can never match"),
        (":a = 'x' AND :a > 1", "the filter can never match"),
        ("(:a = 1 OR :a = 2) AND NOT :a", "the filter can never match"),
        ("hasPrefix(:a, 'x') AND hasPrefix(:a, 'y')", "the filter can never match"),
        (":a != 'x' OR :a != 'y'", "the filter always matches"),
        (":b OR (:a = 1 AND :a = 2)", "the part (:a = 1 AND :a = 2) can never match"),
        (":a >= 5 AND :a <= 5", ""),
        (":a > 5 OR :a <= 5", ""),
        (":a = 1 AND :a = '01'", ""),
        (":a = 1 AND :a != '1'", ""),
        (":a = '9223372036854776000' AND :a = 9223372036854775808", ""),
        ("", ""),
    ];
    for (source, expected) in cases {
        let warnings: Vec<_> = filter(source).warnings().iter().map(ToString::to_string).collect();
        assert_eq!(warnings.len(), usize::from(!expected.is_empty()), "{source}: {warnings:?}");
        assert!(warnings.concat().starts_with(expected), "{source}: {warnings:?}");
    }
}

#[test]
fn a_search_that_would_never_end_is_given_up() {
    // Whichever end the search starts from, 2^100 choices come before the contradiction.
    let choices = "(:a OR :b) AND ".repeat(100);
    let source = format!("{choices}(:c OR :d) AND {choices}NOT :c AND NOT :d");
    assert_eq!(filter(&source).warnings(), []);
}

fn sources() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let tests = vec![
        ":a", ":b", ":a = 1", ":a != '1'", ":a IN ('x', 2)", ":a = 'xy'", ":a > 1", ":a >= 2",
        ":a < 2", ":a <= 1", "hasPrefix(:a, 'x')", "hasPrefix(:a, '1')", "hasSuffix(:a, 'xy')",
        "hasSuffix(:a, 'y')", "contains(:a, 'x')", "contains(:a, '')",
    ];
    select(tests).prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        let joints = select(vec!["AND", "OR", "AND NOT", "OR NOT"]);
        (inner.clone(), joints, inner).prop_map(|(a, joint, b)| format!("({a} {joint} {b})"))
    })
}

proptest! {
    #[test]
    fn explanations_and_warnings_agree_with_evaluation(source in sources()) {
        let (whole, texts) = (filter(&source), ["0", "1", "01", "1.5", "2", "3", "x", "xy", "1xy"]);
        let warnings = whole.warnings();
        for value in texts.map(text).into_iter().chain([Value::Opaque]) {
            for [first, second] in [["a", "b"], ["a", "c"], ["b", "c"], ["c", "d"]] {
                let attributes = [(first, value), (second, value)];
                let explanation = whole.explain(&attributes);
                prop_assert_eq!(explanation.matches, whole.matches(&attributes));
                prop_assert!(explanation.clauses.iter().any(|clause| clause.decisive));
                for warning in &warnings {
                    let matches = filter(&source[warning.span.clone()]).matches(&attributes);
                    prop_assert_eq!(matches, warning.kind == WarningKind::AlwaysMatches);
                }
            }
        }
    }
}
