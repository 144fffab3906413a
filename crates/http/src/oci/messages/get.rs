//! GetMessages.

use data_encoding::BASE64;
use fanq_broker::{Cell, Received};
use fanq_engine::{Delivery, Poll};
use fanq_message::Payload;
use fanq_model::Timestamp;
use fanq_service::Backlog;

use super::metadata::{self, Metadata};
use crate::oci::json_text::JsonText;
use crate::server::call::Call;
use crate::server::error::ApiError;
use crate::server::reply::Reply;
use crate::time::TimeText;

/// About what the keys, the times and the receipt add to a message.
const ENTRY_BYTES: usize = 288;

pub(super) async fn get(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let (query, limits) = (call.query(), &call.api.limits);
    let selector = query.text("filter").map(|source| call.parse_filter(&source)).transpose()?;
    let poll = Poll {
        source: backlog.source,
        limit: query.integer("limit", limits.batch)?.unwrap_or(1) as usize,
        max_bytes: limits.receive_bytes,
        visibility: query.seconds("visibilityInSeconds", limits.lease_seconds)?,
        wait: query.seconds("timeoutInSeconds", limits.poll_seconds)?,
        channel: query.text_of("channelFilter", limits.channel_chars)?,
        selector,
    };
    let Received { messages, charge } = backlog.receive(poll).await?;
    call.hold(Some(charge));
    Ok(write_messages(backlog.cell(), &messages).into())
}

fn write_messages(cell: &Cell, messages: &[(Delivery, Payload)]) -> JsonText {
    let stored: usize = messages.iter().map(|(_, payload)| payload.as_bytes().len()).sum();
    let mut out = JsonText::with_capacity(stored + (messages.len() + 1) * ENTRY_BYTES);
    let [mut visible, mut expires, mut created] = <[TimeText; 3]>::default();
    out.raw(r#"{"messages":["#);
    for (delivery, payload) in messages {
        out.item().raw(r#"{"id":"#).number(delivery.lease.message.0);
        let is_base64 = write_content(&mut out, payload.body());
        out.raw(r#","receipt":""#).raw(cell.receipt(delivery.lease).as_str());
        out.raw(r#"","deliveryCount":"#).number(delivery.count);
        out.raw(r#","visibleAfter":""#).raw(visible.of(delivery.visible_after));
        out.raw(r#"","expireAfter":""#)
            .raw(expires.of(delivery.expires_at.unwrap_or(Timestamp::YEAR_9999)));
        out.raw(r#"","createdAt":""#).raw(created.of(delivery.published)).raw("\"");
        let head = payload.head();
        metadata::write(&mut out, Metadata { channel: head.channel, is_base64 }, head.headers());
        out.raw("}");
    }
    out.raw("]}");
    out
}

/// Says whether it wrote base64.
fn write_content(out: &mut JsonText, body: &[u8]) -> bool {
    out.raw(r#","content":"#);
    let text = str::from_utf8(body);
    match text {
        Ok(text) => out.string(text),
        Err(_) => out.string(&BASE64.encode(body)).raw(r#","contentEncoding":"base64""#),
    };
    text.is_err()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_body_that_is_not_text_is_marked_as_base64() {
        let mut out = JsonText::with_capacity(0);
        write_content(out.raw(r#"{"id":1"#), b"\xff\x00");
        let expected = json!({ "id": 1, "content": "/wA=", "contentEncoding": "base64" });
        assert_eq!(out.raw("}").parsed(), expected);
    }
}
