//! For the pages of exchanges and connections: which cell a request is about, and which cells are
//! open to its caller.

use std::hash::{DefaultHasher, Hash, Hasher};

use axum::response::{IntoResponse, Redirect};
use fanq_access::{Operation, Target};
use fanq_broker::Cell;

use crate::form::Form;
use crate::problem::PageResult;
use crate::request::PageRequest;

/// How much of a list the caller may see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    Nothing,
    Part,
    Whole,
}

/// Names a thing of any length in a link, and as a row of a list.
pub(super) fn key_of(identity: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    identity.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub(super) fn link(path: &str, fields: &[(&str, &str)]) -> String {
    let query = fields.iter().fold(Form::default(), |form, (name, text)| form.with(name, text));
    format!("/console/{path}{}", query.query())
}

/// After a change, so that reloading does not repeat it. With an `exchange` the list has only that,
/// so that what was made is in view.
pub(super) fn go_to_list(path: &str, done: &str, exchange: &str) -> PageResult {
    Ok(Redirect::to(&link(path, &[("exchange", exchange), ("done", done)])).into_response())
}

impl PageRequest {
    pub(super) fn named_cell(&self) -> &str {
        if self.form.has("cell") { self.form.get("cell") } else { self.query.get("cell") }
    }

    /// The cell whose node must answer.
    pub(crate) fn cell_to_reach(&self) -> Option<&str> {
        let path = self.head.uri.path();
        let is_of_a_cell =
            path.starts_with("/console/exchanges/") || path.starts_with("/console/connections/");
        Some(self.named_cell()).filter(|name| is_of_a_cell && !name.is_empty())
    }

    fn cells_where(&self, is_open: impl Fn(&Cell) -> bool) -> Vec<String> {
        let cells = self.service().broker().cells();
        let mut names =
            Vec::from_iter(cells.iter().filter(|it| is_open(it)).map(|it| it.name().into()));
        names.sort();
        names
    }

    pub(super) fn cells_to_read(&self) -> Vec<String> {
        self.cells_where(|cell| self.caller.may(Operation::GetCell, &Target::cell(cell.name())))
    }

    pub(super) fn cells_to_declare_in(&self) -> Vec<String> {
        let broker = self.service().broker();
        self.cells_where(|it| self.caller.may_route_somehow(Operation::ChangeExchange, broker, it))
    }

    /// A stored user binds two exchanges by the permissions that bind a queue.
    pub(super) fn cells_to_bind_in(&self) -> Vec<String> {
        let (caller, broker) = (&self.caller, self.service().broker());
        self.cells_where(|cell| {
            let may = |operation| caller.may_route_somehow(operation, broker, cell);
            may(Operation::BindQueue) || (!caller.is_stored() && may(Operation::ChangeExchange))
        })
    }

    pub(super) fn coverage_of_cells(&self) -> Coverage {
        if self.caller.may(Operation::GetCell, &Target::everything()) {
            Coverage::Whole
        } else if self.cells_to_read().is_empty() {
            Coverage::Nothing
        } else {
            Coverage::Part
        }
    }
}
