//! What a change has to tell, kept for the page to which it redirects. So a reload repeats nothing,
//! and a link cannot put words on a page.

use std::collections::VecDeque;
use std::sync::Arc;

use axum::response::{IntoResponse, Redirect, Response};
use parking_lot::Mutex;

use crate::form::Form;
use crate::pages::send::Trial;
use crate::request::PageRequest;

/// Past this the oldest is forgotten, and its page says nothing.
const MAX_KEPT: usize = 128;
pub(crate) const FIELD: &str = "outcome";

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) notice: Option<String>,
    pub(crate) warnings: Vec<String>,
    /// Of a test message: what was typed, and what came of it.
    pub(crate) sent: Option<(Form, Trial)>,
}

impl Outcome {
    pub(crate) fn new(notice: impl Into<String>, warnings: Vec<String>) -> Self {
        Self { notice: Some(notice.into()), warnings, sent: None }
    }
}

struct Kept {
    key: u64,
    user: Option<String>,
    outcome: Arc<Outcome>,
}

#[derive(Default)]
pub(crate) struct Outcomes(Mutex<VecDeque<Kept>>);

impl PageRequest {
    /// `url` must be one of the same queue, and so of the same node. It may end with a fragment.
    pub(crate) fn go_to(&self, url: &str, outcome: Outcome) -> Response {
        let (key, user) =
            (getrandom::u64().unwrap_or_default(), self.caller.name().map(Into::into));
        let mut all = self.console.outcomes.0.lock();
        all.truncate(MAX_KEPT - 1);
        all.push_front(Kept { key, user, outcome: outcome.into() });
        let (url, fragment) = url.split_at(url.find('#').unwrap_or(url.len()));
        let joint = if url.contains('?') { '&' } else { '?' };
        Redirect::to(&format!("{url}{joint}{FIELD}={key}{fragment}")).into_response()
    }

    pub(crate) fn outcome(&self) -> Option<Arc<Outcome>> {
        let key: u64 = self.query.get(FIELD).parse().ok()?;
        let all = self.console.outcomes.0.lock();
        let kept = all.iter().find(|it| it.key == key && it.user.as_deref() == self.caller.name());
        kept.map(|it| Arc::clone(&it.outcome))
    }
}
