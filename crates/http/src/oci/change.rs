//! What OCI's changes share: the headers that condition them, and the answer with a work request.

use axum::http::StatusCode;
use axum::http::header::IF_MATCH;
use fanq_engine::{Operation, RetryToken};
use fanq_model::Revision;
use fanq_model::bounds::Bounds;
use fanq_model::settings::{InOci, Patch, Setting, Settings, Value};
use fanq_service::{Conditions, Done, operation_name};
use serde_json::Map;
use siphasher::sip::SipHasher24;

use crate::input::{Document, read_settings, within};
use crate::server::call::Call;
use crate::server::error::{ApiError, Code};
use crate::server::reply::Reply;

const RETRY_TOKEN: &str = "opc-retry-token";

/// OCI's clients cannot be asked, so a change is made whatever it removes.
pub(crate) fn conditions(call: &Call) -> Conditions {
    let given = call.head.headers.get(IF_MATCH).map(|tag| String::from_utf8_lossy(tag.as_bytes()));
    // OCI's clients send an etag bare, and other HTTP clients in quotes.
    let if_revision = given.filter(|tag| tag != "*").map(|tag| tag.trim_matches('"').into());
    Conditions { if_revision, is_confirmed: true, has_oci_rules: true, ..Conditions::default() }
}

pub(super) fn accepted(done: &Done) -> Reply {
    let work = done.found.cell.id().work(done.work.expect("only a dry run has no work request"));
    Reply::empty(StatusCode::ACCEPTED).with_header("opc-work-request-id", work.to_string())
}

/// The settings that OCI's routes take, but for the `ignored`.
pub(super) fn settings<T: Settings>(
    call: &Call,
    body: &Document<'_>,
    ignored: &[&str],
) -> Result<Patch<T>, ApiError> {
    body.object()?;
    let members: Map<_, _> = serde_json::from_value(body.canonical()).unwrap_or_default();
    let is_taken = |row: &Setting<T>| row.in_oci != InOci::Ignored && !ignored.contains(&row.name);
    let patch = read_settings(&members, call.service().rules(), is_taken)?;
    // OCI's own fields have no word for none.
    let is_a_word = |(row, value): &(&Setting<T>, &Value)| {
        **value == Value::Unset
            && row.in_oci == InOci::TakenAndShown
            && !members[row.json].is_number()
    };
    let word = patch
        .iter()
        .find(is_a_word)
        .map(|(row, _)| row.invalid(format_args!("must be an integer, not {}", members[row.json])));
    word.map_or(Ok(patch), |it| Err(it.into()))
}

pub(super) fn retry_token(
    call: &Call,
    operation: Operation,
    body: &Document<'_>,
) -> Result<Option<RetryToken>, ApiError> {
    let Some(given) = call.head.headers.get(RETRY_TOKEN).filter(|given| !given.is_empty()) else {
        return Ok(None);
    };
    let token = str::from_utf8(given.as_bytes())
        .map_err(|_| Code::InvalidParameter.because(format!("{RETRY_TOKEN} must be UTF-8")))?;
    within(RETRY_TOKEN, Bounds::NAME_CHARS.check_chars(token))?;
    Ok(Some(RetryToken { token: token.to_owned(), request_hash: request_hash(operation, body) }))
}

/// The journal keeps this, so neither the keys nor the text hashed may ever change.
fn request_hash(operation: Operation, body: &Document<'_>) -> u64 {
    let request = format!("{} {}", operation_name(operation), body.canonical());
    SipHasher24::new_with_keys(0, 0).hash(request.as_bytes())
}

pub(super) fn etag(revision: Revision) -> String {
    revision.number.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_hash_of_a_request_never_changes() {
        let hash = |operation, body: &str| {
            request_hash(operation, &Document::parse(body.as_bytes(), 100).unwrap())
        };
        let first = hash(Operation::CreateQueue, r#"{"a":1,"b":"x"}"#);
        assert_eq!(first, 18_162_931_686_672_795_809);
        assert_eq!(first, hash(Operation::CreateQueue, r#"{ "b": "x", "c": null, "a": 1 }"#));
        assert_ne!(first, hash(Operation::CreateQueue, r#"{"a":2,"b":"x"}"#));
        assert_ne!(first, hash(Operation::CreateGroup, r#"{"a":1,"b":"x"}"#));
    }
}
