//! RabbitMQ's statuses and bodies. Every failure is mapped to them here.

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::response::{IntoResponse, Response};
use fanq_engine::{Count, FaultKind};
use fanq_service::{Effect, Error, ErrorKind};
use fanq_topology::rabbitmq::Problem;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use crate::forward::Diverted;
use crate::server::error::{ApiError, Exit};
use crate::server::reply::Reply;

pub(super) type Answer<T = Response> = Result<T, Failure>;

/// An answer that ends a handler early. It may be another node's.
pub(super) struct Failure(Box<Response>);

pub(super) fn json_answer(body: &impl Serialize) -> Response {
    Reply::json(body).into_response()
}

pub(super) fn done(effect: Effect) -> Answer {
    Ok(if effect == Effect::Created { StatusCode::CREATED } else { StatusCode::NO_CONTENT }
        .into_response())
}

impl Failure {
    pub(super) fn new(status: StatusCode, error: &str, reason: impl Into<Json>) -> Self {
        Self::with(status, &json!({ "error": error, "reason": reason.into() }))
    }

    pub(super) fn with(status: StatusCode, body: &Json) -> Self {
        Self((status, Reply::json(body)).into_response().into())
    }

    pub(super) fn unknown_user(has_credentials: bool) -> Self {
        match has_credentials {
            true => Self::new(StatusCode::UNAUTHORIZED, "not_authorized", "Not_Authorized"),
            false => {
                let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="RabbitMQ Management""#)];
                Self((StatusCode::UNAUTHORIZED, challenge).into_response().into())
            }
        }
    }

    pub(super) fn refused(reason: &str) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "not_authorised", reason)
    }

    pub(super) fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "Object Not Found", "Not Found")
    }

    /// For what a change was to go into.
    pub(super) fn missing(reason: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", reason)
    }

    pub(super) fn bad_request(reason: impl Into<Json>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", reason)
    }

    pub(super) fn no_method() -> Self {
        Self(StatusCode::METHOD_NOT_ALLOWED.into_response().into())
    }

    fn of_service(error: Error) -> Self {
        match (&error, error.kind()) {
            (Error::Denied(_), _) => Self::refused("Access refused."),
            (Error::Fault(it), _) if it.kind == FaultKind::AccessRefused => {
                Self::refused("Access refused.")
            }
            (Error::Fault(it), _) if it.kind == FaultKind::NotAllowed => Self::refused(NOT_IN_HOST),
            (Error::Fault(it), ErrorKind::NotFound) => Self::missing(&it.detail),
            (_, ErrorKind::NotFound) => Self::not_found(),
            (_, ErrorKind::Unavailable | ErrorKind::Internal) => ApiError::from(error).into(),
            _ => Self::bad_request(error.to_string()),
        }
    }
}

pub(super) const NOT_IN_HOST: &str = "User not authorised to access virtual host";

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        *self.0
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::of_service(error)
    }
}

impl From<ApiError> for Failure {
    fn from(ApiError { code, message, .. }: ApiError) -> Self {
        let name = code.status().canonical_reason().unwrap_or_default();
        Self::new(code.status(), &name.to_lowercase().replace(' ', "_"), message)
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::bad_request(problem.reason)
    }
}

impl From<Diverted> for Failure {
    fn from(diverted: Diverted) -> Self {
        match diverted {
            Diverted::Answered(answer) => Self(answer.map(Body::from).into()),
            Diverted::Failed(error) => error.into(),
        }
    }
}

impl From<Exit> for Failure {
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Answered(answer) => Diverted::Answered(answer).into(),
            Exit::Refused(error) => error.into(),
        }
    }
}

/// Counters as members of an object, each with its sibling `_details`.
pub(super) struct Counters<const N: usize>(pub(super) [(&'static str, Count); N]);

impl<const N: usize> Serialize for Counters<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Details {
            rate: f64,
        }
        let mut members = serializer.serialize_map(Some(2 * N))?;
        for (name, Count { total, per_second }) in &self.0 {
            members.serialize_entry(name, total)?;
            members.serialize_entry(
                &format_args!("{name}_details"),
                &Details { rate: (per_second * 10.0).round() / 10.0 },
            )?;
        }
        members.end()
    }
}
