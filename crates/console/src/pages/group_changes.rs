//! Creating, editing, enabling, disabling and deleting a group.

use std::sync::Arc;

use askama::Template;
use fanq_engine::GroupReport;
use fanq_model::settings::{Patch, Value};
use fanq_model::{GroupInfo, GroupSettings};
use fanq_service::{Conditions, Done, NewGroup, QueueChange};

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::problem::{PageResult, Problem};
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::{go_to, show_form};
use crate::settings::{Input, inputs};
use crate::show::words::{self, counted};

#[derive(Template)]
#[template(path = "group_form.html")]
struct Page {
    frame: Frame,
    queue: Queue,
    /// `None` for a new one.
    group: Option<Arc<GroupInfo>>,
    form: Form,
    refusal: Option<Problem>,
}

impl Page {
    fn new(visit: &PageRequest, queue: Queue, group: Option<Arc<GroupInfo>>) -> Self {
        let frame = visit.frame_of(&queue, Tab::Groups);
        Self { frame, queue, group, form: visit.form.clone(), refusal: None }
    }

    fn is_primary(&self) -> bool {
        self.group.as_ref().is_some_and(|group| group.is_primary())
    }

    /// The name and the filter have places of their own, and a button enables the group.
    fn inputs(&self) -> Vec<Input> {
        let is_wanted = |name| {
            if self.is_primary() {
                GroupSettings::OF_ANY_QUEUE.contains(&name)
            } else {
                !["name", "filter", "enabled"].contains(&name)
            }
        };
        inputs::<GroupSettings>(|row| is_wanted(row.name))
    }

    fn after(self, outcome: Result<Done, fanq_service::Error>, what: &str) -> PageResult {
        match outcome.map_err(Problem::from) {
            Ok(done) => Ok(go_to(&list_of(&self.queue), what, &done)),
            Err(refusal) => {
                show_form(&Self { refusal: Some(refusal.clone()), ..self }, Some(&refusal))
            }
        }
    }
}

fn list_of(queue: &Queue) -> String {
    queue.url() + "/groups"
}

async fn update(
    visit: &PageRequest,
    queue: &Queue,
    change: Patch<GroupSettings>,
) -> Result<Done, fanq_service::Error> {
    visit
        .service()
        .update_group(
            &visit.caller,
            queue.group_address(visit.in_path("group")),
            change,
            Conditions::default(),
        )
        .await
}

pub(crate) async fn ask_new(visit: PageRequest) -> PageResult {
    show_form(&Page::new(&visit, visit.queue().await?, None), None)
}

pub(crate) async fn create(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let attempt = async {
        let settings = visit.form.changes(&GroupSettings::new(""), visit.service().rules())?;
        let new = NewGroup { settings, backfill: visit.form.has("backfill") };
        visit
            .service()
            .create_group(&visit.caller, queue.address(), new, Conditions::default())
            .await
    };
    let outcome = attempt.await;
    Page::new(&visit, queue, None).after(outcome, "created")
}

pub(crate) async fn ask_edit(visit: PageRequest) -> PageResult {
    let (queue, group) = visit.group().await?;
    show_form(
        &Page { form: Form::filled_in(&group.settings), ..Page::new(&visit, queue, Some(group)) },
        None,
    )
}

pub(crate) async fn edit(visit: PageRequest) -> PageResult {
    let (queue, group) = visit.group().await?;
    let attempt = async {
        update(&visit, &queue, visit.form.changes(&group.settings, visit.service().rules())?).await
    };
    let outcome = attempt.await;
    Page::new(&visit, queue, Some(group)).after(outcome, "saved")
}

async fn switch(visit: &PageRequest, queue: &Queue, is_on: bool) -> PageResult {
    let done = update(visit, queue, Patch::default().with("enabled", Value::Flag(is_on))).await?;
    Ok(go_to(&list_of(queue), "saved", &done))
}

pub(crate) async fn enable(visit: PageRequest) -> PageResult {
    switch(&visit, &visit.queue().await?, true).await
}

fn confirmation(
    visit: &PageRequest,
    queue: &Queue,
    group: &GroupInfo,
    action: &'static str,
) -> Confirm {
    let question = format!("{action} the group {}?", words::group_name(group));
    Confirm::new(visit.frame_of(queue, Tab::Groups), list_of(queue), action, question)
}

pub(crate) async fn ask_disable(visit: PageRequest) -> PageResult {
    let (queue, group) = visit.group().await?;
    let mut confirm = confirmation(&visit, &queue, &group, "Disable");
    confirm.consequence =
        "It keeps its backlog, but takes and delivers nothing until it is enabled.".into();
    if group.is_primary() && !queue.info.settings.keep_unmatched {
        confirm.consequence += " Without the primary group, a message that matches no other group's \
                                filter will be lost, although its publisher is told that it was accepted.";
        confirm.choices =
            vec![("keep-unmatched", "Keep such messages, so that they can be redriven")];
        confirm.form = Form::default().ticked("keep-unmatched", true);
    }
    confirm.show()
}

pub(crate) async fn disable(visit: PageRequest) -> PageResult {
    let (queue, _) = visit.group().await?;
    // First, so that no message falls between the two changes.
    if visit.form.has("keep-unmatched") {
        let change = QueueChange {
            settings: Patch::default().with("keep-unmatched", Value::Flag(true)),
            ..QueueChange::default()
        };
        visit
            .service()
            .update_queue(&visit.caller, queue.address(), change, Conditions::default())
            .await?;
    }
    switch(&visit, &queue, false).await
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    let (queue, found) = visit.find(visit.in_path("group")).await?;
    let GroupReport { live, dead, .. } = found.group_report().await?;
    let (live, dead) =
        (counted(live.stats.held(), "message"), counted(dead.stats.held(), "dead letter"));
    let consequence = format!("Its {live} and {dead} go with it. This cannot be undone.");
    Confirm { consequence, ..confirmation(&visit, &queue, &found.group, "Delete") }.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let queue = visit.queue().await?;
    let at = queue.group_address(visit.in_path("group"));
    Ok(go_to(
        &list_of(&queue),
        "deleted",
        &visit.service().delete_group(&visit.caller, at, Conditions::default()).await?,
    ))
}
