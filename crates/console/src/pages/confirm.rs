//! Asks before a change that cannot be undone.

use askama::Template;

use crate::form::Form;
use crate::frame::Frame;
use crate::problem::{PageResult, Problem};
use crate::respond::show_form;

#[derive(Template)]
#[template(path = "confirm.html")]
pub(super) struct Confirm {
    pub(super) frame: Frame,
    pub(super) question: String,
    pub(super) consequence: String,
    /// Check boxes: the name and the label.
    pub(super) choices: Vec<(&'static str, String)>,
    pub(super) form: Form,
    pub(super) action: &'static str,
    pub(super) is_destructive: bool,
    pub(super) back: String,
    pub(super) refusal: Option<Problem>,
}

impl Confirm {
    pub(super) fn new(frame: Frame, back: String, action: &'static str, question: String) -> Self {
        let (consequence, choices, form, refusal) = Default::default();
        Self {
            frame,
            question,
            consequence,
            choices,
            form,
            action,
            is_destructive: true,
            back,
            refusal,
        }
    }

    pub(super) fn show(&self) -> PageResult {
        show_form(self, self.refusal.as_ref())
    }
}
