//! Checks a message's properties and makes its draft.
//!
//! Invariant: the properties are stored as the bytes that came in, unless they hold a `BCC` header
//! or ask for a direct reply.

use bytes::BytesMut;
use fanq_message::{
    Array, Draft, Envelope, Field, Notes, Properties, Property, Table, TableWriter,
};

use super::precondition_failed;
use crate::sessions::{Fault, Publish, REPLY_TO};

pub struct Message<'a> {
    pub exchange: &'a str,
    pub key: &'a str,
    pub mandatory: bool,
    pub properties: &'a [u8],
    pub body: &'a [u8],
}

/// `properties` are the message's, parsed. Without a `user`, any `user_id` is allowed.
#[inline]
pub fn read_publish(
    message: Message<'_>,
    properties: Properties<'_>,
    (user, reply_address): (Option<&str>, Option<&str>),
    arena: &mut BytesMut,
) -> Result<Publish, Fault> {
    let Message { exchange, key, mandatory, properties: mut encoded, body } = message;
    let mut properties = properties;
    user.map_or(Ok(()), |user| check_user(&properties, user))?;
    let blind_keys = blind_keys(properties.headers())?;
    let expects_direct_reply = properties.get(Property::ReplyTo) == Some(REPLY_TO.as_bytes());

    let (visible, rewritten);
    if blind_keys.is_some() {
        visible = TableWriter::keeping(properties.headers(), |key| key != b"BCC");
        properties.set(Property::Headers, Some(visible.table().0));
    }
    // Without an address there is no reply consumer either, which the engine reports.
    if expects_direct_reply && let Some(address) = reply_address {
        properties.set(Property::ReplyTo, Some(address.as_bytes()));
    }
    if blind_keys.is_some() || expects_direct_reply {
        rewritten = properties.to_vec();
        encoded = &rewritten;
    }

    let blind_keys = blind_keys.unwrap_or_default();
    let notes = Notes { blind_keys, ..Notes::default() };
    let envelope = Envelope { exchange, routing_key: key, notes, ..Envelope::default() };
    let draft = Draft::new(arena, envelope, &properties, encoded, body)
        .map_err(|cause| precondition_failed(cause.to_string()))?;
    Ok(Publish { draft, mandatory, expects_direct_reply })
}

#[inline]
fn check_user(properties: &Properties<'_>, user: &str) -> Result<(), Fault> {
    match properties.get(Property::UserId) {
        Some(claimed) if claimed != user.as_bytes() => Err(precondition_failed(format!(
            "user_id property set to '{}' but authenticated user was '{user}'",
            String::from_utf8_lossy(claimed)
        ))),
        _ => Ok(()),
    }
}

/// Finds `BCC`, and checks the type of `CC` on the way.
#[inline]
fn blind_keys(headers: Table<'_>) -> Result<Option<Array<'_>>, Fault> {
    let mut found = None;
    for entry in headers.entries() {
        match entry {
            (b"BCC", Field::Array(keys)) => found = found.or(Some(keys)),
            (b"CC", Field::Array(_)) => {}
            (name @ (b"CC" | b"BCC"), _) => {
                return Err(precondition_failed(format!(
                    "invalid message: unacceptable_type_in_header \"{}\": give an array of \
                     routing keys",
                    name.escape_ascii()
                )));
            }
            _ => {}
        }
    }
    Ok(found)
}
