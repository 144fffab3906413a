//! The ways in which a handler ends well: a page, a form, or a redirect.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use fanq_service::Done;

use crate::problem::{PageResult, Problem};

pub(crate) fn show(page: &impl Template) -> PageResult {
    Ok(Html(page.render()?).into_response())
}

/// A form again, with the reason why it was refused if it was.
pub(crate) fn show_form(page: &impl Template, refusal: Option<&Problem>) -> PageResult {
    let status = refusal.map_or(StatusCode::OK, |refusal| refusal.status);
    Ok((status, Html(page.render()?)).into_response())
}

/// After a change, so that reloading does not repeat it.
pub(crate) fn go_to(url: &str, what: &str, done: &Done) -> Response {
    let removed = if matches!(what, "purged" | "deleted") {
        format!("&removed={}", done.removed.total())
    } else {
        String::new()
    };
    let never =
        if done.notes.iter().any(|note| note.starts_with("Warning")) { "&never=1" } else { "" };
    Redirect::to(&format!("{url}?done={what}{removed}{never}")).into_response()
}
