//! Headers and arguments as lines of `key=value`. A headers exchange tells 5 from "5", so these do too.

use fanq_message::Table;
use fanq_model::{field_to_json, table_from_json};
use serde_json::{Map, Value as Json};

use crate::problem::{PageResult, Problem};

const MAX_SHOWN: usize = 50;
const MAX_SHOWN_BYTES: usize = 512;

/// Each line's key, and its value if it has one.
pub(super) fn lines<'a>(text: &'a str, what: &str) -> PageResult<Vec<(&'a str, Option<&'a str>)>> {
    let (mut all, mut keys) = (Vec::new(), std::collections::BTreeSet::new());
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        let (key, value) = match line.split_once('=') {
            Some((key, value)) => (key.trim(), Some(value.trim())),
            None => (line.trim(), None),
        };
        // Read as a bare key, `colour: red` would silently match nothing.
        let why = if key.is_empty() || (value.is_none() && key.contains([':', ' '])) {
            "must look like key=value"
        } else if !keys.insert(key) {
            "repeats a key"
        } else {
            all.push((key, value));
            continue;
        };
        return Err(Problem::invalid(format!("Line {number} of the {what} {why}.")));
    }
    Ok(all)
}

/// The entries of a table. A value is JSON if it can be read so, and otherwise text.
pub(super) fn read(text: &str, what: &str) -> PageResult<Vec<u8>> {
    let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Json::from(text));
    let member = |(key, text): (&str, Option<&str>)| (key.into(), text.map_or(Json::Null, value));
    let members = Map::from_iter(lines(text, what)?.into_iter().map(member));
    table_from_json(&members).map_err(|why| Problem::invalid(format!("The {what} {why}.")))
}

/// Each value as it would be typed.
pub(super) fn pairs(entries: &[u8]) -> Vec<(String, String)> {
    let is_plain = |text: &str| {
        !text.is_empty() && text == text.trim() && serde_json::from_str::<Json>(text).is_err()
    };
    let mut all = Table(entries).entries().map(|(key, field)| {
        let mut text = match field_to_json(field) {
            Json::Null => "(any value)".into(),
            Json::String(text) if is_plain(&text) => text,
            other => other.to_string(),
        };
        if text.len() > MAX_SHOWN_BYTES {
            text.replace_range(text.floor_char_boundary(MAX_SHOWN_BYTES).., "…");
        }
        (String::from_utf8_lossy(key).into(), text)
    });
    let mut shown = Vec::from_iter(all.by_ref().take(MAX_SHOWN));
    let more = all.count();
    shown.extend((more > 0).then(|| ("…".into(), format!("{more} more"))));
    shown
}
