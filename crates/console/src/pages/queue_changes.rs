//! Creating and editing a queue.

use askama::Template;
use fanq_access::Operation as Need;
use fanq_model::{DEFAULT_CELL, QueueSettings};
use fanq_service::{Conditions, Error, NewQueue, QueueChange};

use crate::form::Form;
use crate::frame::{Frame, Section, Tab};
use crate::outcomes::Outcome;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::scene::Scene;
use crate::settings::{Input, Unsaved, inputs_with_origins};

const COMMON: [&str; 10] = [
    "display-name",
    "compartment",
    "retention",
    "history",
    "visibility",
    "max-deliveries",
    "dedup-window",
    "tag-header",
    "keep-unmatched",
    "ordered",
];

#[derive(Template)]
#[template(path = "queue_form.html")]
struct Page {
    frame: Frame,
    /// `None` for a new one.
    scene: Option<Scene>,
    form: Form,
    /// The common settings, and all the others.
    inputs: [Vec<Input>; 2],
    is_read_only: bool,
    refusal: Option<Problem>,
    /// The change would remove messages, so the form has a box to confirm that.
    needs_confirmation: bool,
}

fn form_page(
    visit: &PageRequest,
    scene: Option<Scene>,
    form: Form,
    unsaved: Option<Unsaved>,
) -> PageResult {
    let frame = match &scene {
        Some(scene) => visit.frame_of(scene, Tab::Settings),
        None => visit.frame("New queue", Section::Queues),
    };
    let settings = scene.as_ref().map(|scene| &scene.queue.info.settings);
    let known = settings.map(|it| (it, visit.service().broker().config().defaults.unasked(it)));
    let inputs = [true, false].map(|are_common| {
        inputs_with_origins::<QueueSettings>(
            |row| COMMON.contains(&row.name) == are_common && (scene.is_none() || !row.is_fixed),
            |row| known.as_ref().and_then(|(it, unasked)| it.describe_origin(row, unasked)),
        )
    });
    let page = Page {
        frame,
        is_read_only: scene.as_ref().is_some_and(|scene| !scene.may(Need::UpdateQueue)),
        scene,
        form,
        inputs,
        needs_confirmation: matches!(unsaved, Some(Unsaved::Refused(Error::Unconfirmed(..)))),
        refusal: unsaved.map(Into::into),
    };
    show_form(&page, page.refusal.as_ref())
}

fn plain() -> QueueSettings {
    QueueSettings::new("", DEFAULT_CELL)
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    visit.caller.check_somewhere(Need::CreateQueue, None).map_err(Error::from)?;
    form_page(&visit, None, Form::filled_in(&plain()), None)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    let attempt = async {
        let settings = visit.form.changes(&plain(), visit.service().rules())?;
        let new =
            NewQueue { cell: None, change: QueueChange { settings, ..QueueChange::default() } };
        Ok(visit.service().create_queue(&visit.caller, new, Conditions::default()).await?)
    };
    match attempt.await {
        Ok(done) => {
            let url = format!("/console/queues/{}", done.found.queue_ocid());
            Ok(visit.go_to(&url, Outcome::new("Created.", done.notes)))
        }
        Err(unsaved) => form_page(&visit, None, visit.form.clone(), Some(unsaved)),
    }
}

pub(crate) async fn ask_edit(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    scene.require(Need::GetQueue)?;
    let form = Form::filled_in(&scene.queue.info.settings);
    form_page(&visit, Some(scene), form, None)
}

pub(crate) async fn edit(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    scene.require(Need::GetQueue)?;
    let (queue, service) = (&scene.queue, visit.service());
    let edits = visit.form.edits(&queue.info.settings);
    let attempt = async {
        let settings = visit.form.changes(&queue.info.settings, service.rules())?;
        if settings.is_empty() {
            return Ok(Outcome::new("Nothing was changed.", Vec::new()));
        }
        let conditions = Conditions {
            // What the edits were compared with.
            if_revision: Some(queue.info.revision.number.to_string()),
            is_confirmed: visit.form.has("confirm") && visit.form.get("counted") == edits,
            ..Conditions::default()
        };
        let change = QueueChange { settings, ..QueueChange::default() };
        let done = service.update_queue(&visit.caller, queue.address(), change, conditions).await?;
        Ok(Outcome::new("Saved.", done.notes))
    };
    match attempt.await {
        Ok(outcome) => Ok(visit.go_to(&queue.url(), outcome)),
        Err(unsaved) => {
            let form = visit.form.brought_up_to(&queue.info.settings).with("counted", &edits);
            form_page(&visit, Some(scene), form, Some(unsaved))
        }
    }
}
