//! Creating and deleting a binding.

use askama::Template;
use fanq_model::Bind;
use fanq_service::BindingRemoval;

use super::cells::{go_to_list, key_of};
use super::confirm::Confirm;
use super::exchange_changes::{auto_deleted, silent_losses};
use super::table_text;
use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::words::counted;

#[derive(Template)]
#[template(path = "binding_form.html")]
struct Page {
    frame: Frame,
    cells: Vec<String>,
    form: Form,
    refusal: Option<Problem>,
}

fn form_page(visit: &PageRequest, form: Form, refusal: Option<Problem>) -> PageResult {
    let frame = visit.frame("New binding", Section::Exchanges);
    let page = Page { frame, cells: visit.cells_to_bind_in(), form, refusal };
    show_form(&page, page.refusal.as_ref())
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    form_page(&visit, visit.query.clone(), None)
}

async fn bind(visit: &PageRequest) -> PageResult<Bind> {
    let form = &visit.form;
    let bind = Bind {
        source: form.get("exchange").trim().into(),
        destination: form.get("destination").trim().into(),
        to_exchange: form.get("to") == "exchange",
        key: form.get("key").trim().into(),
        arguments: table_text::read(form.get("arguments"), "arguments")?,
    };
    if bind.source.is_empty() || bind.destination.is_empty() {
        return Err(Problem::invalid("A binding needs an exchange and a destination."));
    }
    Ok(visit.service().set_binding(&visit.caller, visit.named_cell(), bind, true).await?)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    match bind(&visit).await {
        Ok(bind) => go_to_list("exchanges", "created", &bind.source),
        Err(refusal) => form_page(&visit, visit.form.clone(), Some(refusal)),
    }
}

async fn find(visit: &PageRequest) -> PageResult<BindingRemoval> {
    let (source, id) = (visit.query.get("exchange").into(), visit.query.get("binding").to_owned());
    let is_shown = move |bind: &Bind| key_of(bind) == id;
    Ok(visit.service().binding_removal(&visit.caller, visit.named_cell(), source, is_shown).await?)
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    let BindingRemoval { bind, source, dependents, .. } = find(&visit).await?;
    let kind = if bind.to_exchange { "exchange" } else { "queue" };
    let question =
        format!("Delete the binding from “{}” to the {kind} “{}”?", bind.source, bind.destination);
    let mut text = match &*bind.key {
        "" => "It has no key".to_owned(),
        key => format!("It has the key “{key}”"),
    };
    for (key, value) in table_text::pairs(&bind.arguments) {
        text += &format!(", {key}={value}");
    }
    text += &format!(
        ", and is in the cell “{}”. New messages will no longer go this way. Queues keep their messages.",
        visit.named_cell()
    );
    if let Some(removal) = source {
        text += &format!(
            " It is the last binding of an auto-delete exchange, so “{}” will be deleted, with {} in all.{}",
            bind.source,
            counted(removal.bindings as u64, "binding"),
            auto_deleted(removal),
        );
    }
    let frame = visit.frame("Delete a binding", Section::Exchanges);
    let mut confirm = Confirm::new(frame, "/console/exchanges".into(), "Delete binding", question);
    confirm.consequence = text + &silent_losses(dependents);
    confirm.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let BindingRemoval { bind, queue_ocid, .. } = find(&visit).await?;
    let bind = Bind { destination: queue_ocid.unwrap_or(bind.destination), ..bind };
    visit.service().set_binding(&visit.caller, visit.named_cell(), bind, false).await?;
    go_to_list("exchanges", "binding-deleted", "")
}
