//! Creating and editing a group.

use askama::Template;
use fanq_access::Operation as Need;
use fanq_model::GroupSettings;
use fanq_service::{Conditions, NewGroup};

use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::outcomes::Outcome;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::scene::Scene;
use crate::settings::{Input, Unsaved, inputs};
use crate::show::words;

#[derive(Template)]
#[template(path = "group_form.html")]
struct Page {
    frame: Frame,
    scene: Scene,
    is_new: bool,
    form: Form,
    refusal: Option<Problem>,
}

impl Page {
    fn show(visit: &PageRequest, scene: Scene, form: Form, unsaved: Option<Unsaved>) -> PageResult {
        let (frame, is_new) =
            (visit.frame_of(&scene, Tab::Groups), visit.in_path("group").is_empty());
        let page = Self { frame, scene, is_new, form, refusal: unsaved.map(Into::into) };
        show_form(&page, page.refusal.as_ref())
    }

    fn is_primary(&self) -> bool {
        !self.is_new && self.scene.group().is_primary()
    }

    fn is_read_only(&self) -> bool {
        !self.is_new && !self.scene.may_on(Need::UpdateConsumerGroup, self.scene.group())
    }

    /// The name and the filter have places of their own, and buttons enable and pause the group.
    fn inputs(&self) -> Vec<Input> {
        inputs::<GroupSettings>(|row| match self.is_primary() {
            true => row.name == "backoff",
            false => !["name", "filter", "enabled", "paused"].contains(&row.name),
        })
    }
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    visit
        .caller
        .check_somewhere(Need::CreateConsumerGroup, None)
        .map_err(fanq_service::Error::from)?;
    Page::show(&visit, scene, Form::default(), None)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    let (scene, service) = (visit.scene().await?, visit.service());
    let attempt = async {
        let settings = visit.form.changes(&GroupSettings::new(""), service.rules())?;
        let new = NewGroup { settings, backfill: visit.form.has("backfill") };
        Ok(service
            .create_group(&visit.caller, scene.queue.address(), new, Conditions::default())
            .await?)
    };
    match attempt.await {
        Ok(done) => {
            Ok(visit.go_to(&scene.queue.groups_url(), Outcome::new("Created.", done.notes)))
        }
        Err(unsaved) => Page::show(&visit, scene, visit.form.clone(), Some(unsaved)),
    }
}

async fn readable(visit: &PageRequest) -> PageResult<Scene> {
    let scene = visit.scene().await?;
    visit.service().group(&visit.caller, scene.queue.group_address(visit.in_path("group"))).await?;
    Ok(scene)
}

pub(crate) async fn ask_edit(visit: PageRequest) -> PageResult {
    let scene = readable(&visit).await?;
    let form = Form::filled_in(&scene.group().settings);
    Page::show(&visit, scene, form, None)
}

pub(crate) async fn edit(visit: PageRequest) -> PageResult {
    let (scene, service) = (readable(&visit).await?, visit.service());
    let attempt = async {
        let change = visit.form.changes(&scene.group().settings, service.rules())?;
        if change.is_empty() {
            return Ok(Outcome::new("Nothing was changed.", Vec::new()));
        }
        // What the edits were compared with.
        let if_revision = Some(scene.group().revision.number.to_string());
        let (at, conditions) = (
            scene.queue.group_address(visit.in_path("group")),
            Conditions { if_revision, ..Conditions::default() },
        );
        Ok(Outcome::new(
            "Saved.",
            service.update_group(&visit.caller, at, change, conditions).await?.notes,
        ))
    };
    match attempt.await {
        Ok(outcome) => Ok(visit.go_to(&scene.queue.groups_url(), outcome)),
        Err(unsaved) => {
            let form = visit.form.brought_up_to(&scene.group().settings);
            Page::show(&visit, scene, form, Some(unsaved))
        }
    }
}
