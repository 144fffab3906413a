//! A stored message as a person wants to see it.

use std::fmt::Write;

use fanq_engine::{Cause, Listed, Status};
use fanq_message::{Field, Payload, Table};

use super::words;

const TEXT_BYTES: usize = 4096;
const HEX_BYTES: usize = 256;
/// A message's own page shows so many times as much.
const WHOLE: usize = 16;
/// Larger JSON is shown as it is, since only its start would be seen.
const JSON_BYTES: usize = 64 * 1024;
const VALUE_BYTES: usize = 200;
const MAX_ATTRIBUTES: usize = 40;

pub(crate) struct Message {
    pub(crate) id: u64,
    pub(crate) facts: Vec<String>,
    /// Its tone, and the words.
    pub(crate) state: Option<(&'static str, String)>,
    pub(crate) attributes: Vec<(String, String)>,
    /// AMQP's, with the exchange and the routing key. Only a whole message has them.
    pub(crate) properties: Vec<(String, String)>,
    pub(crate) body: String,
    /// What was done to the body to show it.
    pub(crate) body_note: Option<String>,
}

impl Message {
    /// For a list.
    pub(crate) fn new(message: &(Listed, Result<Payload, String>)) -> Self {
        Self::within(message, TEXT_BYTES, HEX_BYTES)
    }

    /// For its own page.
    pub(crate) fn whole(message: &(Listed, Result<Payload, String>)) -> Self {
        let shown = Self::within(message, WHOLE * TEXT_BYTES, WHOLE * HEX_BYTES);
        let Ok(payload) = &message.1 else { return shown };
        let all = fanq_http::message_contents(payload);
        let way = [("exchange", &all.exchange), ("routing-key", &all.routing_key)];
        let way = way.into_iter().filter_map(|(name, text)| Some((name, text.clone()?)));
        let own = all.properties.iter().flat_map(|properties| properties.texts());
        let properties = way.chain(own).map(|(name, text)| (name.into(), text)).collect();
        Self { properties, attributes: all.attributes.into_iter().collect(), ..shown }
    }

    fn within(
        (listed, payload): &(Listed, Result<Payload, String>),
        text_bytes: usize,
        hex_bytes: usize,
    ) -> Self {
        let mut facts = vec![words::time(listed.published), words::size(listed.size.into())];
        if listed.deliveries > 0 {
            facts.push(format!("delivered {}", words::counted(listed.deliveries.into(), "time")));
        }
        let (attributes, (body, body_note)) = match payload {
            Ok(payload) => {
                let head = payload.head();
                facts.extend(
                    (!head.channel.is_empty()).then(|| format!("channel {}", head.channel)),
                );
                (attributes(head.headers()), body(payload.body(), text_bytes, hex_bytes))
            }
            Err(why) => (Vec::new(), (String::new(), Some(format!("It cannot be read: {why}")))),
        };
        Self {
            id: listed.id.0,
            facts,
            state: state(listed),
            attributes,
            properties: Vec::new(),
            body,
            body_note,
        }
    }
}

/// It continues "the message".
pub(crate) fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::DeliveryLimit => "used up its deliveries",
        Cause::Rejected => "was rejected",
        Cause::Expired => "expired",
        Cause::MaxLength => "fell to the length limit",
        Cause::Unreadable => "could not be delivered",
    }
}

fn state(listed: &Listed) -> Option<(&'static str, String)> {
    if let Some(death) = listed.death {
        return Some(("warn", format!("{} at {}", cause(death.cause), words::time(death.at))));
    }
    Some(match listed.status? {
        Status::Waiting => return None,
        Status::Leased { until: None } => ("good", "in flight".into()),
        Status::Leased { until: Some(at) } => {
            ("good", format!("in flight until {}", words::time(at)))
        }
        Status::Delayed { until } => ("accent", format!("delayed until {}", words::time(until))),
    })
}

pub(crate) fn attributes(table: Table<'_>) -> Vec<(String, String)> {
    let value = |field: Field<'_>| match field.value().and_then(|value| value.text()) {
        Some(text) => short(&text),
        None if field == Field::Void => "(null)".into(),
        None => "(nested)".into(),
    };
    let mut entries = table.entries().map(|(key, field)| (short(key), value(field)));
    let mut shown: Vec<_> = entries.by_ref().take(MAX_ATTRIBUTES).collect();
    shown.extend(
        Some(entries.count())
            .filter(|&more| more > 0)
            .map(|more| ("…".into(), format!("{more} more"))),
    );
    shown
}

fn short(text: &[u8]) -> String {
    let end = if text.len() > VALUE_BYTES { "…" } else { "" };
    format!("{}{end}", String::from_utf8_lossy(&text[..text.len().min(VALUE_BYTES)]))
}

fn body(bytes: &[u8], text_bytes: usize, hex_bytes: usize) -> (String, Option<String>) {
    let whole = words::size(bytes.len() as u64);
    let is_plain = |text: &&str| {
        !text[..text.floor_char_boundary(text_bytes)]
            .contains(|c: char| c.is_control() && !c.is_whitespace())
    };
    let Some(text) = str::from_utf8(bytes).ok().filter(is_plain) else {
        let part = if bytes.len() > hex_bytes {
            format!(", the first {hex_bytes} bytes of {whole}")
        } else {
            String::new()
        };
        return (hex(&bytes[..bytes.len().min(hex_bytes)]), Some(format!("Binary{part}")));
    };
    let is_json = text.len() <= JSON_BYTES
        && text.trim_start().starts_with(['{', '['])
        && serde_json::from_str::<serde_json::Value>(text).is_ok();
    let pretty = is_json.then(|| jsonformat::format(text, jsonformat::Indentation::TwoSpace));
    let text = pretty.as_deref().map_or(text, str::trim_end);
    let note = match text.len() {
        0 => Some("The body is empty".into()),
        len if len <= text_bytes => None,
        _ => Some(format!("Cut short; the whole body has {whole}")),
    };
    (text[..text.floor_char_boundary(text_bytes)].into(), note)
}

fn hex(bytes: &[u8]) -> String {
    let mut dump = String::new();
    for (row, bytes) in bytes.chunks(16).enumerate() {
        let pairs: String = bytes.iter().map(|byte| format!("{byte:02x} ")).collect();
        let letter = |&byte: &u8| if byte.is_ascii_graphic() { char::from(byte) } else { '.' };
        let letters: String = bytes.iter().map(letter).collect();
        _ = writeln!(dump, "{:04x}  {pairs:48} {letters}", row * 16);
    }
    dump.trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_shown_by_its_kind_and_never_altered() {
        let body = |bytes: &[u8]| body(bytes, TEXT_BYTES, HEX_BYTES);
        let json = br#"{"b":12345678901234567890123,"a":"<{,}>"}"#;
        assert_eq!(body(json).0, "{\n  \"b\": 12345678901234567890123,\n  \"a\": \"<{,}>\"\n}");
        assert_eq!(body(b"{not json").0, "{not json");
        assert!(body(b"a\0\xff").0.starts_with("0000  61 00 ff"));
        let (cut, note) = body("é".repeat(3000).as_bytes());
        assert_eq!((cut.len(), note.is_some()), (TEXT_BYTES, true));
    }
}
