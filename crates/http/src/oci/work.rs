//! Work requests. The work is done before its request is answered, so each has already succeeded.

use std::sync::Arc;

use fanq_access::Operation as Need;
use fanq_engine::WorkRequest;
use fanq_model::{CellId, Ocid};
use fanq_service::operation_name;
use serde_json::{Value, json};

use crate::oci::BASE_PATH;
use crate::oci::paging::{Key, Order, Paging};
use crate::server::call::Call;
use crate::server::error::Handled;
use crate::server::reply::Reply;
use crate::time::rfc3339;

type InCell = (CellId, Arc<WorkRequest>);

pub(super) async fn get(call: &Call) -> Handled {
    Ok(Reply::json(&show(&find(call, Need::GetWorkRequest).await?)))
}

pub(super) async fn list(call: &Call) -> Handled {
    let compartment = call.query().text("compartmentId");
    call.caller.check_somewhere(Need::ListWorkRequests, compartment.as_deref())?;
    let paging = Paging::asked(call.query(), Order::NewestFirst)?;
    let id = call.query().text("workRequestId").map(|id| Ocid::parse(&id));
    let is_wanted = |(cell, work): &InCell| {
        compartment.as_ref().is_none_or(|wanted| *wanted == work.compartment)
            && id.is_none_or(|id| id == Some(cell.work(work.id)))
    };
    let share = async |cells| {
        let all = call
            .service()
            .work_requests(&call.caller, cells)
            .await
            .map(|(cell, work)| (cell.id(), work));
        paging.share(all.retain(is_wanted), key, show)
    };
    paging.merge(call.scatter().list(None, share).await?)
}

/// Work that fails is refused with an error status, and never gets a work request.
pub(super) async fn errors(call: &Call) -> Handled {
    Paging::asked(call.query(), Order::OldestFirst)?;
    find(call, Need::ListWorkRequestErrors).await?;
    Ok(Reply::json(&json!({ "items": [] })))
}

pub(super) async fn logs(call: &Call) -> Handled {
    let paging = Paging::asked(call.query(), Order::OldestFirst)?;
    Ok(paging.reply(vec![find(call, Need::ListWorkRequestLogs).await?], key, |(cell, work)| {
        let (operation, ocid) = (operation_name(work.operation), cell.group(work.queue, work.group));
        json!({ "message": format!("{operation} of {ocid} succeeded"), "timestamp": rfc3339(work.at) })
    }))
}

async fn find(call: &Call, need: Need) -> Handled<InCell> {
    let (cell, work) = call.service().work_request(&call.caller, need, call.id()).await?;
    Ok((cell.id(), work))
}

fn key((cell, work): &InCell) -> Key<'_> {
    Key::new("", work.at, work.id.0, *cell)
}

fn show((cell, work): &InCell) -> Value {
    use fanq_engine::Operation::*;
    // Terraform's provider finds the new resource's id by these exact words.
    let (entity, action) = match work.operation {
        CreateQueue => ("queue", "CREATED"),
        UpdateQueue | MoveQueue | PurgeQueue => ("queue", "UPDATED"),
        DeleteQueue => ("queue", "DELETED"),
        CreateGroup => ("consumerGroup", "CREATED"),
        UpdateGroup => ("consumerGroup", "UPDATED"),
        DeleteGroup => ("consumerGroup", "DELETED"),
    };
    let (ocid, at) = (cell.group(work.queue, work.group), rfc3339(work.at));
    json!({
        "id": cell.work(work.id).to_string(),
        "operationType": operation_name(work.operation),
        "status": "SUCCEEDED",
        "percentComplete": 100.0,
        "compartmentId": work.compartment,
        "resources": [{
            "entityType": entity,
            "actionType": action,
            "identifier": ocid.to_string(),
            "entityUri": format!("{BASE_PATH}/{entity}s/{ocid}"),
        }],
        "timeAccepted": at,
        "timeStarted": at,
        "timeFinished": at,
    })
}
