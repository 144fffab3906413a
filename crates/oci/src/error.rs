//! Maps every failure to OCI's status and code, in one place.
//!
//! `409 IncorrectState` is absent on purpose: clients retry it for minutes, and every change here
//! is complete before it is answered.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use fanq_access::{Denied, NotAuthenticated};
use fanq_broker::{CallError, CellError, ReceiptError, Unavailable};
use fanq_cluster::{ClusterError, Unserved};
use fanq_engine::Refusal;
use serde_json::json;
use tokio::task::JoinError;

use crate::reply::Reply;

/// A variant's name is the `code` on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Code {
    CannotParseRequest,
    MissingParameter,
    InvalidParameter,
    LimitExceeded,
    NotAuthenticated,
    NotAllowed,
    NotAuthorizedOrNotFound,
    NotFound,
    MethodNotAllowed,
    Conflict,
    InvalidatedRetryToken,
    NoEtagMatch,
    PayloadTooLarge,
    TooManyRequests,
    InternalServerError,
    ServiceUnavailable,
}

impl Code {
    pub(crate) fn status(self) -> StatusCode {
        match self {
            Self::CannotParseRequest
            | Self::MissingParameter
            | Self::InvalidParameter
            | Self::LimitExceeded => StatusCode::BAD_REQUEST,
            Self::NotAuthenticated => StatusCode::UNAUTHORIZED,
            Self::NotAllowed => StatusCode::FORBIDDEN,
            Self::NotAuthorizedOrNotFound | Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Conflict | Self::InvalidatedRetryToken => StatusCode::CONFLICT,
            Self::NoEtagMatch => StatusCode::PRECONDITION_FAILED,
            Self::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::InternalServerError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, message: message.into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ApiError {
    pub(crate) code: Code,
    pub(crate) message: String,
}

impl ApiError {
    /// Helps a client that has kept its id from OCI. It goes by the text alone, so it tells nothing
    /// of what exists.
    pub(crate) fn about(mut self, id: &str) -> Self {
        let region = id.strip_prefix("ocid1.").and_then(|rest| rest.split('.').nth(2));
        if self.code == Code::NotAuthorizedOrNotFound && region.is_some_and(|it| it != "local") {
            self.message +=
                "; this id was not made by fanq, and `fanq queue list` shows those that were";
        }
        self
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = json!({ "code": format!("{:?}", self.code), "message": self.message });
        let mut response = (self.code.status(), Reply::json(&body)).into_response();
        let header = match self.code {
            Code::TooManyRequests | Code::ServiceUnavailable => Some((RETRY_AFTER, "1")),
            // Not Basic, which a browser would remember and then send on any page's behalf.
            Code::NotAuthenticated => {
                Some((WWW_AUTHENTICATE, r#"Signature headers="date (request-target) host""#))
            }
            _ => None,
        };
        response
            .headers_mut()
            .extend(header.map(|(name, text)| (name, HeaderValue::from_static(text))));
        response
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let code = match refusal {
            Refusal::NoQueue
            | Refusal::NoGroup
            | Refusal::NoWorkRequest
            | Refusal::StaleReceipt => Code::NotAuthorizedOrNotFound,
            Refusal::GroupsOff
            | Refusal::GroupsRemain
            | Refusal::PrimaryFiltered
            | Refusal::PrimaryMaxDeliveries
            | Refusal::PrimaryDeleted
            | Refusal::DuplicateGroup(_)
            | Refusal::DuplicateQueue(_) => Code::InvalidParameter,
            Refusal::Backfilling | Refusal::Exclusive => Code::Conflict,
            Refusal::Quota { .. } => Code::LimitExceeded,
            Refusal::MessageTooLarge { .. } | Refusal::PublishTooLarge { .. } => {
                Code::PayloadTooLarge
            }
            Refusal::ChannelFull { .. } | Refusal::QueueFull => Code::TooManyRequests,
            Refusal::DiskFull | Refusal::Stopping | Refusal::Unreadable(_) => {
                Code::ServiceUnavailable
            }
            Refusal::RetryTokenSpent => Code::InvalidatedRetryToken,
        };
        code.because(refusal.to_string())
    }
}

impl From<NotAuthenticated> for ApiError {
    fn from(why: NotAuthenticated) -> Self {
        Code::NotAuthenticated.because(why.to_string())
    }
}

/// The same for what is forbidden as for what does not exist, as on OCI.
impl From<Denied> for ApiError {
    fn from(denied: Denied) -> Self {
        Code::NotAuthorizedOrNotFound.because(format!("not authorized, or not found; {denied}"))
    }
}

impl From<Unavailable> for ApiError {
    fn from(cause: Unavailable) -> Self {
        Code::ServiceUnavailable.because(cause.to_string())
    }
}

impl From<CallError> for ApiError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Refused(refusal) => refusal.into(),
            CallError::Unavailable(cause) => cause.into(),
            CallError::Damaged(_) => Code::InternalServerError.because(error.to_string()),
        }
    }
}

impl From<CellError> for ApiError {
    fn from(error: CellError) -> Self {
        let code = match error {
            CellError::BadName | CellError::IsDefault => Code::InvalidParameter,
            CellError::Exists(_) => Code::Conflict,
            CellError::Missing(_) => Code::NotAuthorizedOrNotFound,
            CellError::TooMany => Code::LimitExceeded,
            CellError::Storage(_) => Code::InternalServerError,
            CellError::Unavailable(_) => Code::ServiceUnavailable,
        };
        code.because(error.to_string())
    }
}

impl From<Unserved> for ApiError {
    fn from(cause: Unserved) -> Self {
        Code::ServiceUnavailable.because(cause.to_string())
    }
}

impl From<ClusterError> for ApiError {
    fn from(error: ClusterError) -> Self {
        match error {
            ClusterError::Cell(cause) => cause.into(),
            ClusterError::Unserved(cause) => cause.into(),
            ClusterError::Failing { .. } => Code::ServiceUnavailable.because(error.to_string()),
            ClusterError::Embedded
            | ClusterError::NoNode(_)
            | ClusterError::BadCompartment
            | ClusterError::CellsOwnCompartment(_)
            | ClusterError::NoOwnDatabase(_)
            | ClusterError::BadUrl(_)
            | ClusterError::BadDatabase(_) => Code::InvalidParameter.because(error.to_string()),
        }
    }
}

impl From<JoinError> for ApiError {
    fn from(cause: JoinError) -> Self {
        Code::InternalServerError.because(cause.to_string())
    }
}

impl From<ReceiptError> for ApiError {
    fn from(error: ReceiptError) -> Self {
        let code = match error {
            ReceiptError::Malformed => Code::InvalidParameter,
            ReceiptError::Unknown => Code::NotAuthorizedOrNotFound,
        };
        code.because(error.to_string())
    }
}

/// A client's text as an error repeats it: escaped, and cut short.
pub(crate) fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 120;
    match text.char_indices().nth(MAX_CHARS) {
        Some((cut, _)) => format!("{:?}...", &text[..cut]),
        None => format!("{text:?}"),
    }
}
