//! The routes of consumer groups.

use fanq_client::types::{
    GroupFields, GroupList, GroupView, InCell, NewGroup, Nothing, RemovalQuery, Removed,
};
use fanq_service::{Conditions, Found};
use tokio::task::spawn_blocking;

use super::views;
use crate::server::call::Call;
use crate::server::error::{Code, Handled};
use crate::v1::queues::dry_run;

async fn view(call: &Call, found: Found, notes: Vec<String>) -> Handled<GroupView> {
    let (report, caller) = (found.group_report().await?, call.caller.clone());
    Ok(spawn_blocking(move || GroupView { notes, ..views::group(&caller, &found, &report, true) })
        .await?)
}

pub(super) async fn list(call: &Call, query: InCell, _: Nothing) -> Handled<GroupList> {
    let (found, groups) =
        call.service().groups_of(&call.caller, call.address(&query.cell).await?).await?;
    let (has_consumer_groups, caller) =
        (found.queue.settings.primary_options().is_some(), call.caller.clone());
    let show =
        move || groups.iter().map(|group| views::group(&caller, &found, group, true)).collect();
    Ok(GroupList { has_consumer_groups, items: spawn_blocking(show).await? })
}

pub(super) async fn create(call: &Call, query: InCell, new: NewGroup) -> Handled<GroupView> {
    let settings = call.settings(&new.settings.0, &["queueId", "backfill"])?;
    let queue = match (call.name("queue"), new.queue_id.as_deref()) {
        (Some(queue), None) | (None, Some(queue)) => call.queue_called(queue, &query.cell).await?,
        (None, None) => return Err(Code::MissingParameter.because("queueId is required").into()),
        _ => {
            return Err(Code::InvalidParameter
                .because("the path names the queue; leave queueId out")
                .into());
        }
    };
    let new = fanq_service::NewGroup { settings, backfill: new.backfill.unwrap_or_default() };
    let done = call.service().create_group(&call.caller, queue, new, Conditions::default()).await?;
    view(call, done.found, done.notes).await
}

pub(super) async fn show(call: &Call, query: InCell, _: Nothing) -> Handled<GroupView> {
    view(
        call,
        call.service().group(&call.caller, call.address(&query.cell).await?).await?,
        Vec::new(),
    )
    .await
}

pub(super) async fn change(call: &Call, query: InCell, fields: GroupFields) -> Handled<GroupView> {
    let (settings, at) = (call.settings(&fields.0, &[])?, call.address(&query.cell).await?);
    let conditions = Conditions {
        if_revision: crate::oci::change::conditions(call).if_revision,
        ..Conditions::default()
    };
    let done = call.service().update_group(&call.caller, at, settings, conditions).await?;
    view(call, done.found, done.notes).await
}

pub(super) async fn delete(call: &Call, query: RemovalQuery, _: Nothing) -> Handled<Removed> {
    let at = call.address(&query.cell).await?;
    let done = call.service().delete_group(&call.caller, at, dry_run(query.dry_run)).await?;
    Ok(views::removed(done.found.group_ocid(), &done.found.group.settings.name, &done))
}
