//! Creating and deleting an exchange.

use askama::Template;
use fanq_engine::{Dependents, ExchangeRemoval};
use fanq_model::{ExchangeInfo, ExchangeKind};

use super::cells::go_to_list;
use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::settings::{Input, Unsaved, inputs};
use crate::show::words::counted;

#[derive(Template)]
#[template(path = "exchange_form.html")]
struct Page {
    frame: Frame,
    cells: Vec<String>,
    form: Form,
    refusal: Option<Problem>,
}

impl Page {
    /// The settings of every type, or those that only some types have.
    fn inputs(&self, are_common: bool) -> Vec<Input> {
        const SPECIAL: [&str; 3] = ["delayed-type", "hash-header", "hash-property"];
        inputs::<ExchangeInfo>(|row| SPECIAL.contains(&row.name) != are_common)
    }
}

fn defaults() -> ExchangeInfo {
    ExchangeInfo::new("", ExchangeKind::default())
}

fn form_page(visit: &PageRequest, form: Form, refusal: Option<Problem>) -> PageResult {
    let frame = visit.frame("New exchange", Section::Exchanges);
    let page = Page { frame, cells: visit.cells_to_declare_in(), form, refusal };
    show_form(&page, page.refusal.as_ref())
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    form_page(&visit, Form::filled_in(&defaults()).with("cell", visit.named_cell()), None)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    let (service, name) = (visit.service(), visit.form.get("name").trim());
    let created: Result<_, Unsaved> = async {
        let settings = visit.form.changes(&defaults(), service.rules())?;
        Ok(service
            .create_exchange(&visit.caller, visit.named_cell(), name.into(), settings)
            .await?)
    }
    .await;
    match created {
        Ok(_) => go_to_list("exchanges", "created", name),
        Err(error) => form_page(&visit, visit.form.clone(), Some(error.into())),
    }
}

/// A sentence on the exchanges that go as well, if any do.
pub(super) fn auto_deleted(removal: ExchangeRemoval) -> String {
    match removal.auto_deleted as u64 {
        0 => String::new(),
        count => format!(
            " {} would have no binding left, and will go too.",
            counted(count, "auto-delete exchange")
        ),
    }
}

/// A sentence on what is silently lost if an exchange routes it nowhere, if anything is.
pub(super) fn silent_losses(Dependents { queues, exchanges }: Dependents) -> String {
    let roles = [("dead-letter exchange", queues, "queue"), ("alternate", exchanges, "exchange")];
    let roles = roles.into_iter().filter(|&(_, count, _)| count > 0);
    let roles =
        roles.map(|(role, count, of)| format!("the {role} of {}", counted(count as u64, of)));
    match Vec::from_iter(roles).join(" and ") {
        roles if roles.is_empty() => roles,
        roles => format!(
            " The exchange is {roles}. What they send there will be lost if it reaches no queue."
        ),
    }
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    let (cell, name) = (visit.named_cell(), visit.query.get("exchange"));
    let removal = visit.service().exchange_removal(&visit.caller, cell, name.into()).await?;
    let frame = visit.frame("Delete an exchange", Section::Exchanges);
    let question = format!("Delete the exchange “{name}” in the cell “{cell}”?");
    let mut confirm = Confirm::new(frame, "/console/exchanges".into(), "Delete exchange", question);
    confirm.consequence = format!(
        "{} will go with it.{} Queues keep their messages. A client that publishes to it will get an error.{}",
        counted(removal.bindings as u64, "binding"),
        auto_deleted(removal),
        silent_losses(removal.dependents),
    );
    confirm.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let name = visit.query.get("exchange").into();
    visit.service().delete_exchange(&visit.caller, visit.named_cell(), name).await?;
    go_to_list("exchanges", "exchange-deleted", "")
}
