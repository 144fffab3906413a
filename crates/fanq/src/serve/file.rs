//! Reads a TOML file as keys and values that remember their lines.

use std::path::Path;

use anyhow::{Result, anyhow};
use toml::de::{DeTable, DeValue};

pub(super) struct Entry {
    /// The file and the line, to start a message with.
    pub(super) place: String,
    pub(super) key: String,
    /// As it would be written after a flag. `None` for what no flag takes, such as a table.
    pub(super) value: Option<String>,
    pub(super) is_list: bool,
}

pub(super) fn read(path: &Path) -> Result<String> {
    fanq_model::text::read_text(path)
        .map_err(|cause| anyhow!("cannot read the configuration file {}: {cause}", path.display()))
}

/// The top-level entries besides the topology's, in the order of their lines.
pub(super) fn settings(path: &Path, text: &str) -> Result<Vec<Entry>> {
    let file = path.display();
    let place = |offset: usize| {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        format!("{file}, line {line}")
    };
    let table = DeTable::parse(text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        anyhow!("{}: {}", place(offset), fanq_topology::syntax_error(text, &error))
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.retain(|(key, _)| !fanq_topology::is_table_name(key.get_ref()));
    entries.sort_by_key(|(key, _)| key.span().start);
    let entries = entries.into_iter().map(|(key, value)| Entry {
        place: place(key.span().start),
        key: key.get_ref().to_string(),
        value: as_text(value.get_ref()),
        is_list: value.get_ref().is_array(),
    });
    Ok(entries.collect())
}

fn as_text(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Boolean(switch) => Some(switch.to_string()),
        DeValue::Integer(number) => {
            i128::from_str_radix(number.as_str(), number.radix()).ok().map(|n| n.to_string())
        }
        DeValue::Array(items) => items
            .iter()
            .map(|it| it.get_ref().as_str())
            .collect::<Option<Vec<_>>>()
            .map(|it| it.join(",")),
        _ => None,
    }
}
