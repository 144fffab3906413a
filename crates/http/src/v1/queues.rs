//! The routes of queues.

use fanq_access::Operation as Need;
use fanq_broker::Cell;
use fanq_client::types::{
    ActivityQuery, ChangeQuery, InCell, List, Nothing, Purge, QueueActivity, QueueFields,
    QueueQuery, QueueSummary, QueueView, RemovalQuery, Removed,
};
use fanq_cluster::Key;
use fanq_engine::QueueReport;
use fanq_model::settings::InOci;
use fanq_service::{Conditions, NewQueue, PurgeScope, QueueChange};
use serde_json::Value as Json;
use tokio::task::block_in_place;

use super::views;
use crate::input::choose;
use crate::oci::capabilities::{self, name_the_field};
use crate::server::call::Call;
use crate::server::error::{ApiError, Handled};
use crate::v1::messages::SIDES;

pub(super) async fn list(
    call: &Call,
    query: QueueQuery,
    _: Nothing,
) -> Handled<List<QueueSummary>> {
    call.caller.check_somewhere(Need::ListQueues, query.compartment_id.as_deref())?;
    let is_wanted = |(_, report): &(Cell, QueueReport)| {
        let settings = &report.info.settings;
        query.compartment_id.as_ref().is_none_or(|it| *it == settings.compartment)
            && query.display_name.as_ref().is_none_or(|it| *it == settings.display_name)
    };
    let share = async |cells| {
        let (reports, endpoint) =
            (call.service().reports(&call.caller, Need::ListQueues, cells).await, call.endpoint());
        reports
            .retain(is_wanted)
            .map(|(cell, report)| views::summary(&call.caller, cell, &report, &endpoint))
    };
    fn key(queue: &QueueSummary) -> impl Ord {
        (queue.settings.0.get("displayName").and_then(Json::as_str), &queue.resource.time_created)
    }
    Ok(views::list(call.scatter().list(query.cell.as_deref(), share).await?, |one, other| {
        key(one).cmp(&key(other))
    }))
}

fn read_change(
    call: &Call,
    QueueFields(mut members): QueueFields,
    is_update: bool,
) -> Result<QueueChange, ApiError> {
    // As an answer shows it.
    if let Some(retention) = members.get_mut("retentionInSeconds").filter(|seconds| **seconds == 0)
    {
        *retention = false.into();
    }
    let settings = call.settings(&members, &["capabilities"])?;
    match members.contains_key("capabilities") {
        true => capabilities::with_those_of(call, settings, is_update),
        false => Ok(QueueChange { settings, ..QueueChange::default() }),
    }
}

pub(super) async fn create(
    call: &Call,
    InCell { cell }: InCell,
    fields: QueueFields,
) -> Handled<QueueView> {
    let new = NewQueue { cell, change: read_change(call, fields, false)? };
    call.go_to(Some(new.cell.as_deref().map_or(Key::Compartment(new.compartment()), Key::Name)))
        .await?;
    let done = call.service().create_queue(&call.caller, new, Conditions::default()).await;
    views::queue(call, done.map_err(name_the_field)?.found).await
}

pub(super) async fn show(call: &Call, query: InCell, _: Nothing) -> Handled<QueueView> {
    let at = call.address(&query.cell).await?;
    views::queue(call, call.service().find(&call.caller, Need::GetQueue, at).await?).await
}

pub(super) fn dry_run(asked: Option<bool>) -> Conditions {
    Conditions { is_dry_run: asked.unwrap_or_default(), ..Conditions::default() }
}

pub(super) async fn change(
    call: &Call,
    query: ChangeQuery,
    fields: QueueFields,
) -> Handled<QueueView> {
    let (change, at) = (read_change(call, fields, true)?, call.address(&query.cell).await?);
    let if_revision = crate::oci::change::conditions(call).if_revision;
    // To lower this cap is to ask that what is over it be dropped, as in OCI's UpdateQueue.
    let is_only_a_cap = change
        .settings
        .iter()
        .all(|(row, _)| row.in_oci != InOci::Ignored && row.name != "retention");
    let conditions = Conditions {
        if_revision,
        is_confirmed: query.confirm.unwrap_or(is_only_a_cap),
        ..dry_run(query.dry_run)
    };
    let done = call
        .service()
        .update_queue(&call.caller, at, change, conditions)
        .await
        .map_err(name_the_field)?;
    Ok(QueueView {
        notes: done.notes,
        removed_messages: Some(done.removed.total()),
        ..views::queue(call, done.found).await?
    })
}

pub(super) async fn delete(call: &Call, query: RemovalQuery, _: Nothing) -> Handled<Removed> {
    let at = call.address(&query.cell).await?;
    let done = call.service().delete_queue(&call.caller, at, dry_run(query.dry_run)).await?;
    if done.work.is_some() {
        call.api.traffic.forget((done.found.cell.id(), done.found.queue.id));
    }
    Ok(views::removed(done.found.queue_ocid(), &done.found.queue.settings.display_name, &done))
}

pub(super) async fn purge(call: &Call, query: RemovalQuery, purge: Purge) -> Handled<Removed> {
    let at = call.address(&query.cell).await?.group(purge.consumer_group_id.as_deref());
    let sides = purge.from.unwrap_or_else(|| vec!["live".into()]);
    let sides = sides.iter().map(|word| choose("from", word, &SIDES)).collect::<Result<_, _>>()?;
    let scope = PurgeScope {
        is_every_group: purge.all_groups.unwrap_or_default(),
        sides,
        channels: purge.channel_ids,
    };
    let done = call.service().purge(&call.caller, at, scope, dry_run(query.dry_run)).await?;
    Ok(views::removed(done.found.queue_ocid(), &done.found.queue.settings.display_name, &done))
}

pub(super) async fn activity(
    call: &Call,
    query: ActivityQuery,
    _: Nothing,
) -> Handled<List<QueueActivity>> {
    let listing = if let Some(queue) = &query.queue_id {
        let at = call.queue_called(queue, &query.cell).await?;
        let found = call.service().find_whole_queue(&call.caller, Need::GetStats, at).await?;
        vec![views::activity(&found.cell, &found.queue_report().await?)].into()
    } else {
        call.caller.check_somewhere(Need::GetStats, None)?;
        let share = async |cells| {
            let reports = call.service().reports(&call.caller, Need::GetStats, cells).await;
            // Thousands of groups take a while to write out, which must not hold up other requests.
            block_in_place(|| reports.map(|(cell, report)| views::activity(&cell, &report)))
        };
        call.scatter().list(query.cell.as_deref(), share).await?
    };
    Ok(views::list(listing, |a, b| (&a.cell, &a.display_name).cmp(&(&b.cell, &b.display_name))))
}
