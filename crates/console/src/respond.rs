//! The ways in which a handler ends well: a page, or a form.

use askama::Template;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse};

use crate::problem::{PageResult, Problem};

pub(crate) fn show(page: &impl Template) -> PageResult {
    Ok(Html(page.render()?).into_response())
}

/// A form again, with the reason why it was refused if it was.
pub(crate) fn show_form(page: &impl Template, refusal: Option<&Problem>) -> PageResult {
    let status = refusal.map_or(StatusCode::OK, |refusal| refusal.status);
    Ok((status, Html(page.render()?)).into_response())
}
