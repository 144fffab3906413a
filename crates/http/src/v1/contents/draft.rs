//! Checks a message that is given to `/v1`, and makes its draft.

use std::borrow::Cow;

use bytes::BytesMut;
use data_encoding::BASE64;
use fanq_client::types::{AmqpProperties, NewMessage};
use fanq_filter::Value;
use fanq_message::{Directives, Draft, Envelope, Properties, Property, Table};
use fanq_model::bounds::{Bounds, MAX_NAME_BYTES};
use fanq_model::text::quoted;

use super::headers::{self, Given};
use crate::oci::messages::metadata::ENCODING_PROPERTY;

/// A refusal continues a sentence that begins with the message's place in the body.
pub(in crate::v1) fn draft(
    arena: &mut BytesMut,
    message: &NewMessage,
    channel_chars: Bounds,
) -> Result<Draft, String> {
    let (mut given, mut encoding) = (Vec::new(), message.content_encoding.clone());
    for (key, raw) in &message.attributes {
        let is_number = raw.get().starts_with(|c: char| c == '-' || c.is_ascii_digit());
        let text = match serde_json::from_str::<Option<String>>(raw.get()) {
            Ok(None) => continue,
            Ok(text) => text,
            Err(_) if is_number => None,
            Err(_) => {
                return Err(format!("attributes[{}] must be a string or a number", quoted(key)));
            }
        };
        match key.as_str() {
            // As OCI's clients print a binary message.
            ENCODING_PROPERTY => encoding = text.or(Some(raw.get().into())),
            _ if key.len() > MAX_NAME_BYTES => {
                return Err(format!("attributes must have keys of at most {MAX_NAME_BYTES} bytes"));
            }
            _ => given.push((key.as_str(), text, raw.get())),
        }
    }
    let content = match encoding {
        None => Cow::Borrowed(message.content.as_bytes()),
        Some(name) if name.eq_ignore_ascii_case("base64") => BASE64
            .decode(message.content.as_bytes())
            .map_err(|cause| format!("content is not padded base64: {cause}"))?
            .into(),
        Some(name) => return Err(format!("contentEncoding must be base64, not {}", quoted(&name))),
    };
    let channel = message.channel_id.as_deref().unwrap_or_default();
    channel_chars.check_chars(channel).map_err(|why| format!("channelId {why}"))?;
    let attributes = given.iter().map(|(key, text, raw)| match text {
        Some(text) => (*key, (text.as_str(), Value::Text(text.as_bytes()))),
        None => (*key, (*raw, Value::of_number(raw))),
    });
    if message.is_plain() {
        let values = attributes.map(|(key, (_, value))| (key, value));
        return Draft::native(arena, channel, values, &content)
            .map_err(|cause| format!("attributes are refused: {cause}"));
    }
    with_amqp_parts(arena, message, attributes, &content)
}

fn with_amqp_parts<'a>(
    arena: &mut BytesMut,
    message: &'a NewMessage,
    attributes: impl Iterator<Item = (&'a str, Given<'a>)>,
    body: &[u8],
) -> Result<Draft, String> {
    let name = |field, given: &'a Option<String>| match given.as_deref().unwrap_or_default() {
        name if name.len() <= MAX_NAME_BYTES => Ok(name),
        _ => Err(format!("{field} must have at most {MAX_NAME_BYTES} bytes")),
    };
    let envelope = Envelope {
        exchange: name("exchange", &message.exchange)?,
        routing_key: name("routingKey", &message.routing_key)?,
        channel: message.channel_id.as_deref().unwrap_or_default(),
        ..Envelope::default()
    };
    let types = message.attribute_types.as_deref();
    let headers = headers::encode(&attributes.collect(), types.unwrap_or_default())?;
    // Over AMQP a value that fanq cannot use is the application's own header, and stays one.
    if envelope.exchange.is_empty() && envelope.routing_key.is_empty() {
        Directives::check(Table(&headers), envelope.channel)
            .map_err(|cause| format!("attributes are refused: {cause}"))?;
    }
    let given = message.properties.as_deref().unwrap_or(&AmqpProperties::persistent()).encode();
    let given = given.map_err(|why| format!("properties.{why}"))?;
    let mut properties = Properties::default();
    given.iter().for_each(|(property, bytes)| properties.set(*property, Some(bytes)));
    properties.set(Property::Headers, (types.is_some() || !headers.is_empty()).then_some(&headers));
    Draft::new(arena, envelope, &properties, &properties.to_vec(), body)
        .map_err(|cause| format!("properties are refused: {cause}"))
}
