//! Pausing, resuming, disabling, enabling and deleting a group.

use fanq_access::Operation as Need;
use fanq_model::GroupInfo;
use fanq_model::settings::{Patch, Value};
use fanq_service::{Conditions, Removal};

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::Tab;
use crate::outcomes::Outcome;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::scene::Scene;
use crate::show::words::{self, counted};

const KEEP: &str = "keep-unmatched";

fn confirmation(visit: &PageRequest, scene: &Scene, action: &'static str) -> Confirm {
    let question = format!("{action} the group {}?", words::group_name(scene.group()));
    Confirm::new(visit.frame_of(scene, Tab::Groups), scene.queue.groups_url(), action, question)
}

async fn switch(visit: PageRequest, setting: &str, is_on: bool, notice: &str) -> PageResult {
    let scene = visit.scene().await?;
    let (at, change) = (
        scene.queue.group_address(visit.in_path("group")),
        Patch::default().with(setting, Value::Flag(is_on)),
    );
    let done =
        visit.service().update_group(&visit.caller, at, change, Conditions::default()).await?;
    Ok(visit.go_to(&scene.queue.groups_url(), Outcome::new(notice, done.notes)))
}

pub(crate) async fn ask_pause(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    scene.require_on(Need::UpdateConsumerGroup, scene.group())?;
    let counts = scene.counts_of(scene.group()).map(|it| {
        let (waiting, leased) =
            (it.live.stats.waiting + it.live.stats.delayed, it.live.stats.leased);
        format!(
            " It has {} waiting, and {} in flight that can still be settled.",
            counted(waiting, "message"),
            words::count(leased)
        )
    });
    let consequence = format!(
        "It goes on collecting messages, and delivers none until it is resumed.{}",
        counts.unwrap_or_default()
    );
    Confirm { consequence, is_destructive: false, ..confirmation(&visit, &scene, "Pause") }.show()
}

pub(crate) async fn pause(visit: PageRequest) -> PageResult {
    switch(visit, "paused", true, "Paused.").await
}

pub(crate) async fn resume(visit: PageRequest) -> PageResult {
    switch(visit, "paused", false, "Resumed.").await
}

pub(crate) async fn enable(visit: PageRequest) -> PageResult {
    switch(visit, "enabled", true, "Enabled.").await
}

/// A sentence on the messages that no group will take once this one does not, if they are then lost.
fn loss_without_group(scene: &Scene) -> Option<String> {
    let own = scene.group();
    let is_other = |it: &&std::sync::Arc<GroupInfo>| {
        it.id != own.id && it.settings.enabled && scene.shows_settings_of(it)
    };
    let others = Vec::from_iter(scene.sight.groups.iter().filter(is_other));
    let is_harmless = !own.settings.enabled
        || scene.queue.info.settings.keep_unmatched
        || others.iter().any(|other| other.settings.filter.is_empty());
    let which = match others.is_empty() && scene.may(Need::ListConsumerGroups) {
        true => "This is the last enabled group, so every message that is published",
        false => "A message that matches no other group's filter",
    };
    let fate = match scene.queue.info.settings.history {
        Some(_) => "will reach only the history",
        None => "will be lost",
    };
    (!is_harmless)
        .then(|| format!(" {which} {fate}, although its publisher is told that it was accepted."))
}

pub(crate) async fn ask_disable(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    scene.require_on(Need::UpdateConsumerGroup, scene.group())?;
    let (mut confirm, loss) = (confirmation(&visit, &scene, "Disable"), loss_without_group(&scene));
    if loss.is_some() && scene.may(Need::UpdateQueue) {
        confirm.choices = vec![(KEEP, "Keep such messages, so that they can be redriven".into())];
        confirm.form = Form::default().ticked(KEEP, true);
    }
    confirm.consequence = format!(
        "It keeps its backlog, but delivers nothing, and misses every message that is published until \
         it is enabled. To stop only its deliveries, pause it instead.{}",
        loss.unwrap_or_default()
    );
    confirm.show()
}

pub(crate) async fn disable(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let at = scene.queue.group_address(visit.in_path("group"));
    visit.service().disable_group(&visit.caller, at, visit.form.has(KEEP)).await?;
    Ok(visit.go_to(&scene.queue.groups_url(), Outcome::new("Disabled.", Vec::new())))
}

/// As in "3 messages and 1 dead letter".
async fn remove(visit: &PageRequest, scene: &Scene, is_dry_run: bool) -> PageResult<String> {
    let (at, conditions) = (
        scene.queue.group_address(visit.in_path("group")),
        Conditions { is_dry_run, ..Conditions::default() },
    );
    let Removal { messages, dead_letters, .. } =
        visit.service().delete_group(&visit.caller, at, conditions).await?.removed;
    Ok(format!("{} and {}", counted(messages, "message"), counted(dead_letters, "dead letter")))
}

pub(crate) async fn ask_delete(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let (held, loss) =
        (remove(&visit, &scene, true).await?, loss_without_group(&scene).unwrap_or_default());
    let consequence = format!("Its {held} go with it. This cannot be undone.{loss}");
    Confirm { consequence, ..confirmation(&visit, &scene, "Delete") }.show()
}

pub(crate) async fn delete(visit: PageRequest) -> PageResult {
    let scene = visit.scene().await?;
    let notice = format!("Deleted, with {}.", remove(&visit, &scene, false).await?);
    Ok(visit.go_to(&scene.queue.groups_url(), Outcome::new(notice, Vec::new())))
}
