//! Reads settings from the members of a JSON object, by their table.

use fanq_model::settings::{Invalid, Notation, Patch, Rules, Setting, Settings, Value};
use serde_json::Map;

use serde_json::Value as Json;

/// The members that are rows for which `is_taken` holds. A null is absent.
pub(crate) fn read_settings<T: Settings>(
    members: &Map<String, Json>,
    rules: Rules,
    is_taken: impl Fn(&Setting<T>) -> bool,
) -> Result<Patch<T>, Invalid> {
    let given = T::TABLE
        .iter()
        .filter(|row| is_taken(row))
        .filter_map(|row| Some((row, members.get(row.json)?)));
    let read = |(row, json): (&'static Setting<T>, &Json)| match row.unset {
        // OCI's way to say that a group follows its queue's maximum.
        Some("inherit") if *json == -1 => Ok((row, Value::Unset)),
        _ => Ok((row, row.read(json, Notation::Json, rules)?)),
    };
    given.filter(|(_, json)| !json.is_null()).map(read).collect()
}
