//! OCI's resource tags, which are stored as JSON and written as tables.

use serde_json::Value;
use toml::de::DeValue;

use crate::mistake::Checked;
use crate::node::Node;
use crate::text;

pub(crate) fn read_freeform(node: Node<'_>) -> Checked<String> {
    read(node, Value::is_string, r#"{ team = "billing" }, with text for each value"#)
}

pub(crate) fn read_defined(node: Node<'_>) -> Checked<String> {
    read(node, Value::is_object, r#"{ finance = { centre = "42" } }"#)
}

fn read(node: Node<'_>, fits: fn(&Value) -> bool, shape: &str) -> Checked<String> {
    let tags = match node.value.as_str() {
        Some(json) => serde_json::from_str(json).ok(),
        None => to_json(node),
    };
    match tags {
        Some(Value::Object(tags)) if tags.is_empty() => Ok(String::new()),
        Some(Value::Object(tags)) if tags.values().all(fits) => Ok(Value::Object(tags).to_string()),
        _ => Err(node.invalid(format_args!("must be a table such as {shape}"))),
    }
}

fn to_json(node: Node<'_>) -> Option<Value> {
    match node.value {
        DeValue::String(text) => Some(Value::String(text.to_string())),
        DeValue::Boolean(flag) => Some((*flag).into()),
        DeValue::Integer(_) => node.as_integer().map(Into::into),
        DeValue::Float(_) => node.as_float().map(Into::into),
        DeValue::Datetime(_) => None,
        DeValue::Array(_) => node.items()?.map(to_json).collect(),
        DeValue::Table(table) => {
            let members = crate::node::entries(table).into_iter();
            members.map(|it| Some((it.key, to_json(it)?))).collect()
        }
    }
}

/// What TOML has no value for, such as a null, stays JSON in a string.
pub(crate) fn show(stored: &str) -> Option<String> {
    let table = || to_toml(&serde_json::from_str(stored).ok()?, 0);
    (!stored.is_empty()).then(|| table().unwrap_or_else(|| text::string(stored)))
}

fn to_toml(value: &Value, depth: usize) -> Option<String> {
    let inner = |value| to_toml(value, depth + 1);
    match value {
        // Well within what TOML's parser reads back.
        _ if depth > 16 => None,
        Value::Null => None,
        Value::Number(number) if !number.is_i64() && !number.is_f64() => None,
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        Value::String(string) => Some(text::string(string)),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(inner).collect();
            Some(format!("[{}]", items?.join(", ")))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| Some((key.as_str(), inner(value)?)));
            members.collect::<Option<Vec<_>>>().map(text::inline_table)
        }
    }
}
