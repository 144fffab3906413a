//! The operations on receipts: UpdateMessage and DeleteMessage, and their batches.
//!
//! Invariant: in a batch, a bad entry fails alone, with the status that the single call would give.

use std::time::Duration;

use axum::http::StatusCode;
use fanq_engine::Refusal;
use fanq_model::{Lease, Timestamp};
use fanq_service::Backlog;

use crate::input::Object;
use crate::oci::json_text::JsonText;
use crate::server::call::Call;
use crate::server::error::ApiError;
use crate::server::reply::Reply;
use crate::time::TimeText;

const UPDATED_BYTES: usize = 72;
const DELETED_BYTES: usize = 3;
const SUMMARY_BYTES: usize = 72;

pub(super) async fn delete_one(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let lease = backlog.cell().lease(call.param("receipt"))?;
    only(backlog.delete(vec![lease]).await?)?;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) async fn update_one(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let visibility = read_visibility(call, call.json()?.object()?)?;
    let lease = backlog.cell().lease(call.param("receipt"))?;
    let updated = only(backlog.extend(vec![(lease, visibility)]).await?)?;
    let mut out = JsonText::with_capacity(UPDATED_BYTES);
    write_updated(&mut out, updated, &mut TimeText::default());
    Ok(out.into())
}

pub(super) async fn delete_many(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let (batch, leases) = Batch::read(call, |entry| read_lease(backlog, entry))?;
    let outcomes = backlog.delete(leases).await?;
    let write_deleted = |out: &mut JsonText, ()| {
        out.raw("{}");
    };
    Ok(batch.write(outcomes, DELETED_BYTES, write_deleted).into())
}

pub(super) async fn update_many(call: &Call, backlog: &Backlog) -> Result<Reply, ApiError> {
    let (batch, updates) = Batch::read(call, |entry| {
        let visibility = read_visibility(call, entry)?;
        Ok((read_lease(backlog, entry)?, visibility))
    })?;
    let outcomes = backlog.extend(updates).await?;
    let mut time = TimeText::default();
    let write = |out: &mut JsonText, updated| write_updated(out, updated, &mut time);
    Ok(batch.write(outcomes, UPDATED_BYTES, write).into())
}

fn read_lease(backlog: &Backlog, entry: Object<'_, '_>) -> Result<Lease, ApiError> {
    Ok(backlog.cell().lease(entry.required("receipt")?.text()?)?)
}

fn read_visibility(call: &Call, entry: Object<'_, '_>) -> Result<Duration, ApiError> {
    entry.required("visibilityInSeconds")?.seconds(call.api.limits.lease_seconds)
}

fn write_updated(out: &mut JsonText, (lease, deadline): (Lease, Timestamp), time: &mut TimeText) {
    out.raw(r#"{"id":"#).number(lease.message.0);
    out.raw(r#","visibleAfter":""#).raw(time.of(deadline)).raw(r#""}"#);
}

fn only<T>(mut outcomes: Vec<Result<T, Refusal>>) -> Result<T, Refusal> {
    outcomes.pop().expect("the engine answers every entry")
}

/// The shape of a request: how many entries it had, and which never reached the engine.
struct Batch {
    len: usize,
    /// By rising position.
    refused: Vec<(usize, ApiError)>,
}

impl Batch {
    /// Also gives the good entries, in order.
    fn read<T>(
        call: &Call,
        read_entry: impl Fn(Object<'_, '_>) -> Result<T, ApiError>,
    ) -> Result<(Self, Vec<T>), ApiError> {
        let document = call.json()?;
        let body = document.object()?;
        let entries = body.required("entries")?;
        let entries = entries.batch(call.api.limits.batch)?;
        let mut batch = Self { len: entries.len(), refused: Vec::new() };
        let mut good = Vec::with_capacity(batch.len);
        for (position, entry) in entries.enumerate() {
            match entry.object().and_then(&read_entry) {
                Ok(entry) => good.push(entry),
                Err(error) => batch.refused.push((position, error)),
            }
        }
        Ok((batch, good))
    }

    /// `outcomes` are those of the good entries.
    fn write<T>(
        self,
        outcomes: Vec<Result<T, Refusal>>,
        entry_bytes: usize,
        mut write_success: impl FnMut(&mut JsonText, T),
    ) -> JsonText {
        let mut refused = self.refused.into_iter().peekable();
        let mut outcomes = outcomes.into_iter();
        let (mut client_failures, mut server_failures) = (0, 0);
        let mut out = JsonText::with_capacity(self.len * entry_bytes + SUMMARY_BYTES);
        out.raw(r#"{"entries":["#);
        for position in 0..self.len {
            let outcome = match refused.next_if(|&(at, _)| at == position) {
                Some((_, error)) => Err(error),
                None => {
                    outcomes.next().expect("the engine answers every entry").map_err(Into::into)
                }
            };
            match outcome {
                Ok(success) => write_success(out.item(), success),
                Err(ApiError { code, message, .. }) => {
                    if code.status().is_server_error() {
                        server_failures += 1;
                    } else {
                        client_failures += 1;
                    }
                    out.item().raw(r#"{"errorCode":"#).number(code.status().as_u16());
                    out.raw(r#","errorMessage":"#).string(&message).raw("}");
                }
            }
        }
        out.raw(r#"],"serverFailures":"#).number(server_failures);
        out.raw(r#","clientFailures":"#).number(client_failures).raw("}");
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::error::Code;
    use serde_json::json;

    #[test]
    fn each_entry_is_answered_in_its_own_place() {
        let bad = || Code::InvalidParameter.because("bad");
        let batch = Batch { len: 5, refused: vec![(0, bad()), (3, bad())] };
        let outcomes = vec![Ok(1), Err(Refusal::StaleReceipt), Ok(4)];
        let out = batch.write(outcomes, 0, |out, id| {
            out.number(id);
        });
        let bad = json!({ "errorCode": 400, "errorMessage": "bad" });
        let stale = json!({ "errorCode": 404, "errorMessage": Refusal::StaleReceipt.to_string() });
        assert_eq!(
            out.parsed(),
            json!({ "entries": [bad, 1, stale, bad, 4], "serverFailures": 0, "clientFailures": 3 })
        );
    }
}
