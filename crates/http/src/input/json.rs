//! Parses a body into a tree that borrows its strings from the request.
//!
//! Parsing is apart from checking, so that "not JSON" is never mistaken for a bad field, and one
//! bad entry of a batch need not fail the others.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::fields::{Field, Object};
use crate::server::error::{ApiError, Code};

pub(super) type Member<'a> = (Cow<'a, str>, Json<'a>);

#[derive(Debug)]
pub(super) enum Json<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    /// Only above `i64::MAX`.
    Unsigned(u64),
    Float(f64),
    /// An attribute's number as it was written, since parsing would round a long one.
    Digits(&'a str),
    Text(Cow<'a, str>),
    Array(Vec<Json<'a>>),
    Object(Vec<Member<'a>>),
}

impl Json<'_> {
    /// With keys in order and null members left out, so that equal meanings give equal text.
    pub(super) fn canonical(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => (*value).into(),
            Self::Integer(value) => (*value).into(),
            Self::Unsigned(value) => (*value).into(),
            Self::Float(value) => (*value).into(),
            Self::Digits(digits) => (*digits).into(),
            Self::Text(text) => text.as_ref().into(),
            Self::Array(items) => items.iter().map(Self::canonical).collect(),
            Self::Object(members) => {
                let members = members.iter().map(|(key, json)| (key.to_string(), json.canonical()));
                let mut map: serde_json::Map<_, _> = members.collect();
                map.retain(|_, value| !value.is_null());
                map.sort_keys();
                map.into()
            }
        }
    }
}

#[derive(Debug)]
pub(crate) struct Document<'a>(Json<'a>);

impl<'a> Document<'a> {
    pub(crate) fn parse(body: &'a [u8], max_values: usize) -> Result<Self, ApiError> {
        Self::parse_with_attributes(body, max_values, None)
    }

    /// An object under the key `attributes_key` holds a message's attributes.
    pub(crate) fn parse_with_attributes(
        body: &'a [u8],
        max_values: usize,
        attributes_key: Option<&str>,
    ) -> Result<Self, ApiError> {
        let not_json = |cause: &dyn fmt::Display| {
            Code::CannotParseRequest.because(format!("the body is not JSON: {cause}"))
        };
        // One pass over the whole body is quicker than one for each string.
        let text = str::from_utf8(body).map_err(|cause| not_json(&cause))?;
        let mut parser = serde_json::Deserializer::from_str(text);
        let values_left = Cell::new(max_values);
        let builder = Builder { values_left: &values_left, attributes_key, is_attributes: false };
        let parsed = builder.deserialize(&mut parser);
        match parsed.and_then(|json| parser.end().map(|()| json)) {
            Ok(json) => Ok(Self(json)),
            Err(_) if values_left.get() == 0 => Err(Code::PayloadTooLarge.because(format!(
                "the body has over {max_values} JSON values; send less in one call"
            ))),
            Err(cause) => Err(not_json(&cause)),
        }
    }

    pub(crate) fn object(&self) -> Result<Object<'_, '_>, ApiError> {
        Field::root(&self.0).object()
    }

    pub(crate) fn canonical(&self) -> Value {
        self.0.canonical()
    }
}

#[derive(Clone, Copy)]
struct Builder<'b> {
    values_left: &'b Cell<usize>,
    attributes_key: Option<&'b str>,
    /// Whether the value to be built is under that key.
    is_attributes: bool,
}

impl Builder<'_> {
    #[inline]
    fn count_value<E: de::Error>(self) -> Result<(), E> {
        let left = self.values_left.get().checked_sub(1);
        self.values_left.set(left.ok_or_else(|| E::custom("too many values"))?);
        Ok(())
    }

    /// An array or an object is no attribute, so only its kind is kept, for the refusal.
    fn attribute<'a, E: de::Error>(self, value: &'a RawValue) -> Result<Json<'a>, E> {
        self.count_value()?;
        let text = value.get();
        Ok(match text.as_bytes() {
            [b'"', inside @ .., b'"'] if !inside.contains(&b'\\') => {
                Json::Text(Cow::Borrowed(&text[1..text.len() - 1]))
            }
            [b'"', ..] => Json::Text(serde_json::from_str(text).map_err(E::custom)?),
            [b'[', ..] => Json::Array(Vec::new()),
            [b'{', ..] => Json::Object(Vec::new()),
            b"null" => Json::Null,
            b"true" | b"false" => Json::Bool(text == "true"),
            _ => Json::Digits(text),
        })
    }
}

impl<'a> DeserializeSeed<'a> for Builder<'_> {
    type Value = Json<'a>;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Json<'a>, D::Error> {
        self.count_value()?;
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Builder<'_> {
    type Value = Json<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Json<'a>, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json<'a>, E> {
        Ok(Json::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json<'a>, E> {
        Ok(Json::Integer(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json<'a>, E> {
        Ok(value.try_into().map_or(Json::Unsigned(value), Json::Integer))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json<'a>, E> {
        Ok(Json::Float(value))
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Json<'a>, E> {
        Ok(Json::Text(Cow::Borrowed(text)))
    }

    fn visit_str<E>(self, unescaped: &str) -> Result<Json<'a>, E> {
        Ok(Json::Text(Cow::Owned(unescaped.to_owned())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> Result<Json<'a>, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Json::Array(items))
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> Result<Json<'a>, A::Error> {
        let mut members = Vec::new();
        while let Some(key) = object.next_key_seed(self)? {
            let Json::Text(key) = key else { return Err(de::Error::custom("a key is not text")) };
            let value = if self.is_attributes {
                self.attribute(object.next_value()?)?
            } else {
                let is_attributes = self.attributes_key == Some(&key);
                object.next_value_seed(Self { is_attributes, ..self })?
            };
            members.push((key, value));
        }
        Ok(Json::Object(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_not_json_is_told_from_what_is_too_much() {
        let deep = "[".repeat(500);
        for body in [&b""[..], b"{", b"{} x", b"\"\xff\"", br#""\ud800""#, deep.as_bytes()] {
            assert_eq!(Document::parse(body, 1000).unwrap_err().code, Code::CannotParseRequest);
        }
        assert!(Document::parse(b"[1,2]", 3).is_ok());
        assert_eq!(Document::parse(b"[1,2,3]", 3).unwrap_err().code, Code::PayloadTooLarge);
    }

    #[test]
    fn the_canonical_form_ignores_order_spacing_escapes_and_nulls() {
        let body = br#"{ "b": [null, {"y": 1, "x": null}], "\u0061": "old", "a": "new" }"#;
        let canonical = Document::parse(body, 100).unwrap().canonical();
        assert_eq!(canonical.to_string(), r#"{"a":"new","b":[null,{"y":1}]}"#);
    }
}
