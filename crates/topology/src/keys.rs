//! Settings and bindings as the keys of a file.
//!
//! Invariant: two settings are the same when they are shown the same, so whatever `export` writes,
//! `plan` compares.

use fanq_model::settings::{Kind, Notation, Patch, Setting, Settings, Value};
use fanq_model::{Bind, Defaults, GroupSettings, QueueSettings};

use crate::text;

pub(crate) const CONSUMER_GROUPS: &str = "consumer-groups";
pub(crate) const MAX_DELIVERIES: &str = "max-deliveries";
pub(crate) const RETENTION: &str = "retention";
/// Leaving one of these out asks for no change. The default retention depends on what made the
/// queue, and the others are set during an incident, which a restart must not undo.
pub(crate) const KEPT: [&str; 4] = [RETENTION, "paused", "history", "max-history-bytes"];
/// What clients declare, where an operator has changed it since. It counts only at creation.
pub(crate) const DECLARED: &str = "declared";
pub(crate) const ARGUMENTS: &str = "arguments";
pub(crate) const ENCODED_ARGUMENTS: &str = "arguments-base64";

/// Only the primary's table has a name, since any other group's is headed by it.
pub(crate) const GROUP: &[Setting<GroupSettings>] = GroupSettings::TABLE.split_at(1).1;

/// As TOML. `None` is a setting that is not given.
pub(crate) fn show<T>(row: &Setting<T>, settings: &T) -> Option<String> {
    match row.get(settings) {
        // Without these two keys a queue would get the server's default, or keep what it has.
        Value::Unset if ![RETENTION, "tag-header"].contains(&row.name) => None,
        Value::Text(text)
            if text.trim().is_empty()
                && !matches!(row.kind, Kind::ShortText | Kind::Name | Kind::Compartment) =>
        {
            None
        }
        value => Some(show_value(row, &value)),
    }
}

/// What TOML has no value for, such as a null among tags, stays JSON in a string.
fn show_value<T>(row: &Setting<T>, value: &Value) -> String {
    let json = row.write_explicitly(value, Notation::Typed);
    text::value(&json, 0).unwrap_or_else(|| text::string(&json.to_string()))
}

pub(crate) fn show_declared<T: Settings>(declared: &Patch<T>) -> Option<(&'static str, String)> {
    let entries = declared.iter().map(|(row, value)| (row.name, show_value(row, value)));
    (!declared.is_empty()).then(|| (DECLARED, text::inline_table(entries)))
}

/// A binding's key and arguments, which tell it from its namesakes.
pub(crate) fn show_binding(bind: &Bind) -> impl Iterator<Item = (&'static str, String)> {
    let arguments = (!bind.arguments.is_empty()).then(|| {
        let plain = bind.plain_arguments().and_then(|it| text::value(&it.into(), 0));
        plain.map_or_else(
            || (ENCODED_ARGUMENTS, text::string(&bind.base64_arguments())),
            |it| (ARGUMENTS, it),
        )
    });
    (!bind.key.is_empty()).then(|| ("key", text::string(&bind.key))).into_iter().chain(arguments)
}

/// What a queue has where its table is silent.
pub(crate) fn default_queue(name: &str, cell: &str, defaults: &Defaults) -> QueueSettings {
    QueueSettings {
        tag_header: defaults.tag_header.clone(),
        tag_match: Some(defaults.tag_match),
        ..QueueSettings::new(name, cell)
    }
}
