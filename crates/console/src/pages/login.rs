//! Signing in and out.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use fanq_access::Peer;
use fanq_http::Endpoint;

use crate::Console;
use crate::form::Form;
use crate::frame::Frame;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::sessions::cookie;

pub(crate) const PATH: &str = "/console/login";
const MAX_FORM_BYTES: usize = 8 * 1024;

#[derive(Template)]
#[template(path = "login.html")]
struct Page {
    frame: Frame,
    user: String,
    refusal: Option<Problem>,
}

fn page(user: &str, refusal: Option<Problem>) -> PageResult {
    let page = Page { frame: Frame::titled("Sign in"), user: user.into(), refusal };
    show_form(&page, page.refusal.as_ref())
}

fn with_cookie(head: &Parts, token: &str, url: &str) -> Response {
    let has_tls = head.extensions.get().is_some_and(|Endpoint(url)| url.starts_with("https:"));
    ([(SET_COOKIE, cookie(token, has_tls))], Redirect::to(url)).into_response()
}

pub(crate) async fn ask(State(console): State<Arc<Console>>) -> PageResult {
    if console.authenticator.is_open() {
        Ok(Redirect::to("/console").into_response())
    } else {
        page("", None)
    }
}

pub(crate) async fn sign_in(State(console): State<Arc<Console>>, request: Request) -> PageResult {
    let (head, body) = request.into_parts();
    let form =
        Form::parse(&axum::body::to_bytes(body, MAX_FORM_BYTES).await.map_err(Problem::invalid)?);
    let (user, password) = (form.get("user").trim(), form.get("password").as_bytes());
    let Ok(caller) = console.authenticator.sign_in(user, password, Peer::of(&head)).await else {
        return page(
            user,
            Some(Problem::new(StatusCode::UNAUTHORIZED, "The user or the password is wrong.")),
        );
    };
    let token = console.sessions.open(&caller).await?;
    let query = Form::parse(head.uri.query().unwrap_or_default().as_bytes());
    // A link must not be able to send a person elsewhere once they have signed in.
    let is_ours =
        |url: &&str| url.starts_with("/console") && url.bytes().all(|byte| byte.is_ascii_graphic());
    Ok(with_cookie(&head, &token, Some(query.get("next")).filter(is_ours).unwrap_or("/console")))
}

pub(crate) async fn sign_out(visit: PageRequest) -> PageResult {
    visit.console.sessions.close(&visit.head.headers).await?;
    Ok(with_cookie(&visit.head, "", PATH))
}
