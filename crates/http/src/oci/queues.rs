//! OCI's operations on queues.

use std::sync::Arc;
use std::time::Duration;

use fanq_access::Operation as Need;
use fanq_broker::Cell;
use fanq_client::types::QueueFields;
use fanq_cluster::Key;
use fanq_engine::Operation;
use fanq_model::settings::{Notation, Patch, Settings, Value};
use fanq_model::{QueueInfo, QueueSettings, Side};
use fanq_service::{Address, Conditions, Found, NewQueue, PurgeScope, QueueChange};
use serde_json::Value as Json;

use super::capabilities::{self, name_the_field};
use super::change::{self, accepted, conditions};
use crate::oci::common::{Common, is_in_summary, is_shown};
use crate::oci::listing::ListQuery;
use crate::server::call::Call;
use crate::server::error::Handled;
use crate::server::reply::Reply;

/// Oracle's default, which its clients count on. No other way of making a queue has one.
const OCI_RETENTION: Duration = Duration::from_secs(86_400);
const PURGE_TYPES: [(&str, &[Side]); 3] =
    [("NORMAL", &[Side::Live]), ("DLQ", &[Side::Dead]), ("BOTH", &[Side::Live, Side::Dead])];

pub(super) async fn create(call: &Call) -> Handled {
    let document = call.json()?;
    let body = document.object()?;
    body.required("displayName")?;
    call.go_to(Some(Key::Compartment(body.required("compartmentId")?.text()?))).await?;
    let mut settings = change::settings(call, &document, &[])?;
    let has_retention = settings.get("retention").is_some();
    // Not a retention of zero, which a client may send by mistake, and which OCI refuses.
    let keeps_forever = body.optional("keepForever", |field| match field.flag()? {
        true if has_retention => Err(field.invalid("cannot go with retentionInSeconds")),
        flag => Ok(flag),
    })?;
    if !has_retention && keeps_forever != Some(true) {
        settings = settings.with("retention", Value::Span(OCI_RETENTION));
    }
    let new = NewQueue { cell: None, change: capabilities::with_those_of(call, settings, false)? };
    let retry = change::retry_token(call, Operation::CreateQueue, &document)?;
    let done = call
        .service()
        .create_queue(&call.caller, new, Conditions { retry, ..conditions(call) })
        .await;
    Ok(accepted(&done.map_err(name_the_field)?))
}

fn show(cell: &Cell, queue: &QueueInfo, endpoint: &str, is_whole: bool) -> Json {
    let (settings, held) = (&queue.settings, queue.settings.capabilities.iter());
    let fields = QueueFields::of(settings, if is_whole { is_shown } else { is_in_summary });
    let mut shown = Common::of_queue(cell, queue).show(fields.0);
    shown["messagesEndpoint"] = endpoint.into();
    shown["capabilities"] = if is_whole {
        held.map(capabilities::show).collect()
    } else {
        held.map(capabilities::name).collect()
    };
    shown
}

pub(super) async fn get(call: &Call) -> Handled {
    let Found { cell, queue, .. } =
        call.service().find(&call.caller, Need::GetQueue, Address::queue_id(call.id())).await?;
    Ok(Reply::json(&show(&cell, &queue, &call.endpoint(), true))
        .with_header("etag", change::etag(queue.revision)))
}

pub(super) async fn list(call: &Call) -> Handled {
    let (compartment, endpoint) = (call.query().text("compartmentId"), call.endpoint());
    call.caller.check_somewhere(Need::ListQueues, compartment.as_deref())?;
    let asked = ListQuery::asked(call.query())?;
    let is_wanted = |(cell, queue): &(Cell, Arc<QueueInfo>)| {
        compartment.as_ref().is_none_or(|wanted| *wanted == queue.settings.compartment)
            && asked.includes(&Common::of_queue(cell, queue))
    };
    let share = async |cells| {
        let queues = call.service().queues(&call.caller, cells).await.retain(is_wanted);
        asked.paging.share(
            queues,
            |(cell, it)| Common::of_queue(cell, it).key(),
            |(cell, it)| show(cell, it, &endpoint, false),
        )
    };
    asked.paging.merge(call.scatter().list(call.query().text("cell").as_deref(), share).await?)
}

pub(super) async fn update(call: &Call) -> Handled {
    let document = call.json()?;
    let remedy = "is for CreateQueue; change a retention with `fanq queue update --retention`";
    document.object()?.optional("keepForever", |field| Err::<(), _>(field.invalid(remedy)))?;
    let settings = change::settings(call, &document, &["compartment", "retention"])?;
    edit(call, capabilities::with_those_of(call, settings, true)?).await
}

pub(super) async fn change_compartment(call: &Call) -> Handled {
    let compartment = call.json()?.object()?.required("compartmentId")?.text()?.into();
    let row = QueueSettings::setting("compartment");
    let settings =
        Patch::from_iter([(row, row.read(&compartment, Notation::Json, call.service().rules())?)]);
    edit(call, QueueChange { settings, ..QueueChange::default() }).await
}

async fn edit(call: &Call, change: QueueChange) -> Handled {
    let done = call
        .service()
        .update_queue(&call.caller, Address::queue_id(call.id()), change, conditions(call))
        .await;
    Ok(accepted(&done.map_err(name_the_field)?))
}

pub(super) async fn delete(call: &Call) -> Handled {
    let done = call
        .service()
        .delete_queue(&call.caller, Address::queue_id(call.id()), conditions(call))
        .await?;
    call.api.traffic.forget((done.found.cell.id(), done.found.queue.id));
    Ok(accepted(&done))
}

pub(super) async fn purge(call: &Call) -> Handled {
    let document = call.json()?;
    let body = document.object()?;
    let sides = body.required("purgeType")?.word(&PURGE_TYPES)?.to_vec();
    let channels = body.optional("channelIds", |list| {
        list.items()?
            .map(|channel| channel.text_of(call.api.limits.channel_chars).map(Into::into))
            .collect()
    })?;
    let group = body.optional("consumerGroupId", |group| group.text())?;
    let scope = PurgeScope { is_every_group: group == Some("all"), sides, channels };
    let at = Address::queue_id(call.id()).group(group.filter(|_| !scope.is_every_group));
    Ok(accepted(&call.service().purge(&call.caller, at, scope, conditions(call)).await?))
}
