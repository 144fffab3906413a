//! Successful answers.

use axum::body::Body;
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use fanq_broker::{Charge, charged};

use crate::oci::json_text::JsonText;

pub(crate) struct Reply {
    status: StatusCode,
    header: Option<(HeaderName, HeaderValue)>,
    body: Vec<u8>,
    charge: Option<Charge>,
}

impl Reply {
    pub(crate) fn empty(status: StatusCode) -> Self {
        Self { status, header: None, body: Vec::new(), charge: None }
    }

    pub(crate) fn json(body: &impl serde::Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("our answers have only text as keys");
        Self { body, ..Self::empty(StatusCode::OK) }
    }

    /// `value` is made here, never by a client: an id, a number or a token.
    pub(crate) fn with_header(self, name: &'static str, value: String) -> Self {
        let value = HeaderValue::try_from(value).expect("ids, numbers and tokens are plain ASCII");
        Self { header: Some((HeaderName::from_static(name), value)), ..self }
    }

    pub(super) fn charged(self, charge: Option<Charge>) -> Self {
        Self { charge, ..self }
    }

    pub(crate) fn body_bytes(&self) -> usize {
        self.body.len()
    }
}

impl From<JsonText> for Reply {
    fn from(text: JsonText) -> Self {
        Self { body: text.into_bytes(), ..Self::empty(StatusCode::OK) }
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let has_body = !self.body.is_empty();
        let mut response = Response::new(match self.charge {
            Some(charge) => Body::from(charged(self.body, charge)),
            None => Body::from(self.body),
        });
        *response.status_mut() = self.status;
        let headers = response.headers_mut();
        if has_body {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        headers.extend(self.header);
        response
    }
}
