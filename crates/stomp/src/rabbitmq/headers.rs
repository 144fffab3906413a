//! A frame's headers as AMQP's properties and arguments, and a message's properties as headers.
//!
//! Invariant: a message's own header never appears under the name of one of ours.

use fanq_engine::{QueueFlags, check_name};
use fanq_message::{Array, Field, Head, Properties, Property, TableWriter};
use fanq_model::QueueSettings;
use fanq_model::settings::{Kind, Settings};

use crate::fault::{Cause, detail};
use crate::wire::{Frame, FrameWriter};

const PROPERTIES: [(&str, Property); 11] = [
    ("content-type", Property::ContentType),
    ("content-encoding", Property::ContentEncoding),
    ("priority", Property::Priority),
    ("correlation-id", Property::CorrelationId),
    ("reply-to", Property::ReplyTo),
    ("expiration", Property::Expiration),
    ("amqp-message-id", Property::MessageId),
    ("timestamp", Property::Timestamp),
    ("type", Property::Type),
    ("user-id", Property::UserId),
    ("app-id", Property::AppId),
];
#[rustfmt::skip]
const OURS: [&str; 9] =
    ["ack", "content-length", "destination", "message-id", "persistent", "receipt", "redelivered", "subscription", "transaction"];

pub(super) fn flag(frame: &Frame, name: &str) -> Result<Option<bool>, Cause> {
    let read = |text: &str| {
        text.trim()
            .to_ascii_lowercase()
            .parse()
            .map_err(|_| format!("{name} must be true or false").into())
    };
    frame.header(name).map(read).transpose()
}

pub(super) fn read_properties(frame: &Frame) -> Result<Vec<(Property, Vec<u8>)>, Cause> {
    let (mut properties, mut headers) = (Vec::new(), TableWriter::default());
    for (name, value) in &frame.headers {
        match (name.as_str(), PROPERTIES.iter().find(|it| it.0 == name)) {
            ("message-id", _) => {
                return Err("'message-id' is not allowed on 'SEND'; use amqp-message-id".into());
            }
            ("reply-to", _) if value.starts_with("/temp-queue/") => {
                return Err("temporary queues are not supported; subscribe to a /queue/ with exclusive:true, and name that in reply-to".into());
            }
            (_, Some(&(_, property))) => {
                properties.push((
                    property,
                    property.encode(value).map_err(|why| format!("{name} {why}"))?,
                ));
            }
            ("destination" | "content-length" | "receipt" | "persistent", _) => {}
            _ => {
                check_name("a header's name", name).map_err(detail)?;
                headers.put_text(name, value);
            }
        }
    }
    properties.extend(
        flag(frame, "persistent")?.map(|it| (Property::DeliveryMode, vec![1 + u8::from(it)])),
    );
    properties.extend(
        Some(headers.table().0)
            .filter(|it| !it.is_empty())
            .map(|it| (Property::Headers, it.into())),
    );
    Ok(properties)
}

pub(super) fn write_properties(frame: &mut FrameWriter<'_>, head: &Head<'_>) {
    let properties = Properties::parse(head.properties).unwrap_or_default();
    let mut write = |name: &str, field: Field<'_>| {
        if let Some(text) = field.value().and_then(|value| value.text()) {
            frame.header(name, &String::from_utf8_lossy(&text));
        }
    };
    if let Some(mode) = properties.get(Property::DeliveryMode) {
        write("persistent", Field::Text(if mode == [2] { b"true" } else { b"false" }));
    }
    let present =
        PROPERTIES.iter().filter_map(|&(name, it)| Some((name, it.decode(properties.get(it)?))));
    present.clone().for_each(|(name, field)| write(name, field));
    for (key, field) in properties.headers().entries() {
        let name = String::from_utf8_lossy(key);
        let taken =
            OURS.into_iter().chain(["user-id"]).chain(present.clone().map(|(name, _)| name));
        if crate::message::is_free(&name, taken) {
            write(&name, field);
        }
    }
}

/// A number, unless it is none, in which case the engine says what is wrong with it.
fn number(text: &str) -> Field<'_> {
    text.trim().parse().map_or(Field::Text(text.as_bytes()), Field::Integer)
}

pub(super) fn read_queue_terms(
    frame: &Frame,
    usual: QueueFlags,
) -> Result<(QueueFlags, TableWriter), Cause> {
    let mut arguments = TableWriter::default();
    for (kind, name) in
        QueueSettings::TABLE.iter().filter_map(|row| Some((row.kind, row.argument?)))
    {
        let Some(text) = frame.header(name) else { continue };
        arguments.put(
            name,
            match kind {
                Kind::Flag => Field::Bool(flag(frame, name)?.unwrap_or_default()),
                Kind::Choice(_) | Kind::ShortText => Field::Text(text.as_bytes()),
                _ => number(text),
            },
        );
    }
    let flags = QueueFlags {
        durable: flag(frame, "durable")?.unwrap_or(usual.durable),
        auto_delete: flag(frame, "auto-delete")?.unwrap_or(usual.auto_delete),
        exclusive: flag(frame, "exclusive")?.unwrap_or(usual.exclusive),
        ..usual
    };
    Ok((flags, arguments))
}

/// All the headers, so that a near miss of one that picks messages is refused.
pub(super) fn read_consumer_arguments(frame: &Frame) -> Result<TableWriter, Cause> {
    let mut arguments = TableWriter::default();
    for (name, text) in &frame.headers {
        check_name("a header's name", name).map_err(detail)?;
        match name.as_str() {
            "selector" => arguments.put_text("x-filter", text),
            "x-priority" | "x-consumer-timeout" => arguments.put(name, number(text)),
            "x-tags" => {
                let mut tags = Vec::new();
                text.split(',').for_each(|tag| Field::Text(tag.trim().as_bytes()).write(&mut tags));
                arguments.put(name, Field::Array(Array(&tags)))
            }
            _ => arguments.put_text(name, text),
        };
    }
    Ok(arguments)
}
