//! Queues and groups as `/v1` shows them. What the caller may not read is left out.
//!
//! A queue may have thousands of groups, so its views are made off the async threads.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_access::Caller;
use fanq_broker::Cell;
use fanq_client::types::{
    AmqpView, Counts, GroupActivity, GroupFields, GroupView, HistoryView, List, QueueFields,
    QueueSummary, QueueView, Removed, Stats, TagView,
};
use fanq_engine::{GroupReport, QueueReport, TagReport};
use fanq_model::settings::{Setting, Settings};
use fanq_model::{Defaults, GroupSettings, Ocid, QueueInfo, QueueSettings};
use fanq_service::{Done, Found, Listing, Removal};
use tokio::task::spawn_blocking;

use crate::oci::capabilities;
use crate::oci::common::{Common, is_in_summary};
use crate::server::call::Call;
use crate::server::error::Handled;
use crate::time::rfc3339;

pub(crate) fn counts(stats: fanq_engine::Stats) -> Counts {
    Counts {
        visible_messages: stats.waiting,
        in_flight_messages: stats.leased,
        size_in_bytes: stats.bytes,
    }
}

fn stats(caller: &Caller, found: &Found, group: &GroupReport) -> Option<Stats> {
    found
        .shows_counts(caller, &group.info)
        .then(|| Stats { queue: counts(group.live.stats), dlq: counts(group.dead.stats) })
}

pub(super) fn summary(
    caller: &Caller,
    cell: Cell,
    report: &QueueReport,
    endpoint: &str,
) -> QueueSummary {
    let (queue, primary) = (&report.info, &report.groups[0]);
    let found = Found { cell, queue: Arc::clone(queue), group: Arc::clone(&primary.info) };
    let others = report.groups[1..].iter().filter(|group| found.shows_counts(caller, &group.info));
    QueueSummary {
        resource: Common::of_queue(&found.cell, queue).resource(),
        cell: found.cell.name().into(),
        messages_endpoint: endpoint.into(),
        capabilities: queue
            .settings
            .capabilities
            .iter()
            .map(|it| capabilities::name(it).into())
            .collect(),
        stats: stats(caller, &found, primary),
        other_group_messages: others
            .map(|group| group.live.stats.held() + group.dead.stats.held())
            .sum(),
        settings: QueueFields::of(&queue.settings, is_in_summary),
    }
}

pub(super) async fn queue(call: &Call, found: Found) -> Handled<QueueView> {
    let (report, caller, messages_endpoint) =
        (found.queue_report().await?, call.caller.clone(), call.endpoint());
    let origins = origins(&report.info.settings, &call.service().broker().config().defaults);
    let show = move || QueueView {
        origins,
        resource: Common::of_queue(&found.cell, &report.info).resource(),
        cell: found.cell.name().into(),
        messages_endpoint,
        capabilities: report.info.settings.capabilities.iter().map(capabilities::show).collect(),
        stats: stats(&caller, &found, &report.groups[0]),
        unmatched_messages: report.unmatched.stats.waiting,
        repeated_messages: report.repeats,
        history: report.history.map(|it| HistoryView {
            messages: it.messages,
            size_in_bytes: it.bytes,
            complete_since: rfc3339(it.complete_since),
            dropped_for_size: it.over_size,
            dropped_for_disk: it.for_disk,
        }),
        amqp: amqp(&report.info),
        backlogs: report
            .groups
            .iter()
            .map(|it| group(&caller, &found, it, found.shows_group(&caller, &it.info)))
            .collect(),
        notes: Vec::new(),
        removed_messages: None,
        settings: QueueFields::of(&report.info.settings, |_| true),
    };
    Ok(spawn_blocking(show).await?)
}

fn origins(settings: &QueueSettings, defaults: &Defaults) -> BTreeMap<String, String> {
    let unasked = defaults.unasked(settings);
    let origin =
        |row: &Setting<_>| Some((row.name.into(), settings.describe_origin(row, &unasked)?));
    QueueSettings::TABLE.iter().filter_map(origin).collect()
}

fn amqp(queue: &QueueInfo) -> AmqpView {
    let settings = &queue.settings;
    AmqpView {
        name: queue.name.clone(),
        durable: !settings.declaration.transient,
        exclusive: settings.declaration.exclusive,
        auto_delete: settings.declaration.auto_delete,
        arguments: settings.expected_arguments(),
    }
}

/// `found` is any group of the same queue.
pub(super) fn group(
    caller: &Caller,
    found: &Found,
    group: &GroupReport,
    shows_settings: bool,
) -> GroupView {
    let (tags, resource) = (&group.tags, Common::of_group(&found.cell, &group.info).resource());
    let tag = |it: &TagReport| TagView {
        tag: it.tag.to_string(),
        waiting_messages: it.waiting,
        consumers: it.consumers as u64,
        unclaimed: it.consumers == 0,
    };
    GroupView {
        queue_id: found.queue_ocid().to_string(),
        group_id: resource.id.clone(),
        group_name: group.info.settings.name.clone(),
        resource,
        stats: stats(caller, found, group),
        delayed_messages: group.live.stats.delayed,
        backfilling_messages: group.backfilling,
        consumers: group.live.consumers as u64,
        tags: tags.listed.iter().map(tag).collect(),
        other_tag_messages: tags.other_messages,
        unclaimed_messages: tags.unclaimed_messages,
        notes: Vec::new(),
        settings: GroupFields::of(&group.info.settings, |row| {
            shows_settings || GroupSettings::OF_ANY_QUEUE.contains(&row.name)
        }),
    }
}

pub(super) fn activity(cell: &Cell, queue: &QueueReport) -> fanq_client::types::QueueActivity {
    let group = |GroupReport { info, live, dead, .. }: &GroupReport| GroupActivity {
        id: cell.id().group(info.queue, info.id).to_string(),
        display_name: info.settings.name.clone(),
        is_enabled: info.settings.enabled,
        is_paused: info.settings.paused,
        waiting: live.stats.waiting,
        in_flight: live.stats.leased,
        delayed: live.stats.delayed,
        dead: dead.stats.held(),
        oldest_age_in_seconds: live.oldest_age.map(|age| age.as_secs_f64()),
        consumers: live.consumers as u64,
        accepted_total: live.ledger.accepted + live.ledger.redriven,
        delivered_total: live.ledger.delivered,
        deleted_total: live.ledger.deleted,
    };
    fanq_client::types::QueueActivity {
        id: cell.id().queue(queue.info.id).to_string(),
        display_name: queue.info.settings.display_name.clone(),
        cell: cell.name().to_owned(),
        published_total: queue.published,
        dropped_total: queue.dropped,
        unmatched: queue.unmatched.stats.held(),
        groups: queue.groups.iter().map(group).collect(),
    }
}

/// `id` and `name` are of what was deleted or purged.
pub(super) fn removed(id: Ocid, name: &str, done: &Done) -> Removed {
    let Removal { messages, dead_letters, unmatched, history } = done.removed;
    let (id, display_name, notes) = (id.to_string(), name.into(), done.notes.clone());
    Removed {
        id,
        display_name,
        messages,
        dead_letters,
        unmatched_messages: unmatched,
        history_messages: history,
        notes,
    }
}

pub(super) fn list<T>(
    Listing { mut items, missing }: Listing<T>,
    order: impl FnMut(&T, &T) -> Ordering,
) -> List<T> {
    items.sort_by(order);
    List { items, unavailable_cells: missing }
}
