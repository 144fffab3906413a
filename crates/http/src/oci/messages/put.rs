//! PutMessages.

use std::borrow::Cow;

use bytes::BytesMut;
use data_encoding::BASE64;
use fanq_message::Draft;
use fanq_model::{DEAD_LETTERS_SUFFIX, Side, Timestamp};
use fanq_service::Backlog;

use super::metadata::{self, ENCODING_PROPERTY, Metadata};
use crate::input::Object;
use crate::oci::json_text::JsonText;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code};
use crate::server::reply::Reply;
use crate::time::TimeText;

/// About what the stored form of a message adds to its JSON.
const STORED_EXTRA_BYTES: usize = 16;
const ENTRY_BYTES: usize = 72;

pub(super) async fn put(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    if backlog.source.side == Side::Dead {
        return Err(Code::InvalidParameter.because(format!(
            "queueId names a dead-letter queue, which takes no messages from clients; \
             publish to the id without {DEAD_LETTERS_SUFFIX}"
        )));
    }
    let drafts = read_drafts(call)?;
    let count = drafts.len();
    let published = backlog.publish(drafts).await?;

    let mut expiry = TimeText::default();
    let mut out = JsonText::with_capacity((count + 1) * ENTRY_BYTES);
    out.raw(r#"{"messages":["#);
    for message in published {
        out.item().raw(r#"{"id":"#).number(message.id.0).raw(r#","expireAfter":""#);
        out.raw(expiry.of(message.expires_at.unwrap_or(Timestamp::YEAR_9999)));
        out.raw(if message.is_repeat { r#"","isRepeat":true}"# } else { r#""}"# });
    }
    out.raw("]}");
    Ok(out.into())
}

fn read_drafts(call: &Call) -> Result<Vec<Draft>, ApiError> {
    let limits = &call.api.limits;
    let document = call.json_with_attributes(metadata::ATTRIBUTES)?;
    let body = document.object()?;
    let messages = body.required("messages")?;
    let entries = messages.batch(limits.batch)?;

    let mut arena = BytesMut::with_capacity(call.body.len() + entries.len() * STORED_EXTRA_BYTES);
    let mut drafts = Vec::with_capacity(entries.len());
    let mut attributes = Vec::new();
    for entry in entries {
        let message = entry.object()?;
        let Metadata { channel, is_base64 } = match message.get("metadata") {
            Some(given) => metadata::read(given.object()?, limits, &mut attributes)?,
            None => Metadata::default(),
        };
        let content = read_content(message, is_base64)?;
        let draft = Draft::native(&mut arena, channel, attributes.drain(..), &content);
        drafts.push(draft.map_err(|cause| entry.invalid(format_args!("is refused: {cause}")))?);
    }
    Ok(drafts)
}

/// Takes what GetMessages gives, so that a body that is not UTF-8 can be sent on.
fn read_content<'j>(message: Object<'j, '_>, is_marked: bool) -> Result<Cow<'j, [u8]>, ApiError> {
    let content = message.required("content")?;
    let text = content.text()?.as_bytes();
    let mark = match message.optional("contentEncoding", |it| it.word(&[("base64", ())]))? {
        Some(()) => "contentEncoding",
        None if is_marked => ENCODING_PROPERTY,
        None => return Ok(text.into()),
    };
    BASE64.decode(text).map(Cow::Owned).map_err(|cause| {
        content.invalid(format_args!("is not padded base64: {cause}; for text, leave {mark} out"))
    })
}
