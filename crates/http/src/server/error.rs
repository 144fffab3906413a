//! Maps every failure to OCI's status and code, in one place.
//!
//! `409 IncorrectState` is absent on purpose: clients retry it for minutes, and every change here
//! is complete before it is answered.

use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use fanq_access::{Denied, NotAuthenticated};
use fanq_broker::ReceiptError;
use fanq_client::types::ErrorBody;
use fanq_cluster::Unserved;
use fanq_engine::Refusal;
use fanq_model::settings::Invalid;
use fanq_service::{Error, ErrorKind};
use tokio::task::JoinError;

use crate::forward::{Diverted, Relayed};
use crate::server::reply::Reply;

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
    ConfirmationRequired,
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
            Self::Conflict | Self::ConfirmationRequired | Self::InvalidatedRetryToken => {
                StatusCode::CONFLICT
            }
            Self::NoEtagMatch => StatusCode::PRECONDITION_FAILED,
            Self::PayloadTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::InternalServerError => StatusCode::INTERNAL_SERVER_ERROR,
            Self::ServiceUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }

    pub(crate) fn because(self, message: impl Into<String>) -> ApiError {
        ApiError { code: self, message: message.into(), setting: None, reason: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ApiError {
    pub(crate) code: Code,
    pub(crate) message: String,
    /// As in [`ErrorBody`].
    pub(crate) setting: Option<&'static str>,
    pub(crate) reason: Option<String>,
}

/// Why a handler gives no answer of its own.
pub(crate) enum Exit {
    Refused(ApiError),
    Answered(Box<Relayed>),
}

pub(crate) type Handled<T = Reply> = Result<T, Exit>;

impl<E: Into<ApiError>> From<E> for Exit {
    fn from(error: E) -> Self {
        Self::Refused(error.into())
    }
}

impl From<Diverted> for Exit {
    fn from(diverted: Diverted) -> Self {
        match diverted {
            Diverted::Answered(answer) => Self::Answered(answer),
            Diverted::Failed(error) => error.into(),
        }
    }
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
        let (code, setting) = (format!("{:?}", self.code), self.setting.map(Into::into));
        let body = ErrorBody { code, message: self.message, setting, reason: self.reason };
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

impl From<NotAuthenticated> for ApiError {
    fn from(why: NotAuthenticated) -> Self {
        Code::NotAuthenticated.because(why.to_string())
    }
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let code = match error.kind() {
            ErrorKind::Invalid => Code::InvalidParameter,
            ErrorKind::LimitReached => Code::LimitExceeded,
            ErrorKind::NotFound => Code::NotAuthorizedOrNotFound,
            ErrorKind::Conflict => Code::Conflict,
            ErrorKind::Stale => Code::NoEtagMatch,
            ErrorKind::RetryTokenSpent => Code::InvalidatedRetryToken,
            ErrorKind::TooLarge => Code::PayloadTooLarge,
            ErrorKind::Full => Code::TooManyRequests,
            ErrorKind::Unavailable => Code::ServiceUnavailable,
            ErrorKind::Internal => Code::InternalServerError,
        };
        match error {
            Error::Setting(Invalid { name, json, why, .. }) => Self {
                setting: Some(name),
                reason: Some(why.clone()),
                ..code.because(format!("{json} {why}"))
            },
            Error::Unconfirmed(..) => {
                let message = format!("{error}; set confirm to true to make it all the same");
                Self {
                    reason: Some(error.to_string()),
                    ..Code::ConfirmationRequired.because(message)
                }
            }
            _ => code.because(error.to_string()),
        }
    }
}

macro_rules! through_the_service {
    ($($cause:ty),+) => {$(
        impl From<$cause> for ApiError {
            fn from(cause: $cause) -> Self {
                Error::from(cause).into()
            }
        }
    )+};
}

through_the_service!(Denied, Invalid, JoinError, ReceiptError, Refusal, Unserved);
