//! Guesses what the writer of a wrong token meant, and words the remedy.
//!
//! People bring the habits of SQL and of C, and paste from documents that curl their quotes.

use super::lexer::{Kind, Token, is_plain_key};
use crate::Property;
use crate::error::{Mistake, is_invisible, shorten};
use crate::expr::Function;
use crate::key::Key;

const PRESENCE: &str =
    "write :key to test that an attribute is present, NOT :key that it is absent";
const PATTERNS: &str = r#"use hasPrefix(:key, "text"), hasSuffix or contains"#;

pub(super) fn expected_condition(last: &Token, found: &Token) -> Mistake {
    let remedy = r#"write a condition such as :region = "eu""#;
    misplaced_symbol(found).unwrap_or_else(|| match found.kind {
        Kind::End => found.mistake(format!("nothing after {}", last.text), remedy),
        Kind::Word => bare_word(found),
        Kind::Text(_) | Kind::Number(_) => found.mistake(
            "condition that starts with a value",
            r#"put the attribute first, with its colon: :region = "eu""#,
        ),
        _ => found.mistake(format!("missing condition before {}", shorten(found.text)), remedy),
    })
}

fn bare_word(word: &Token) -> Mistake {
    if let Some(function) = Function::ALL.into_iter().find(|f| f.name() == word.text) {
        return word.mistake(format!("{} without parentheses", word.text), usage(function));
    }
    if word.text.starts_with('@') {
        return unknown_property(word);
    }
    let text = shorten(word.text);
    let remedy = match text.to_ascii_lowercase().as_str() {
        "true" | "false" | "*" => {
            r#"an empty filter matches everything; test a boolean with :key = "true""#.to_owned()
        }
        "exists" => PRESENCE.to_owned(),
        _ if is_plain_key(word.text) => format!("an attribute starts with a colon: :{text}"),
        _ => format!(r#"an attribute starts with a colon: :"{text}""#),
    };
    word.mistake(format!("unknown word {text}"), remedy)
}

fn unknown_property(word: &Token) -> Mistake {
    let known = Property::ALL.map(Property::name).join(", ");
    let remedy = match Property::resembling(word.text.as_bytes()) {
        Some(meant) => format!("write {}; the properties are {known}", meant.name()),
        None => format!("the properties are {known}, and an attribute starts with a colon"),
    };
    word.mistake(format!("unknown property {}", shorten(word.text)), remedy)
}

pub(super) fn expected_operator(last: &Token, found: &Token) -> Mistake {
    if let Some(mistake) = misplaced_symbol(found) {
        return mistake;
    }
    let text = shorten(found.text);
    let after_key = matches!(last.kind, Kind::Key(_));
    let unknown = |remedy: &str| found.mistake(format!("unknown operator {text}"), remedy);
    match (&found.kind, text.to_ascii_lowercase().as_str()) {
        (Kind::Close, _) => found.mistake("unmatched )", "remove it, or add its ("),
        (Kind::Comma, _) => found.mistake(
            "comma outside a list",
            r#"join conditions with AND or OR, and list values with :key IN ("a", "b")"#,
        ),
        (Kind::Not, _) if after_key => found.mistake(
            "NOT after an attribute",
            format!(r#"put it first: NOT {} IN ("a", "b"), or use AND NOT"#, shorten(last.text)),
        ),
        (Kind::Equal | Kind::NotEqual | Kind::Order(_) | Kind::In, _) => found.mistake(
            format!("{text} without an attribute on its left"),
            "give each comparison its own attribute, and join them with AND or OR",
        ),
        (Kind::Text(_) | Kind::Number(_), _) if after_key => {
            found.mistake("missing comparison", format!("write {} = {text}", shorten(last.text)))
        }
        (Kind::Word, "like" | "ilike" | "matches") => unknown(PATTERNS),
        (Kind::Word, "is" | "exists") => unknown(PRESENCE),
        (Kind::Word, "between") => unknown("write :key >= 1 AND :key <= 9"),
        (Kind::Word, word) if after_key => match intended_function(word) {
            Some(function) => unknown(&usage(function)),
            None => unknown("use =, !=, <, <=, >, >=, AND or OR"),
        },
        _ => found.mistake("missing operator", "join conditions with AND or OR"),
    }
}

pub(super) fn expected_literal(last: &Token, found: &Token) -> Mistake {
    let remedy = "write a number, or text in quotes";
    misplaced_symbol(found).unwrap_or_else(|| match found.kind {
        Kind::Key(_) => found.mistake(
            "comparison of two attributes",
            "compare with a literal: a number, or text in quotes",
        ),
        Kind::Word if found.text.eq_ignore_ascii_case("null") => {
            found.mistake("comparison with null", PRESENCE)
        }
        Kind::Word | Kind::And | Kind::Or | Kind::Not | Kind::In => unquoted(found),
        Kind::Close if last.kind == Kind::Comma => last.mistake("trailing comma", "remove it"),
        _ => found.mistake(format!("missing value after {}", last.text), remedy),
    })
}

fn unquoted(word: &Token) -> Mistake {
    let text = shorten(word.text);
    match text.to_ascii_lowercase().as_str() {
        boolean @ ("true" | "false") => word.mistake(
            "boolean without quotes",
            format!(r#"a boolean is compared as text: "{boolean}""#),
        ),
        _ => word.mistake("text without quotes", format!(r#"put it in quotes: "{text}""#)),
    }
}

pub(super) fn expected_number(operator: &Token, found: &Token) -> Mistake {
    misplaced_symbol(found).unwrap_or_else(|| {
        found.mistake(
            format!("{} needs a number", operator.text),
            "write one without quotes, such as 40 or -1.5; text has no order",
        )
    })
}

pub(super) fn malformed_list(_: &Token, found: &Token) -> Mistake {
    let remedy = r#"put the values in parentheses, with commas between: IN ("a", "b")"#;
    odd_character(found).unwrap_or_else(|| found.mistake("malformed list", remedy))
}

pub(super) fn unknown_function(name: &Token) -> Mistake {
    let word = name.text.to_ascii_lowercase();
    let remedy = match (word.as_str(), intended_function(&word)) {
        ("exists" | "has" | "present", _) => PRESENCE.to_owned(),
        (_, Some(function)) => usage(function),
        (_, None) => PATTERNS.to_owned(),
    };
    name.mistake(format!("unknown function {}", shorten(name.text)), remedy)
}

pub(super) fn expected_key_argument(function: Function, found: &Token) -> Mistake {
    match found.kind {
        Kind::Word => bare_word(found),
        _ => bad_argument(function, found, "needs an attribute first"),
    }
}

pub(super) fn expected_text_argument(function: Function, found: &Token) -> Mistake {
    match found.kind {
        Kind::Word | Kind::Number(_) => unquoted(found),
        _ => bad_argument(function, found, "needs text second"),
    }
}

pub(super) fn expected_two_arguments(function: Function, found: &Token) -> Mistake {
    bad_argument(function, found, "takes two arguments")
}

fn bad_argument(function: Function, found: &Token, rule: &str) -> Mistake {
    odd_character(found)
        .unwrap_or_else(|| found.mistake(format!("{} {rule}", function.name()), usage(function)))
}

fn usage(function: Function) -> String {
    format!(r#"write {}(:key, "text")"#, function.name())
}

/// Refuses a token that only fanq understands.
pub(super) fn beyond_oci(token: &Token) -> Option<Mistake> {
    let upper = token.text.to_ascii_uppercase();
    let (addition, instead) = match token.kind {
        Kind::Key(Key::Property(_)) => ("properties", "test an attribute".to_owned()),
        Kind::In => ("IN", "join = comparisons with OR".to_owned()),
        Kind::Word if token.text == Function::Contains.name() => {
            ("contains", "use hasPrefix or hasSuffix".to_owned())
        }
        Kind::Text(_) | Kind::Key(_) if token.text.ends_with('\'') => {
            ("single quotes", "use double quotes".to_owned())
        }
        Kind::And | Kind::Or | Kind::Not if token.text != upper => {
            ("lower case in keywords", format!("write {upper}"))
        }
        _ => return None,
    };
    let cause = format!("OCI's language does not allow {addition}");
    Some(token.mistake(cause, format!("{instead}, or run fanq without --oci-limits")))
}

fn misplaced_symbol(found: &Token) -> Option<Mistake> {
    if found.kind != Kind::Symbol {
        return None;
    }
    let remedy = match found.text {
        "==" | "===" => "use =",
        "<>" | "!==" | "=!" | "≠" => "use !=",
        "=>" | "≥" => "use >=",
        "=<" | "≤" => "use <=",
        "&&" | "&" => "use AND",
        "||" | "|" => "use OR",
        "!" => "use NOT",
        "~" | "=~" | "~=" | "!~" => PATTERNS,
        _ => {
            let cause = format!("unexpected {}", shorten(found.text));
            let remedy = "remove it, or put it in quotes if it is part of a key or of text";
            return odd_character(found).or_else(|| Some(found.mistake(cause, remedy)));
        }
    };
    Some(found.mistake(format!("unknown operator {}", found.text), remedy))
}

/// A character that looks right to the writer, who needs to be told what it really is.
fn odd_character(found: &Token) -> Option<Mistake> {
    let c = found.text.chars().next()?;
    let code = format!("U+{:04X}", u32::from(c));
    let (cause, remedy) = match c {
        '“' | '”' | '„' | '‘' | '’' => {
            ("curly quote".into(), r#"use straight quotes: ""#)
        }
        '`' => ("backtick".into(), r#"use straight quotes: ""#),
        '−' | '–' | '—' => (format!("dash ({code})"), "use a plain hyphen: -"),
        '\\' => ("backslash outside a string".into(), "remove it; the filter may be escaped twice"),
        '\u{feff}' => {
            ("byte-order mark".into(), "remove it, or save the file as UTF-8 without one")
        }
        '\u{a0}' | '\u{202f}' => (format!("non-breaking space ({code})"), "use a plain space"),
        _ if is_invisible(c) => (format!("invisible character ({code})"), "remove it"),
        _ if c.is_whitespace() => (format!("unusual space ({code})"), "use a plain space"),
        _ => return None,
    };
    Some(found.mistake(cause, remedy))
}

/// The function that the lower-case `word` misspells, or names as another language does.
fn intended_function(word: &str) -> Option<Function> {
    const NAMES: [(&str, Function); 8] = [
        ("hasprefix", Function::HasPrefix),
        ("prefix", Function::HasPrefix),
        ("startswith", Function::HasPrefix),
        ("beginswith", Function::HasPrefix),
        ("hassuffix", Function::HasSuffix),
        ("endswith", Function::HasSuffix),
        ("contains", Function::Contains),
        ("includes", Function::Contains),
    ];
    let scored = NAMES.map(|(name, function)| (strsim::levenshtein(word, name), function));
    let (distance, function) = scored.into_iter().min_by_key(|&(distance, _)| distance)?;
    (distance <= word.len() / 2 && distance <= 3).then_some(function)
}
