//! Calls the HTTP API without leaving the process.

use axum::body::{Body, to_bytes};
use axum::http::header::HOST;
use axum::http::{Method, Request, StatusCode};
use serde_json::Value;
use tower_service::Service;

use crate::problem::{Answer, Problem};
use crate::visit::Visit;

/// The API's names for what the forms label otherwise.
const LABELS: [(&str, &str); 12] = [
    ("displayName", "The name"),
    ("compartmentId", "The compartment"),
    ("retentionInSeconds", "Retention, in seconds,"),
    ("visibilityInSeconds", "The visibility timeout, in seconds,"),
    ("dedupWindowInSeconds", "The de-duplication window, in seconds,"),
    ("deadLetterQueueDeliveryCount", "The maximum of deliveries"),
    ("tagHeader", "The tag header"),
    ("filter", "The filter"),
    ("backoff.leastInMilliseconds", "The first backoff, in milliseconds,"),
    ("backoff.mostInMilliseconds", "The longest backoff, in milliseconds,"),
    ("messages[0].metadata.channelId", "The channel"),
    ("messages[0]", "The message"),
];

impl Visit {
    /// Gives the answer's JSON. For a change that is the OCID of what was changed.
    pub(crate) async fn call(&self, method: Method, path: &str, body: Value) -> Answer<Value> {
        let (work, answer) = self.exchange(method, path, body).await?;
        let Some(work) = work else { return Ok(answer) };
        let path = format!("/20210201/workRequests/{work}");
        let done = self.exchange(Method::GET, &path, Value::Null).await;
        // The change is made, whether or not its record can be read.
        Ok(done.map(|(_, work)| work["resources"][0]["identifier"].clone()).unwrap_or_default())
    }

    async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Answer<(Option<String>, Value)> {
        let failed = |cause: &dyn ToString| {
            Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
        };
        let body = if body.is_null() { Body::empty() } else { body.to_string().into() };
        let request = Request::builder().method(method).uri(path).body(body);
        let mut request = request.map_err(|cause| failed(&cause))?;
        request.headers_mut().extend(self.head.headers.get(HOST).map(|host| (HOST, host.clone())));
        request.extensions_mut().insert(self.caller.clone());
        let Ok(response) = self.console.api.clone().call(request).await;
        let (head, body) = response.into_parts();
        let body = to_bytes(body, usize::MAX).await.map_err(|cause| failed(&cause))?;
        let answer: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !head.status.is_success() {
            return Err(Problem::new(
                head.status,
                relabelled(answer["message"].as_str().unwrap_or_default()),
            ));
        }
        let work = head.headers.get("opc-work-request-id").and_then(|id| id.to_str().ok());
        Ok((work.map(Into::into), answer))
    }
}

fn relabelled(message: &str) -> String {
    let (first, rest) = message.split_once(' ').unwrap_or_default();
    match LABELS.iter().find(|(name, _)| *name == first) {
        Some((_, label)) => format!("{label} {rest}"),
        None => message.to_owned(),
    }
}
