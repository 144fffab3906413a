//! Creating, editing, purging and deleting a queue.

use askama::Template;
use fanq_engine::QueueReport;
use fanq_model::{DEFAULT_CELL, QueueSettings, Side};
use fanq_service::{Conditions, Error, NewQueue, PurgeScope, QueueChange};

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::{Frame, Section, Tab};
use crate::problem::{PageResult, Problem};
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::{go_to, show_form};
use crate::settings::{Input, inputs};
use crate::show::words::counted;

#[derive(Template)]
#[template(path = "queue_form.html")]
struct Page {
    frame: Frame,
    /// `None` for a new one.
    queue: Option<Queue>,
    form: Form,
    refusal: Option<Problem>,
    /// The change would remove messages, so the form has a box to confirm that.
    needs_confirmation: bool,
}

impl Page {
    /// The common settings, or all the others.
    fn inputs(&self, are_common: bool) -> Vec<Input> {
        const COMMON: [&str; 9] = [
            "display-name",
            "compartment",
            "retention",
            "visibility",
            "max-deliveries",
            "dedup-window",
            "tag-header",
            "keep-unmatched",
            "ordered",
        ];
        inputs::<QueueSettings>(|row| {
            COMMON.contains(&row.name) == are_common && (self.queue.is_none() || !row.is_fixed)
        })
    }
}

fn form_page(
    visit: &PageRequest,
    queue: Option<Queue>,
    form: Form,
    error: Option<Error>,
) -> PageResult {
    let frame = match &queue {
        Some(queue) => visit.frame_of(queue, Tab::Settings),
        None => visit.frame("New queue", Section::Queues),
    };
    let needs_confirmation = matches!(error, Some(Error::Unconfirmed(..)));
    let page = Page { frame, queue, form, refusal: error.map(Into::into), needs_confirmation };
    show_form(&page, page.refusal.as_ref())
}

fn change(visit: &PageRequest, shown: &QueueSettings) -> Result<QueueChange, Error> {
    Ok(QueueChange {
        settings: visit.form.changes(shown, visit.service().rules())?,
        ..QueueChange::default()
    })
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    form_page(&visit, None, Form::filled_in(&QueueSettings::new("", DEFAULT_CELL)), None)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    let attempt = async {
        let new =
            NewQueue { cell: None, change: change(&visit, &QueueSettings::new("", DEFAULT_CELL))? };
        visit.service().create_queue(&visit.caller, new, Conditions::default()).await
    };
    match attempt.await {
        Ok(done) => {
            Ok(go_to(&format!("/console/queues/{}", done.found.queue_ocid()), "created", &done))
        }
        Err(error) => form_page(&visit, None, visit.form.clone(), Some(error)),
    }
}

pub(crate) async fn ask_edit(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let form = Form::filled_in(&queue.info.settings);
    form_page(&visit, Some(queue), form, None)
}

pub(crate) async fn edit(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let conditions =
        Conditions { is_confirmed: visit.form.has("confirm"), ..Conditions::default() };
    let attempt = async {
        visit
            .service()
            .update_queue(
                &visit.caller,
                queue.address(),
                change(&visit, &queue.info.settings)?,
                conditions,
            )
            .await
    };
    match attempt.await {
        Ok(done) => Ok(go_to(&queue.url(), "saved", &done)),
        Err(error) => form_page(&visit, Some(queue), visit.form.clone(), Some(error)),
    }
}

async fn confirmation(visit: &PageRequest, action: &'static str) -> PageResult<Confirm> {
    let (queue, QueueReport { groups, unmatched, .. }) = visit.report().await?;
    let live = counted(groups.iter().map(|group| group.live.stats.held()).sum(), "message");
    let dead = counted(groups.iter().map(|group| group.dead.stats.held()).sum(), "dead letter");
    let kept = Some(unmatched.stats.held())
        .filter(|&held| held > 0)
        .map(|held| format!(", and {}", counted(held, "unmatched message")));
    let (groups, kept) = (counted(groups.len() as u64, "group"), kept.unwrap_or_default());
    let (frame, back) = (visit.frame_of(&queue, Tab::Settings), queue.url() + "/settings");
    Ok(Confirm {
        consequence: format!(
            "It holds {live} and {dead} in {groups}{kept}. This cannot be undone."
        ),
        ..Confirm::new(frame, back, action, format!("{action} {}?", queue.name()))
    })
}

const PURGE_CHOICES: [(&str, &str); 3] = [
    ("live", "Messages, also those in flight"),
    ("dead", "Dead letters"),
    ("unmatched", "Unmatched messages"),
];

async fn purge_page(visit: &PageRequest, form: Form, refusal: Option<Problem>) -> PageResult {
    Confirm { choices: PURGE_CHOICES.into(), form, refusal, ..confirmation(visit, "Purge").await? }
        .show()
}

pub(crate) async fn ask_purge(visit: PageRequest) -> PageResult {
    purge_page(&visit, Form::default().ticked("live", true), None).await
}

pub(crate) async fn purge(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let sides =
        Side::ALL.into_iter().zip(PURGE_CHOICES).filter(|(_, (name, _))| visit.form.has(name));
    let scope = PurgeScope {
        is_every_group: true,
        sides: sides.map(|(side, _)| side).collect(),
        channels: None,
    };
    if scope.sides.is_empty() {
        return purge_page(
            &visit,
            visit.form.clone(),
            Some(Problem::invalid("Tick what is to be purged.")),
        )
        .await;
    }
    match visit.service().purge(&visit.caller, queue.address(), scope, Conditions::default()).await
    {
        Ok(done) => Ok(go_to(&queue.url(), "purged", &done)),
        Err(error) => purge_page(&visit, visit.form.clone(), Some(error.into())).await,
    }
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    confirmation(&visit, "Delete").await?.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let done = visit
        .service()
        .delete_queue(&visit.caller, visit.queue().await?.address(), Conditions::default())
        .await?;
    Ok(go_to("/console", "deleted", &done))
}
