//! One request, read whole once its sender is known.

use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use bytes::Bytes;
use fanq_access::Caller;
use fanq_broker::Charge;
use fanq_cluster::Key;
use fanq_filter::Filter;
use fanq_service::Service;
use http_body_util::BodyExt;
use parking_lot::Mutex;
use tokio::time::timeout;

use crate::forward;
use crate::forward::{Diverted, ScatterGather};
use crate::input::{Document, Query};
use crate::server::error::{ApiError, Code};
use crate::server::reply::Reply;
use crate::server::{Api, Arc};

/// The most memory that a `Content-Length` can claim before its bytes arrive.
const MAX_RESERVED_BYTES: usize = 1 << 20;
/// So that a client that crawls claims next to nothing.
const RESERVED_PER_BYTE_READ: usize = 64;
/// The body itself, and the messages that are made of it.
const HELD_PER_BYTE: usize = 2;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Call {
    pub(crate) api: Arc<Api>,
    pub(crate) caller: Caller,
    pub(crate) started: Instant,
    pub(crate) head: Parts,
    pub(crate) body: Bytes,
    params: RawPathParams,
    _body_charge: Charge,
    /// For the messages in the answer.
    answer_charge: Mutex<Option<Charge>>,
}

impl Call {
    pub(crate) async fn read(
        api: Arc<Api>,
        mut head: Parts,
        body: Body,
        max_body_bytes: usize,
    ) -> Result<Self, ApiError> {
        let started = Instant::now();
        // First, so that no body is read for a stranger.
        let (caller, digest) = api.authenticator.admit(&head).await?;
        let params = RawPathParams::from_request_parts(&mut head, &())
            .await
            .map_err(|_| Code::InvalidParameter.because("the path must be UTF-8 once decoded"))?;
        let mut charge = api.service.broker().config().memory.receiving.charge();
        let body = read_body(body, max_body_bytes, &mut charge).await?;
        digest.check(&body)?;
        Ok(Self {
            api,
            caller,
            started,
            head,
            body,
            params,
            _body_charge: charge,
            answer_charge: Mutex::default(),
        })
    }

    /// Keeps the memory of some messages charged until the answer has been written.
    pub(crate) fn hold(&self, charge: Option<Charge>) {
        *self.answer_charge.lock() = charge;
    }

    pub(crate) fn charge(&self, reply: Reply) -> Reply {
        reply.charged(self.answer_charge.lock().take())
    }

    pub(crate) fn service(&self) -> &Service {
        &self.api.service
    }

    /// The OCID in the path of one of OCI's routes.
    pub(crate) fn id(&self) -> &str {
        self.param("id")
    }

    pub(crate) fn param(&self, wanted: &str) -> &str {
        self.params.iter().find(|&(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    pub(crate) fn endpoint(&self) -> String {
        self.api.site.endpoint(&self.head.headers, &self.head.extensions)
    }

    pub(crate) fn query(&self) -> Query<'_> {
        Query(self.head.uri.query().unwrap_or_default())
    }

    pub(crate) fn json(&self) -> Result<Document<'_>, ApiError> {
        Document::parse(&self.body, self.api.limits.json_values)
    }

    /// For a body that has a message's attributes in each object under `key`.
    pub(crate) fn json_with_attributes(&self, key: &str) -> Result<Document<'_>, ApiError> {
        Document::parse_with_attributes(&self.body, self.api.limits.json_values, Some(key))
    }

    /// For the routes that take a `filter` to choose messages with.
    pub(crate) fn parse_filter(&self, source: &str) -> Result<Filter, ApiError> {
        Filter::parse(source, self.service().rules().syntax)
            .map_err(|error| Code::InvalidParameter.because(format!("filter: {error}")))
    }

    /// For an operation on all cells, wherever they run.
    pub(crate) fn scatter(&self) -> ScatterGather {
        ScatterGather::new(self.service(), &self.caller, &self.head, &self.body)
    }

    /// Succeeds if this node is to answer. What is malformed names no cell, and is refused here.
    pub(crate) async fn go_to(&self, cell: Option<Key<'_>>) -> Result<(), Diverted> {
        match cell {
            Some(key) => {
                forward::to_owner(self.service().cluster(), &self.head, &self.body, key).await
            }
            None => Ok(()),
        }
    }
}

async fn read_body(
    mut body: Body,
    max_bytes: usize,
    charge: &mut Charge,
) -> Result<Bytes, ApiError> {
    let too_large = || {
        Code::PayloadTooLarge.because(format!(
            "the request's body is over the limit of {max_bytes} bytes; send less in one call \
             (for PutMessages the limit follows --max-message-bytes and --oci-limits)"
        ))
    };
    let announced = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if announced > max_bytes {
        return Err(too_large());
    }
    let mut whole = Vec::new();
    let stalled = |_| Code::CannotParseRequest.because("the body stopped coming");
    while let Some(frame) = timeout(BODY_TIMEOUT, body.frame()).await.map_err(stalled)? {
        let frame = frame.map_err(|cause| {
            Code::CannotParseRequest.because(format!("the body could not be read: {cause}"))
        })?;
        let Ok(chunk) = frame.into_data() else { continue };
        if whole.is_empty() {
            // The usual case: all of it came in one read, and needs no copy.
            if chunk.len() == announced && body.is_end_stream() {
                return Ok(chunk);
            }
            whole.reserve(
                announced.min(MAX_RESERVED_BYTES).min(chunk.len() * RESERVED_PER_BYTE_READ),
            );
        }
        if chunk.len() > max_bytes - whole.len() {
            return Err(too_large());
        }
        if whole.capacity() - whole.len() < chunk.len() {
            // It doubles, but never past the whole.
            let doubled = 2 * (whole.len() + chunk.len());
            let capacity = if announced > whole.len() { doubled.min(announced) } else { doubled };
            whole.reserve_exact(capacity - whole.len());
        }
        whole.extend_from_slice(&chunk);
        if !charge.try_resize(HELD_PER_BYTE * whole.len()) {
            Box::pin(charge.resize(HELD_PER_BYTE * whole.len())).await;
        }
    }
    Ok(whole.into())
}
