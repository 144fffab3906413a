//! Turns a message of a file, in fanq's form or in OCI's, into one of `/v1`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fanq_client::types::{Attributes, NewMessage, TypedValue};
use fanq_message::FieldType;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

/// The values stay as they were written, since parsing would round a long number.
type Object = BTreeMap<String, Box<RawValue>>;

const FIELDS: &str = "content, contentEncoding, attributes, attributeTypes, channelId, exchange, \
    routingKey, properties and metadata";

/// `defaults` fill in the attributes and the channel.
pub(super) fn read(message: &RawValue, defaults: &NewMessage) -> Result<NewMessage> {
    let Some(mut fields) = parse_if(message, '{')? else {
        bail!(r#"it is not an object; write a message as {{"content": "text"}}"#);
    };
    let content = take_text(&mut fields, &["content"])?
        .context(r#"it has no "content"; write a message as {"content": "text"}"#)?;
    let content_encoding = take_text(&mut fields, &["contentEncoding"])?;
    let mut channel_id = take_text(&mut fields, &["channelId"])?;
    let mut attributes = take_object(&mut fields, &["attributes"])?;
    if let Some(mut metadata) = take_object(&mut fields, &["metadata"])? {
        ensure!(
            channel_id.is_none() && attributes.is_none(),
            r#"it has "metadata" beside "attributes" or "channelId"; use one form"#
        );
        // OCI's CLI takes both spellings, and prints the second.
        channel_id = take_text(&mut metadata, &["channelId", "channel-id"])?;
        attributes = take_object(&mut metadata, &["customProperties", "custom-properties"])?;
        refuse_others(&metadata, "channelId and customProperties")?;
    }
    let exchange = take_text(&mut fields, &["exchange"])?;
    let routing_key = take_text(&mut fields, &["routingKey"])?;
    let properties = take_typed(&mut fields, "properties", r#"{"contentType": "text/plain"}"#)?;
    let mut attribute_types: Option<Vec<TypedValue>> =
        take_typed(&mut fields, "attributeTypes", r#"[{"name": "retries", "type": "int32"}]"#)?;
    // A message that was printed has an id, among other fields that tell of its past.
    let was_printed =
        ["createdAt", "deliveryCount", "delivery-count"].iter().any(|it| fields.contains_key(*it));
    if !(was_printed && fields.contains_key("id")) {
        refuse_others(&fields, FIELDS)?;
    } else if let Some(types) = &mut attribute_types {
        types.retain(|entry| !is_outdated(entry, attributes.as_ref().unwrap_or(&Object::new())));
    }
    let mut all = defaults.attributes.clone();
    all.extend(attributes.unwrap_or_default());
    let channel_id = channel_id.or_else(|| defaults.channel_id.clone());
    Ok(NewMessage {
        content,
        content_encoding,
        attributes: all,
        channel_id,
        attribute_types,
        exchange,
        routing_key,
        properties,
    })
}

/// Whether a script has removed the attribute, or changed it to what its printed type cannot hold.
fn is_outdated(entry: &TypedValue, attributes: &Attributes) -> bool {
    let name = entry.name.as_ref().and_then(|name| name.bytes().ok());
    let kind = FieldType::named(&entry.kind).filter(|&kind| kind != FieldType::VOID);
    let Some((name, kind)) = name.zip(kind) else { return false };
    match attributes.get(&*String::from_utf8_lossy(&name)).map(|raw| raw.get()) {
        None | Some("null") => true,
        Some(raw) => {
            let text = serde_json::from_str::<String>(raw).unwrap_or_else(|_| raw.into());
            entry.value.is_none() && kind.encode(text.as_bytes()).is_none()
        }
    }
}

/// A null is absent, as it is to the API.
fn take(fields: &mut Object, spellings: &[&str]) -> Option<(String, Box<RawValue>)> {
    let found = spellings.iter().find_map(|name| fields.remove_entry(*name));
    found.filter(|(_, value)| value.get() != "null")
}

fn take_text(fields: &mut Object, spellings: &[&str]) -> Result<Option<String>> {
    let text = |(name, value): (String, Box<RawValue>)| {
        parse_if(&value, '"')?
            .ok_or_else(|| anyhow!("its {name:?} is not a string; put it in quotes"))
    };
    take(fields, spellings).map(text).transpose()
}

fn take_object(fields: &mut Object, spellings: &[&str]) -> Result<Option<Object>> {
    let object = |(name, value): (String, Box<RawValue>)| {
        parse_if(&value, '{')?.ok_or_else(|| {
            anyhow!(r#"its {name:?} is not an object; write it as {{"key": "value"}}"#)
        })
    };
    take(fields, spellings).map(object).transpose()
}

fn take_typed<T: DeserializeOwned>(
    fields: &mut Object,
    name: &str,
    example: &str,
) -> Result<Option<T>> {
    let typed = take(fields, &[name]).map(|(_, value)| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(value.get()))
    });
    typed.transpose().map_err(|cause| {
        let cause = cause.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(cause.as_str(), |(what, _)| what);
        anyhow!("its {name:?} are not valid: {cause}; write them as {example}")
    })
}

/// `None` for a value of another kind than `opening` starts. Only its escapes are yet to be checked.
fn parse_if<T: DeserializeOwned>(value: &RawValue, opening: char) -> Result<Option<T>> {
    let parsed = value.get().starts_with(opening).then(|| serde_json::from_str(value.get()));
    parsed.transpose().map_err(|_| {
        anyhow!(r"it has a \u escape that is half of a surrogate pair; write the whole character")
    })
}

/// A misspelt or misplaced attribute would otherwise send the message to the wrong groups.
fn refuse_others(left: &Object, known: &str) -> Result<()> {
    match left.keys().next() {
        Some(name) => bail!("it has the unknown field {name:?}; the fields are {known}"),
        None => Ok(()),
    }
}
