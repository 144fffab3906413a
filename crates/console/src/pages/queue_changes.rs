//! Creating, editing, purging and deleting a queue.

use askama::Template;
use axum::http::Method;
use fanq_broker::DEFAULT_CELL;
use fanq_engine::{QueueReport, QueueSettings};
use serde_json::{Value, json};

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::{Frame, Section, Tab};
use crate::problem::{Answer, Problem};
use crate::queue::Queue;
use crate::respond::{go_to, show_form};
use crate::show::words::{self, counted};
use crate::visit::Visit;

const FOREVER: &str = "forever";

#[derive(Template)]
#[template(path = "queue_form.html")]
struct Page {
    frame: Frame,
    /// `None` for a new one.
    queue: Option<Queue>,
    form: Form,
    refusal: Option<Problem>,
}

fn form_page(visit: &Visit, queue: Option<Queue>, form: Form, refusal: Option<Problem>) -> Answer {
    let frame = match &queue {
        Some(queue) => visit.frame_of(queue, Tab::Settings),
        None => visit.frame("New queue", Section::Queues),
    };
    let page = Page { frame, queue, form, refusal };
    show_form(&page, page.refusal.as_ref())
}

fn filled_in(settings: &QueueSettings) -> Form {
    Form::default()
        .with("name", &settings.display_name)
        .with("compartment", &settings.compartment)
        .with("visibility", words::span(settings.visibility))
        .with("deliveries", settings.max_deliveries)
        .with("window", words::span(settings.dedup_window))
        .with("tag-header", settings.tag_header.as_deref().unwrap_or_default())
        .ticked("keep-unmatched", settings.keep_unmatched)
        .ticked("ordered", settings.ordered)
}

fn fields(form: &Form) -> Answer<Value> {
    Ok(json!({
        "displayName": form.get("name").trim(),
        "visibilityInSeconds": form.seconds("visibility", "The visibility timeout")?,
        "deadLetterQueueDeliveryCount": form.number::<u32>("deliveries", "The maximum of deliveries")?,
        "dedupWindowInSeconds": form.seconds("window", "The de-duplication window")?,
        "tagHeader": form.get("tag-header").trim(),
        "keepUnmatched": form.has("keep-unmatched"),
        "ordered": form.has("ordered"),
    }))
}

pub(crate) async fn ask_new(visit: Visit) -> Answer {
    let form = filled_in(&QueueSettings::new("", DEFAULT_CELL)).with("retention", FOREVER);
    form_page(&visit, None, form, None)
}

pub(crate) async fn create(visit: Visit) -> Answer {
    let form = &visit.form;
    let attempt = async {
        let mut fields = fields(form)?;
        fields["compartmentId"] = form.get("compartment").trim().into();
        let retention = form.get("retention").trim();
        if retention.is_empty() || retention.eq_ignore_ascii_case(FOREVER) {
            fields["keepForever"] = true.into();
        } else {
            fields["retentionInSeconds"] = form.seconds("retention", "Retention")?.into();
        }
        if !form.has("tag-header") {
            // Left out, it follows the server's --tag-header.
            fields["tagHeader"] = Value::Null;
        }
        visit.call(Method::POST, "/20210201/queues", fields).await
    };
    match attempt.await {
        Ok(Value::String(ocid)) => Ok(go_to(&format!("/console/queues/{ocid}"), "created")),
        Ok(_) => Ok(go_to("/console", "created")),
        Err(refusal) => form_page(&visit, None, form.clone(), Some(refusal)),
    }
}

pub(crate) async fn ask_edit(visit: Visit) -> Answer {
    let queue = visit.queue().await?;
    let form = filled_in(&queue.info.settings);
    form_page(&visit, Some(queue), form, None)
}

pub(crate) async fn edit(visit: Visit) -> Answer {
    let queue = visit.queue().await?;
    let attempt = async { visit.call(Method::PUT, &queue.api_path(), fields(&visit.form)?).await };
    match attempt.await {
        Ok(_) => Ok(go_to(&queue.url(), "saved")),
        Err(refusal) => form_page(&visit, Some(queue), visit.form.clone(), Some(refusal)),
    }
}

/// The live messages and the dead letters of all groups, in words.
async fn contents(queue: &Queue) -> Answer<String> {
    let id = queue.info.id;
    let QueueReport { groups, .. } =
        queue.cell.run(move |engine| engine.queue_report(id)).await??;
    let live = groups.iter().map(|group| group.live.stats.held()).sum();
    let dead = groups.iter().map(|group| group.dead.stats.held()).sum();
    let (live, dead) = (counted(live, "message"), counted(dead, "dead letter"));
    Ok(format!("It holds {live} and {dead} in {}.", counted(groups.len() as u64, "group")))
}

async fn confirmation(visit: &Visit, queue: &Queue, action: &'static str) -> Answer<Confirm> {
    let (frame, back) = (visit.frame_of(queue, Tab::Settings), queue.url() + "/settings");
    let confirm = Confirm::new(frame, back, action, format!("{action} {}?", queue.name()));
    Ok(Confirm {
        consequence: format!("{} This cannot be undone.", contents(queue).await?),
        ..confirm
    })
}

async fn purge_page(visit: &Visit, form: Form, refusal: Option<Problem>) -> Answer {
    let choices = vec![("live", "Messages, also those in flight"), ("dead", "Dead letters")];
    Confirm { choices, form, refusal, ..confirmation(visit, &visit.queue().await?, "Purge").await? }
        .show()
}

pub(crate) async fn ask_purge(visit: Visit) -> Answer {
    purge_page(&visit, Form::default().ticked("live", true), None).await
}

pub(crate) async fn purge(visit: Visit) -> Answer {
    let queue = visit.queue().await?;
    let attempt = async {
        let kind = match (visit.form.has("live"), visit.form.has("dead")) {
            (true, true) => "BOTH",
            (true, false) => "NORMAL",
            (false, true) => "DLQ",
            (false, false) => return Err(Problem::invalid("Tick what is to be purged.")),
        };
        let purge = json!({ "purgeType": kind, "consumerGroupId": "all" });
        visit.call(Method::POST, &(queue.api_path() + "/actions/purge"), purge).await
    };
    match attempt.await {
        Ok(_) => Ok(go_to(&queue.url(), "purged")),
        Err(refusal) => purge_page(&visit, visit.form.clone(), Some(refusal)).await,
    }
}

pub(crate) async fn ask_delete(visit: Visit) -> Answer {
    confirmation(&visit, &visit.queue().await?, "Delete").await?.show()
}

pub(crate) async fn delete(visit: Visit) -> Answer {
    visit.call(Method::DELETE, &visit.queue().await?.api_path(), Value::Null).await?;
    Ok(go_to("/console", "deleted"))
}
