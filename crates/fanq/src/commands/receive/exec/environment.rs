//! The variables by which a command learns of its message.
//!
//! Invariant: a sender can set only names that begin with `FANQ_ATTR_`, and can never make the
//! environment too large to start the command. What has no variable is in the message's file.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use fanq_client::types::Message;

const ATTRIBUTE: &str = "FANQ_ATTR_";
const PROPERTY: &str = "FANQ_PROP_";
const CHANNEL: &str = "FANQ_CHANNEL";
/// Linux allows 128 KiB for one variable, and at least as much for all.
const MAX_VALUE_BYTES: usize = 32 << 10;
const MAX_ATTRIBUTES_BYTES: usize = 96 << 10;
/// Beside its name and value: a pointer, `=` and a NUL.
const VARIABLE_BYTES: usize = 10;

pub(super) fn set(command: &mut Command, message: &Message, file: &Path) {
    // This worker may itself be another's command.
    for (name, _) in std::env::vars_os() {
        let bytes = name.as_encoded_bytes();
        if name == CHANNEL
            || [ATTRIBUTE, PROPERTY].iter().any(|it| bytes.starts_with(it.as_bytes()))
        {
            command.env_remove(name);
        }
    }
    command.env("FANQ_ID", message.id.to_string());
    command.env("FANQ_DELIVERY_COUNT", message.delivery_count.unwrap_or(1).to_string());
    command.env("FANQ_MESSAGE_FILE", file);
    let channel = message.channel_id.clone().map(|id| (CHANNEL.to_owned(), id));
    let properties = message.property_texts().map(|(name, text)| (variable(PROPERTY, name), text));
    command.envs(properties.chain(channel).filter(|(_, text)| fits(text)));
    command.envs(attributes(&message.attributes));
}

/// A shell can read only names of letters, digits and `_`.
fn variable(prefix: &str, name: &str) -> String {
    prefix.to_owned() + &name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

fn fits(value: &str) -> bool {
    value.len() <= MAX_VALUE_BYTES && !value.contains('\0')
}

fn attributes(all: &BTreeMap<String, String>) -> Vec<(String, &str)> {
    let mut claims = BTreeMap::<_, Vec<_>>::new();
    for (name, value) in all {
        claims.entry(variable(ATTRIBUTE, name)).or_default().push(value);
    }
    // Of several that would share a variable, only the one that is spelled like it has it.
    let owned = claims.into_iter().filter_map(|(variable, values)| {
        let value =
            if let [only] = values[..] { only } else { all.get(&variable[ATTRIBUTE.len()..])? };
        fits(value).then_some((variable, value.as_str()))
    });
    let mut variables = Vec::from_iter(owned);
    variables.sort_by_key(|(_, value)| value.len());
    let mut bytes = 0;
    variables.retain(|(name, value)| {
        bytes += name.len() + value.len() + VARIABLE_BYTES;
        bytes <= MAX_ATTRIBUTES_BYTES
    });
    variables
}
