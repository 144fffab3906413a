//! OCI's operations on consumer groups.

use fanq_access::Operation as Need;
use fanq_client::types::GroupFields;
use fanq_cluster::Key;
use fanq_engine::Operation;
use fanq_model::bounds::Bounds;
use fanq_model::settings::{Setting, Value};
use fanq_model::{GroupSettings, Ocid, Resource};
use fanq_service::{Address, Conditions, Found, NewGroup};
use serde_json::Value as Json;

use super::change::{self, accepted, conditions};
use crate::oci::common::{Common, is_in_summary, is_shown};
use crate::oci::listing::ListQuery;
use crate::server::call::Call;
use crate::server::error::Handled;
use crate::server::reply::Reply;

pub(super) async fn create(call: &Call) -> Handled {
    let document = call.json()?;
    let body = document.object()?;
    let queue = body.required("queueId")?.text()?;
    call.go_to(Ocid::cell_of(queue).map(Key::Id)).await?;
    body.required("displayName")?;
    let settings = change::settings(call, &document, &[])?;
    if settings.get("max-deliveries") == Some(&Value::Unset) {
        body.required("deadLetterQueueDeliveryCount")?
            .integer(Bounds::DELIVERIES.in_force(call.service().rules().oci_limits))?;
    }
    let new = NewGroup {
        settings,
        backfill: body.optional("backfill", |field| field.flag())?.unwrap_or_default(),
    };
    let conditions = Conditions {
        retry: change::retry_token(call, Operation::CreateGroup, &document)?,
        ..conditions(call)
    };
    Ok(accepted(
        &call
            .service()
            .create_group(&call.caller, Address::queue_id(queue), new, conditions)
            .await?,
    ))
}

fn show(found: &Found, is_shown: fn(&Setting<GroupSettings>) -> bool) -> Json {
    let mut shown = Common::of_group(&found.cell, &found.group)
        .show(GroupFields::of(&found.group.settings, is_shown).0);
    shown["queueId"] = found.queue_ocid().to_string().into();
    shown
}

pub(super) async fn get(call: &Call) -> Handled {
    let found = call
        .service()
        .find(&call.caller, Need::GetConsumerGroup, Address::group_id(call.id()))
        .await?;
    Ok(Reply::json(&show(&found, is_shown)).with_header("etag", change::etag(found.group.revision)))
}

pub(super) async fn list(call: &Call) -> Handled {
    let queue = call.query().text("queueId");
    call.go_to(queue.as_deref().and_then(Ocid::cell_of).map(Key::Id)).await?;
    call.caller
        .check_somewhere(Need::ListConsumerGroups, call.query().text("compartmentId").as_deref())?;
    let asked = ListQuery::asked(call.query())?;
    let share = async |cells, only| {
        let groups = call.service().groups(&call.caller, cells, only).await;
        let groups = groups.retain(|it| asked.includes(&Common::of_group(&it.cell, &it.group)));
        asked.paging.share(
            groups,
            |it| Common::of_group(&it.cell, &it.group).key(),
            |it| show(it, is_in_summary),
        )
    };
    // `queueId` is a filter like the others, so a queue that is not there just has no groups.
    asked.paging.merge(match queue.map(|ocid| call.service().ocid(&ocid)) {
        Some(Some((cell, Ocid { resource: Resource::Queue(id), .. }))) => {
            share(vec![cell], Some(id)).await
        }
        Some(_) => Vec::new().into(),
        None => call.scatter().list(None, |cells| share(cells, None)).await?,
    })
}

pub(super) async fn update(call: &Call) -> Handled {
    let (at, settings) =
        (Address::group_id(call.id()), change::settings(call, &call.json()?, &[])?);
    Ok(accepted(&call.service().update_group(&call.caller, at, settings, conditions(call)).await?))
}

pub(super) async fn delete(call: &Call) -> Handled {
    Ok(accepted(
        &call
            .service()
            .delete_group(&call.caller, Address::group_id(call.id()), conditions(call))
            .await?,
    ))
}
