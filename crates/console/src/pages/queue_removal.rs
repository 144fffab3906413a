//! Purging and deleting a queue. A message counts once, however many groups hold it.

use axum::response::{IntoResponse, Redirect};
use fanq_model::Side;
use fanq_service::{Conditions, Done, PurgeScope};

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::Tab;
use crate::outcomes::Outcome;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::scene::Scene;
use crate::show::words::counted;

/// The field, the noun, and what more its label says.
const SIDES: [(Side, &str, &str, &str); 3] = [
    (Side::Live, "live", "message", ", waiting, delayed or in flight"),
    (Side::Dead, "dead", "dead letter", ""),
    (Side::Unmatched, "unmatched", "unmatched message", ""),
];

fn dry_run(is_dry_run: bool) -> Conditions {
    Conditions { is_dry_run, ..Conditions::default() }
}

async fn purge_sides(
    visit: &PageRequest,
    scene: &Scene,
    sides: Vec<Side>,
    is_dry_run: bool,
) -> PageResult<Done> {
    let scope = PurgeScope { is_every_group: true, sides, channels: None };
    Ok(visit
        .service()
        .purge(&visit.caller, scene.queue.address(), scope, dry_run(is_dry_run))
        .await?)
}

fn confirmation(visit: &PageRequest, scene: &Scene, action: &'static str) -> Confirm {
    let (frame, back) = (visit.frame_of(scene, Tab::Settings), scene.queue.url() + "/settings");
    Confirm::new(frame, back, action, format!("{action} {}?", scene.queue.name()))
}

/// As in "It holds 3 messages in all".
fn holds(done: &mut Done) -> String {
    let copies = done.removed.total();
    match done.removed_ids.count() {
        messages if messages >= copies => {
            format!("It holds {} in all", counted(messages, "message"))
        }
        messages => format!(
            "It holds {} in all, of which its groups have {} copies",
            counted(messages, "message"),
            crate::show::words::count(copies - done.removed.unmatched)
        ),
    }
}

async fn purge_page(
    visit: &PageRequest,
    scene: &Scene,
    form: Form,
    refusal: Option<Problem>,
) -> PageResult {
    let mut choices = Vec::new();
    for (side, name, noun, more) in SIDES {
        let count = purge_sides(visit, scene, vec![side], true).await?.removed_ids.count();
        choices.push((name, format!("{}{more}", counted(count, noun))));
    }
    let held = holds(&mut purge_sides(visit, scene, Side::ALL.into(), true).await?);
    let afterwards = match scene.queue.info.settings.history {
        Some(_) => "Only a replay from its history can undo a purge.",
        None => "A purge cannot be undone.",
    };
    let consequence = format!("{held}. {afterwards}");
    Confirm { consequence, choices, form, refusal, ..confirmation(visit, scene, "Purge") }.show()
}

pub(crate) async fn ask_purge(visit: PageRequest) -> PageResult {
    purge_page(&visit, &visit.scene().await?, Form::default().ticked("live", true), None).await
}

pub(crate) async fn purge(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let ticked = SIDES.into_iter().filter(|(_, name, ..)| visit.form.has(name));
    let purged = match Vec::from_iter(ticked.map(|(side, ..)| side)) {
        sides if sides.is_empty() => Err(Problem::invalid("Tick what is to be purged.")),
        sides => purge_sides(&visit, &scene, sides, false).await,
    };
    match purged {
        Ok(mut done) => {
            let notice = format!("Purged {}.", counted(done.removed_ids.count(), "message"));
            Ok(visit.go_to(&scene.queue.url(), Outcome::new(notice, done.notes)))
        }
        Err(refusal) => purge_page(&visit, &scene, visit.form.clone(), Some(refusal)).await,
    }
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let mut done =
        visit.service().delete_queue(&visit.caller, scene.queue.address(), dry_run(true)).await?;
    let kinds = [
        (done.removed.dead_letters, "its dead letters"),
        (done.removed.unmatched, "its unmatched messages"),
        (done.removed.history, "its history"),
    ];
    let kinds =
        Vec::from_iter(kinds.into_iter().filter(|(count, _)| *count > 0).map(|(_, kind)| kind));
    let counting = if kinds.is_empty() {
        String::new()
    } else {
        format!(" That counts {}.", kinds.join(" and "))
    };
    let consequence =
        format!("{}.{counting} They go with it, and this cannot be undone.", holds(&mut done));
    Confirm { consequence, ..confirmation(&visit, &scene, "Delete") }.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let mut done =
        visit.service().delete_queue(&visit.caller, scene.queue.address(), dry_run(false)).await?;
    Ok(Redirect::to(&format!("/console?done=deleted&removed={}", done.removed_ids.count()))
        .into_response())
}
