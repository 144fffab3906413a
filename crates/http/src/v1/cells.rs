//! The routes of cells and of the cluster. Any node answers them.

use fanq_access::Operation as Need;
use fanq_client::types::{Assignment, CellChange, CellMove, CellSummary, List, NewCell, Nothing};
use fanq_cluster::{Key, Status};
use fanq_model::CellSettings;

use super::views;
use crate::forward::{self, Diverted};
use crate::server::call::Call;
use crate::server::error::{Code, Handled};

fn name(call: &Call) -> String {
    call.name("name").unwrap_or_default().into()
}

/// Not paged, since the broker caps the number of cells.
pub(super) async fn list(call: &Call, _: Nothing, _: Nothing) -> Handled<List<CellSummary>> {
    call.caller.check_somewhere(Need::ListQueues, None)?;
    let share = async |cells| {
        call.service()
            .cells(&call.caller, cells)
            .await
            .map(|(cell, queues)| CellSummary { name: cell.name().into(), queues })
    };
    Ok(views::list(call.scatter().list(None, share).await?, |one, other| one.name.cmp(&other.name)))
}

pub(super) async fn create(
    call: &Call,
    _: Nothing,
    NewCell { name, database }: NewCell,
) -> Handled<CellSummary> {
    call.service().create_cell(&call.caller, name.clone(), database).await?;
    Ok(CellSummary { name, queues: 0 })
}

pub(super) async fn change(call: &Call, done: Nothing, change: CellChange) -> Handled<Nothing> {
    let invalid = |why: &str| Code::InvalidParameter.because(why);
    match (change.database, change.default_queue_type) {
        (Some(url), None) => call.service().change_database(&call.caller, name(call), url).await?,
        (None, Some(kind)) => {
            let is_quorum = CellSettings::read_queue_type(&kind)
                .map_err(|why| invalid(&format!("defaultQueueType {why}")))?;
            call.go_to(Some(Key::Name(&name(call)))).await?;
            let change = move |it: &mut CellSettings| it.defaults_to_quorum = is_quorum;
            call.service().change_cell_settings(&call.caller, &name(call), change).await?;
        }
        _ => return Err(invalid("give either database or defaultQueueType").into()),
    }
    Ok(done)
}

pub(super) async fn delete(call: &Call, done: Nothing, _: Nothing) -> Handled<Nothing> {
    remove(call, &name(call)).await?;
    Ok(done)
}

pub(crate) async fn remove(call: &Call, name: &str) -> Result<(), Diverted> {
    // A cell that no node can open must still be deletable.
    if let Ok(Some(owner)) =
        forward::owner_of(call.service().cluster(), &call.head, Key::Name(name)).await
    {
        return Err(forward::relay(&owner, &call.head, call.body.clone().into()).await);
    }
    let cell = call.service().broker().cell_named(name);
    call.service().delete_cell(&call.caller, name.into()).await?;
    cell.inspect(|cell| call.api.traffic.forget_cell(cell.id()));
    Ok(())
}

pub(super) async fn move_to(call: &Call, done: Nothing, to: CellMove) -> Handled<Nothing> {
    call.service().move_cell(&call.caller, name(call), to.node).await?;
    Ok(done)
}

pub(super) async fn assign(call: &Call, done: Nothing, assignment: Assignment) -> Handled<Nothing> {
    call.service().assign_compartment(&call.caller, name(call), assignment.compartment_id).await?;
    Ok(done)
}

pub(super) async fn cluster(call: &Call, _: Nothing, _: Nothing) -> Handled<Status> {
    Ok(call.service().cluster_status(&call.caller).await?)
}
