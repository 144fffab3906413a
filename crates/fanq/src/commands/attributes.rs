//! A message's attributes on the command line: as `KEY=VALUE`, going in and coming out.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use fanq_client::types::{Attributes, Message};

use crate::table::or_dash;

pub(super) fn parse(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if !key.is_empty() => Ok((key.to_owned(), value.to_owned())),
        _ => Err("write KEY=VALUE, such as region=eu"),
    }
}

pub(super) fn by_key(
    pairs: impl IntoIterator<Item = (String, String)>,
) -> Result<BTreeMap<String, String>> {
    let mut attributes = BTreeMap::new();
    for (key, value) in pairs {
        let is_new = attributes.insert(key.clone(), value).is_none();
        ensure!(is_new, "the attribute {key:?} is given twice; a key has one value");
    }
    Ok(attributes)
}

/// A property has an `@`, as in a filter, so an attribute whose name has one is put in quotes.
pub(super) fn show(attributes: &BTreeMap<String, String>) -> String {
    let pairs = attributes.iter().map(|(key, text)| match key.starts_with('@') {
        true => format!("{key:?}={text}"),
        false => format!("{key}={text}"),
    });
    or_dash(&Vec::from_iter(pairs).join(","))
}

pub(super) fn show_with_properties(message: &Message) -> String {
    let attributes = (!message.attributes.is_empty()).then(|| show(&message.attributes));
    let properties = message.property_texts().map(|(name, text)| format!("@{name}={text}"));
    or_dash(&Vec::from_iter(attributes.into_iter().chain(properties)).join(","))
}

pub(super) fn as_json(pairs: impl IntoIterator<Item = (String, String)>) -> Result<Attributes> {
    by_key(pairs)?
        .into_iter()
        .map(|(key, text)| Ok((key, serde_json::value::to_raw_value(&text)?)))
        .collect()
}
