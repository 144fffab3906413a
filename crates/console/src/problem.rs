//! Why a page cannot be shown, or a form was refused.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use fanq_access::NotAuthenticated;
use fanq_cluster::Unserved;
use fanq_model::settings::Invalid;
use fanq_service::{Error, ErrorKind};

use crate::frame::Frame;

pub(crate) type PageResult<T = Response> = Result<T, Problem>;

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

#[derive(Template)]
#[template(path = "problem.html")]
struct Page {
    frame: Frame,
    message: String,
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let frame = Frame::titled(self.status.canonical_reason().unwrap_or("Problem"));
        let page = Page { frame, message: self.message };
        (self.status, Html(page.render().unwrap_or_default())).into_response()
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid | ErrorKind::LimitReached => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict | ErrorKind::Stale | ErrorKind::RetryTokenSpent => {
                StatusCode::CONFLICT
            }
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Full => StatusCode::TOO_MANY_REQUESTS,
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        match error {
            Error::Setting(Invalid { label, why, .. }) => {
                Self::new(status, format!("{label} {why}."))
            }
            Error::Denied(denied) => {
                Self::new(status, format!("Not authorized, or not found: {denied}."))
            }
            other => Self::new(status, other),
        }
    }
}

impl From<NotAuthenticated> for Problem {
    fn from(why: NotAuthenticated) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, why)
    }
}

impl From<Unserved> for Problem {
    fn from(cause: Unserved) -> Self {
        Error::from(cause).into()
    }
}

impl From<askama::Error> for Problem {
    fn from(error: askama::Error) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}
