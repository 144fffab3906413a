//! Keeps other sites out: they can neither change anything, frame a page, nor have it load theirs.

use axum::extract::Request;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use fanq_http::Arrival;

use crate::problem::Problem;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub(crate) async fn protect(request: Request, next: Next) -> Response {
    let is_ours = request.extensions().get().is_some_and(|it: &Arrival| it.is_from_own_site);
    let mut response = if request.method().is_safe() || is_ours {
        next.run(request).await
    } else {
        let why = "This request came from another site, so nothing was changed. If this server \
                   is behind a proxy, start it with the proxy's address as --public-url.";
        Problem::new(StatusCode::FORBIDDEN, why).into_response()
    };
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}
