//! A binding's arguments. They are part of its identity, so they must read back byte for byte.

use data_encoding::BASE64;
use fanq_message::{Field, Table, TableWriter};
use toml::de::DeValue;

use crate::mistake::Checked;
use crate::node::{MAX_NAME_BYTES, Node};
use crate::text;

pub(crate) const PLAIN: &str = "arguments";
pub(crate) const ENCODED: &str = "arguments-base64";

pub(crate) fn read_plain(node: Node<'_>) -> Checked<Vec<u8>> {
    let mut arguments = TableWriter::default();
    for entry in node.table(r#"{ x-match = "any", region = "eu" }"#)? {
        if entry.key.len() > MAX_NAME_BYTES {
            return Err(entry.flaw(format!("an argument's key has at most {MAX_NAME_BYTES} bytes")));
        }
        let field = match entry.value {
            DeValue::String(text) => Some(Field::Text(text.as_bytes())),
            DeValue::Boolean(flag) => Some(Field::Bool(*flag)),
            DeValue::Integer(_) => entry.as_integer().map(Field::Integer),
            DeValue::Table(table) if table.is_empty() => Some(Field::Void),
            _ => entry.as_float().map(Field::Float),
        };
        let why = "must be text, a number, true, false, or {} for any value";
        arguments.put(entry.key, field.ok_or_else(|| entry.invalid(why))?);
    }
    Ok(arguments.table().0.to_vec())
}

pub(crate) fn read_encoded(node: Node<'_>) -> Checked<Vec<u8>> {
    let bytes = BASE64.decode(node.text()?.as_bytes()).ok();
    let why = "must be as `fanq export` wrote it; by hand, write arguments instead";
    bytes.filter(|bytes| Table::checked(bytes).is_ok()).ok_or_else(|| node.invalid(why))
}

/// The key and its value, unless there are no arguments. They are sorted by key.
pub(crate) fn show(arguments: &[u8]) -> Option<(&'static str, String)> {
    let encoded = || (ENCODED, text::string(&BASE64.encode(arguments)));
    (!arguments.is_empty()).then(|| show_plain(arguments).map_or_else(encoded, |it| (PLAIN, it)))
}

fn show_plain(arguments: &[u8]) -> Option<String> {
    let mut entries: Vec<(&str, String)> = Vec::new();
    for (key, field) in Table(arguments).entries() {
        let key = str::from_utf8(key).ok()?;
        if entries.last().is_some_and(|(previous, _)| *previous == key) {
            return None;
        }
        let value = match field {
            Field::Text(bytes) => text::string(str::from_utf8(bytes).ok()?),
            Field::Bool(flag) => flag.to_string(),
            Field::Integer(number) => number.to_string(),
            Field::Float(float) => format!("{float:?}"),
            Field::Void => "{}".to_owned(),
            _ => return None,
        };
        entries.push((key, value));
    }
    Some(text::inline_table(entries))
}
