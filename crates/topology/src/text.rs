//! Writes users' text as TOML.
//!
//! Invariant: the result is one line that cannot steer a terminal, which the library's strings
//! do not promise, and it reads back as the same text.

use serde_json::Value as Json;

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

pub(crate) fn string(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains(|c| c == '\'' || steers(c)) {
        return format!("'{text}'");
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            _ if steers(c) => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

pub(crate) fn key(name: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !name.is_empty() && name.chars().all(plain) { name.to_owned() } else { string(name) }
}

/// The values are TOML already.
pub(crate) fn inline_table<'a>(entries: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let pair = |(name, value)| format!("{} = {value}", key(name));
    let pairs: Vec<_> = entries.into_iter().map(pair).collect();
    if pairs.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", pairs.join(", ")) }
}

/// `None` for what TOML cannot say.
pub(crate) fn value(json: &Json, depth: usize) -> Option<String> {
    let inner = |json| value(json, depth + 1);
    match json {
        // Well within what TOML's parser reads back.
        _ if depth > 16 => None,
        Json::Null => None,
        Json::Number(number) if !number.is_i64() && !number.is_f64() => None,
        Json::Bool(_) | Json::Number(_) => Some(json.to_string()),
        Json::String(text) => Some(string(text)),
        Json::Array(items) => {
            Some(format!("[{}]", items.iter().map(inner).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        Json::Object(members) => {
            let members = members.iter().map(|(key, json)| Some((key.as_str(), inner(json)?)));
            members.collect::<Option<Vec<_>>>().map(inline_table)
        }
    }
}
