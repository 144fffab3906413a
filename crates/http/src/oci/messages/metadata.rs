//! A message's `metadata`: its channel, and its attributes as `customProperties`.
//!
//! An attribute comes in as a string or a number, and always goes out as a string, because the
//! typed SDKs read nothing else.

use std::collections::BTreeMap;

use fanq_filter::Value;
use fanq_message::{Field, MAX_KEY_BYTES, Table};
use serde_json::Value as Json;

use crate::input::Object;
use crate::oci::json_text::JsonText;
use crate::server::error::ApiError;
use crate::server::limits::RequestLimits;

pub(super) const ATTRIBUTES: &str = "customProperties";

/// Says what `contentEncoding` does, where Oracle's SDKs can read and write it. It is about the
/// JSON and not the message, so it is never stored, and a stored attribute never shows under it.
pub(crate) const ENCODING_PROPERTY: &str = "x-fanq-content-encoding";

#[derive(Default)]
pub(super) struct Metadata<'j> {
    /// Empty when there is none.
    pub(super) channel: &'j str,
    pub(super) is_base64: bool,
}

/// Also adds to `attributes`.
pub(super) fn read<'j>(
    metadata: Object<'j, '_>,
    limits: &RequestLimits,
    attributes: &mut Vec<(&'j str, Value<'j>)>,
) -> Result<Metadata<'j>, ApiError> {
    let is_base64 =
        metadata.optional(ATTRIBUTES, |it| read_attributes(it.object()?, attributes))?;
    let channel = metadata.optional("channelId", |it| it.text_of(limits.channel_chars))?;
    Ok(Metadata { channel: channel.unwrap_or_default(), is_base64: is_base64.unwrap_or_default() })
}

/// Adds to `attributes`, and says whether the properties mark the content as base64.
pub(crate) fn read_attributes<'j>(
    properties: Object<'j, '_>,
    attributes: &mut Vec<(&'j str, Value<'j>)>,
) -> Result<bool, ApiError> {
    let mut is_base64 = false;
    for (key, value) in properties.members() {
        if key == ENCODING_PROPERTY {
            is_base64 = value.text().is_ok_and(|it| it.eq_ignore_ascii_case("base64"));
            if !is_base64 {
                return Err(value.invalid(
                    "is fanq's mark of a binary content, and can only be base64; \
                     give an attribute of your own another name",
                ));
            }
            continue;
        }
        if key.len() > MAX_KEY_BYTES {
            let bytes = key.len();
            return Err(value.invalid(format_args!(
                "must have a key of at most {MAX_KEY_BYTES} bytes, not {bytes}"
            )));
        }
        attributes.push((key, value.attribute()?));
    }
    Ok(is_base64)
}

/// The attributes as GetMessages spells them. Of a repeated key the first counts, as for a filter.
pub(crate) fn attribute_texts(attributes: Table<'_>) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::new();
    for (key, field) in visible(attributes) {
        texts
            .entry(String::from_utf8_lossy(key).into_owned())
            .or_insert_with(|| with_text(field, str::to_owned));
    }
    texts
}

/// Continues a message's object, unless there is nothing to say.
pub(super) fn write(out: &mut JsonText, metadata: Metadata<'_>, attributes: Table<'_>) {
    let Metadata { channel, is_base64 } = metadata;
    let mark = is_base64.then_some((ENCODING_PROPERTY.as_bytes(), Field::Text(b"base64")));
    let mut attributes = visible(attributes).chain(mark).peekable();
    if channel.is_empty() && attributes.peek().is_none() {
        return;
    }
    out.raw(r#","metadata":{"#);
    if !channel.is_empty() {
        out.raw(r#""channelId":"#).string(channel);
    }
    if attributes.peek().is_some() {
        out.item().raw(r#""customProperties":{"#);
        for (key, field) in attributes {
            out.item().string(&String::from_utf8_lossy(key)).raw(":");
            with_text(field, |text| _ = out.string(text));
        }
        out.raw("}");
    }
    out.raw("}");
}

/// Lends an attribute's text, which is mostly the stored bytes themselves.
#[inline]
fn with_text<T>(field: Field<'_>, take: impl FnOnce(&str) -> T) -> T {
    match field.value().and_then(|value| value.text()) {
        Some(text) => take(&String::from_utf8_lossy(&text)),
        None => take(&nested(field).to_string()),
    }
}

fn visible(attributes: Table<'_>) -> impl Iterator<Item = (&[u8], Field<'_>)> {
    present(attributes).filter(|(key, _)| *key != ENCODING_PROPERTY.as_bytes())
}

fn present(table: Table<'_>) -> impl Iterator<Item = (&[u8], Field<'_>)> {
    table.entries().filter(|(_, field)| !matches!(field, Field::Void))
}

/// The depth of the recursion was bounded when the table was published.
fn nested(field: Field<'_>) -> Json {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    match field {
        Field::Array(array) => array.items().map(nested).collect(),
        Field::Table(table) => {
            present(table).map(|(key, field)| (text(key), nested(field))).collect()
        }
        Field::Text(bytes) | Field::Binary(bytes) => text(bytes).into(),
        // A filter's spelling of a number or a boolean is also JSON's.
        _ => {
            let spelled = field.value().and_then(|value| value.text()).unwrap_or_default();
            serde_json::from_slice(&spelled).unwrap_or(Json::Null)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fanq_message::{Array, TableWriter};
    use serde_json::json;

    fn shown(channel: &str, attributes: &TableWriter) -> Json {
        let mut out = JsonText::with_capacity(0);
        let metadata = Metadata { channel, is_base64: false };
        write(out.raw(r#"{"id":1"#), metadata, attributes.table());
        out.raw("}").parsed()["metadata"].take()
    }

    #[test]
    fn every_attribute_goes_out_as_a_string() {
        let (mut inner, mut items, mut all) =
            (TableWriter::default(), Vec::new(), TableWriter::default());
        inner.put("price", Field::Float32(19.99)).put("gone", Field::Void);
        for item in [Field::Text(b"a"), Field::Void, Field::Table(inner.table())] {
            item.write(&mut items);
        }
        all.put("age", Field::Integer(40)).put("ok", Field::Bool(true)).put("gone", Field::Void);
        all.put("list", Field::Array(Array(&items)));
        let properties =
            json!({ "age": "40", "ok": "true", "list": r#"["a",null,{"price":19.99}]"# });
        assert_eq!(shown("c", &all), json!({ "channelId": "c", "customProperties": properties }));
        assert_eq!(shown("", &all), json!({ "customProperties": properties }));
    }

    #[test]
    fn empty_parts_are_left_out() {
        let mut only_void = TableWriter::default();
        only_void.put("gone", Field::Void);
        assert_eq!(shown("c", &only_void), json!({ "channelId": "c" }));
        assert_eq!(shown("", &only_void), Json::Null);
    }
}
