//! How far a search or an action has come, for the page that is waiting for it.

use std::sync::Arc;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use fanq_broker::{Headway, Phase, Progress};

use crate::form::Form;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::words::{count, size};

/// The script fills it in when a form is sent.
const FIELD: &str = "progress";

impl PageRequest {
    pub(super) fn watch(&self, form: &Form) -> Arc<Progress> {
        self.service().watch(&self.caller, form.has(FIELD).then(|| form.get(FIELD).into()))
    }
}

/// As plain text: the part that is done, a space, and the words.
pub(crate) async fn tell(visit: PageRequest) -> PageResult {
    let Some(Headway { phase, done, total }) =
        visit.service().headway(&visit.caller, visit.query.get(FIELD))
    else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let amount = if phase == Phase::Scrubbing { size } else { count };
    let part = done as f64 / total.max(1) as f64;
    Ok(format!("{part:.3} Now {}: {} of {}", phase.name(), amount(done), amount(total))
        .into_response())
}
