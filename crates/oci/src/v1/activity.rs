//! The backlog and the running totals of every group, from which a client works out rates.

use fanq_access::{Operation, Target};
use fanq_broker::Cell;
use fanq_engine::{Engine, GroupReport, QueueReport, Stats};
use serde::Serialize;
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

#[derive(Serialize, ToSchema)]
struct ActivityList {
    items: Vec<QueueActivity>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct QueueActivity {
    id: String,
    display_name: String,
    cell: String,
    published_total: u64,
    /// Messages that no group took and the queue did not keep.
    dropped_total: u64,
    /// Messages that no group took and the queue holds now.
    unmatched: u64,
    /// The primary comes first.
    groups: Vec<GroupActivity>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GroupActivity {
    id: String,
    display_name: String,
    is_enabled: bool,
    waiting: u64,
    in_flight: u64,
    delayed: u64,
    dead: u64,
    /// Null when the group holds no live message.
    oldest_age_in_seconds: Option<f64>,
    /// AMQP consumers, and polls that are waiting now.
    consumers: usize,
    /// Redriven messages included.
    accepted_total: u64,
    delivered_total: u64,
    deleted_total: u64,
}

/// Show each group's backlog, consumers and running totals
#[utoipa::path(get, path = "/v1/activity", operation_id = "ListActivity", tag = "queues",
    params(("queueId" = Option<String>, Query, description = "Only this queue")),
    responses((status = 200, description = "By cell, then by name", body = ActivityList)))]
pub(super) async fn list(call: &Call<'_>) -> Result<Reply, ApiError> {
    let mut cells = match call.query().text("queueId") {
        Some(ocid) => {
            let (cell, id) = call.api.find_queue(&ocid)?;
            let report = cell.run(move |engine| engine.queue_report(id)).await??;
            vec![(cell, vec![report])]
        }
        None => call.api.broker.ask_every_cell(|engine| Engine::report(engine)).await?,
    };
    for (cell, queues) in &mut cells {
        queues.retain(|queue| call.caller.may(Operation::GetStats, &Target::of(cell, &queue.info)));
    }
    // Thousands of groups take a while to write out, which must not hold up other requests.
    let write = move || {
        let mut items = Vec::new();
        for (cell, queues) in &cells {
            items.extend(queues.iter().map(|queue| show_queue(cell, queue)));
        }
        items.sort_by(|a, b| (&a.cell, &a.display_name).cmp(&(&b.cell, &b.display_name)));
        Reply::of(&ActivityList { items })
    };
    Ok(tokio::task::spawn_blocking(write).await?)
}

fn show_queue(cell: &Cell, queue: &QueueReport) -> QueueActivity {
    QueueActivity {
        id: cell.id().queue(queue.info.id).to_string(),
        display_name: queue.info.settings.display_name.clone(),
        cell: cell.name().to_owned(),
        published_total: queue.published,
        dropped_total: queue.dropped,
        unmatched: held(queue.unmatched.stats),
        groups: queue.groups.iter().map(|group| show_group(cell, group)).collect(),
    }
}

fn show_group(cell: &Cell, group: &GroupReport) -> GroupActivity {
    let GroupReport { info, live, dead, .. } = group;
    GroupActivity {
        id: cell.id().group(info.queue, info.id).to_string(),
        display_name: info.settings.name.clone(),
        is_enabled: info.settings.enabled,
        waiting: live.stats.waiting,
        in_flight: live.stats.leased,
        delayed: live.stats.delayed,
        dead: held(dead.stats),
        oldest_age_in_seconds: live.oldest_age.map(|age| age.as_secs_f64()),
        consumers: live.consumers,
        accepted_total: live.ledger.accepted + live.ledger.redriven,
        delivered_total: live.ledger.delivered,
        deleted_total: live.ledger.deleted,
    }
}

fn held(stats: Stats) -> u64 {
    stats.waiting + stats.leased + stats.delayed
}
