//! Writes users' text as TOML.
//!
//! Invariant: the result is one line that cannot steer a terminal, which the library's strings
//! do not promise, and it reads back as the same text.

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
