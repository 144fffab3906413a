//! A table of headers as `attributes` and `attributeTypes`, and back.
//!
//! Invariant: the table that is made shows as the `attributes` that were given, or it is refused.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use fanq_client::types::{ByteString, ExactValue, TypedValue};
use fanq_filter::Value;
use fanq_message::{Field, FieldType, Table, TableWriter, put_short};
use fanq_model::text::quoted;

use crate::oci::messages::metadata::{ENCODING_PROPERTY, attribute_texts};

/// What lies deeper goes as its bytes, since JSON parsers allow fewer levels than AMQP does.
const SPELLED_DEPTH: u32 = 8;

/// An entry for each header that its text does not give back. `None` if that says all.
pub(super) fn types(table: Table<'_>) -> Option<Vec<TypedValue>> {
    let mut all = Vec::from_iter(table.typed_entries());
    all.retain(|(name, _)| *name != ENCODING_PROPERTY.as_bytes());
    // By the names that `attributes` shows, under which two headers may fall together.
    let shown = String::from_utf8_lossy;
    all.sort_by(|one, other| shown(one.0).cmp(&shown(other.0)));
    let mut types = Vec::new();
    for namesakes in all.chunk_by(|one, other| shown(one.0) == shown(other.0)) {
        for &(name, (kind, field)) in namesakes {
            let text_says_all = namesakes.len() == 1
                && match field {
                    Field::Text(bytes) | Field::Binary(bytes) => str::from_utf8(bytes).is_ok(),
                    Field::Array(_) | Field::Table(_) => false,
                    _ => true,
                };
            if !(text_says_all && kind == FieldType::TEXT && str::from_utf8(name).is_ok()) {
                let typed = show(Some(name), (kind, field), 0);
                types.push(TypedValue { value: typed.value.filter(|_| !text_says_all), ..typed });
            }
        }
    }
    // To a consumer, an empty table is not the same as none.
    (all.is_empty() || !types.is_empty()).then_some(types)
}

fn show(name: Option<&[u8]>, (kind, field): (FieldType, Field<'_>), depth: u32) -> TypedValue {
    let value = match field {
        Field::Array(fanq_message::Array(bytes)) | Field::Table(Table(bytes))
            if depth == SPELLED_DEPTH =>
        {
            Some(ExactValue::Whole(ByteString::binary(bytes)))
        }
        Field::Array(array) => Some(ExactValue::Parts(
            array.typed_items().map(|item| show(None, item, depth + 1)).collect(),
        )),
        Field::Table(table) => Some(ExactValue::Parts(
            table.typed_entries().map(|(name, it)| show(Some(name), it, depth + 1)).collect(),
        )),
        _ => {
            field.value().and_then(|it| it.text()).map(|it| ExactValue::Whole(ByteString::of(&it)))
        }
    };
    TypedValue { name: name.map(ByteString::of), kind: kind.name().into(), value }
}

/// An attribute as it was given: its text, and its value if no type is named for it.
pub(super) type Given<'a> = (&'a str, Value<'a>);

/// The entries of the table, by name. A refusal begins with the field's name.
pub(super) fn encode(
    attributes: &BTreeMap<&str, Given<'_>>,
    types: &[TypedValue],
) -> Result<Vec<u8>, String> {
    let mut typed = BTreeMap::<String, Vec<_>>::new();
    for (at, entry) in types.iter().enumerate() {
        let name = name_of(entry).map_err(|why| format!("attributeTypes[{at}]{why}"))?;
        typed.entry(String::from_utf8_lossy(&name).into()).or_default().push((at, name, entry));
    }
    let names = attributes.keys().copied().chain(typed.keys().map(String::as_str));
    let mut out = Vec::new();
    for name in BTreeSet::from_iter(names) {
        let (given, mut entries) = (attributes.get(name), Vec::new());
        let (mut is_typed, mut exact) = (false, None);
        for (at, stored_name, entry) in typed.get(name).into_iter().flatten() {
            let is_void = entry.kind == FieldType::VOID.name();
            if !is_void && given.is_none() {
                return Err(format!(
                    "attributeTypes[{at}] is for {}, which is not in attributes; add it there, \
                     or remove the entry",
                    quoted(name)
                ));
            }
            put_short(&mut entries, stored_name);
            let text = given.filter(|_| !is_void).map(|(text, _)| *text);
            write(entry, text, &mut entries).map_err(|why| format!("attributeTypes[{at}]{why}"))?;
            if !is_void && !std::mem::replace(&mut is_typed, true) && entry.value.is_some() {
                exact = Some(at);
            }
        }
        let table = Table::checked(&entries)
            .map_err(|cause| format!("attributeTypes of {} are refused: {cause}", quoted(name)))?;
        match (given, exact) {
            (Some((_, value)), _) if !is_typed => {
                out.extend(TableWriter::default().put_value(name, *value).table().0);
            }
            (Some((text, _)), Some(at))
                if attribute_texts(table).get(name).is_none_or(|shown| shown != text) =>
            {
                return Err(format!(
                    "attributeTypes[{at}].value is not what attributes[{}] says; change both, or \
                     remove that entry to send the attribute as text",
                    quoted(name)
                ));
            }
            _ => out.extend(table.0),
        }
    }
    Ok(out)
}

fn name_of(entry: &TypedValue) -> Result<Cow<'_, [u8]>, String> {
    let name = entry.name.as_ref().ok_or(".name is required")?;
    name.short_bytes().map_err(|why| format!(".name {why}"))
}

/// `attribute` is the value if the entry has none. A refusal continues the entry's path.
fn write(entry: &TypedValue, attribute: Option<&str>, out: &mut Vec<u8>) -> Result<(), String> {
    let kind = FieldType::named(&entry.kind).ok_or_else(|| {
        format!(
            ".type must be one of {}, not {}",
            FieldType::names().join(", "),
            quoted(&entry.kind)
        )
    })?;
    let has_parts = [FieldType::ARRAY, FieldType::TABLE].contains(&kind);
    let bytes = match (&entry.value, attribute) {
        (Some(ExactValue::Parts(parts)), _) if has_parts => {
            let mut bytes = Vec::new();
            for (at, part) in parts.iter().enumerate() {
                let within = |why| format!(".value[{at}]{why}");
                if kind == FieldType::TABLE {
                    put_short(&mut bytes, &name_of(part).map_err(within)?);
                }
                write(part, None, &mut bytes).map_err(within)?;
            }
            bytes.into()
        }
        (Some(ExactValue::Parts(_)), _) => return Err(".value must be a string".into()),
        (None | Some(ExactValue::Whole(ByteString::Text(_))), _) if has_parts => {
            return Err(format!(".value must list the parts of the {}", entry.kind));
        }
        (Some(ExactValue::Whole(whole)), _) => {
            whole.bytes().map_err(|why| format!(".value {why}"))?
        }
        (None, Some(text)) => text.as_bytes().into(),
        (None, None) if kind == FieldType::VOID => Cow::default(),
        (None, None) => return Err(".value is required".into()),
    };
    out.extend(kind.encode(&bytes).ok_or_else(|| {
        let text = quoted(&String::from_utf8_lossy(&bytes)).to_string();
        format!(" says {}, which {text} is not; change the type or the value", entry.kind)
    })?);
    Ok(())
}
