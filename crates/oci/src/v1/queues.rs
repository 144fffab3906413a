//! A queue as fanq sees it: its cell, its own settings, its AMQP side, its tags and its consumers.

use std::time::Duration;

use fanq_broker::Cell;
use fanq_engine::{Backoff, Declaration, GroupReport, Overflow, QueueReport, TagReport};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;
use crate::tags::TagSummary;

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct QueueView {
    id: String,
    cell: String,
    /// The attribute that holds a message's tag.
    tag_header: Option<String>,
    /// `word` or `contains`.
    tag_match: &'static str,
    /// Whether messages that no group takes are kept.
    keep_unmatched: bool,
    /// Past this size the oldest of them are dropped.
    max_unmatched_bytes: u64,
    /// How many of them the queue holds.
    unmatched_messages: u64,
    /// How long an `x-dedup-id` is remembered. With 0 de-duplication is off.
    dedup_window_in_seconds: u64,
    /// Publishes so far that were repeats, and so not stored.
    repeated_messages: u64,
    /// Whether a channel has one message out at a time in each group.
    ordered: bool,
    amqp: AmqpView,
    /// One for each group, the primary's first.
    backlogs: Vec<BacklogView>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct AmqpView {
    name: String,
    durable: bool,
    exclusive: bool,
    auto_delete: bool,
    /// In the form that `queue.declare` takes.
    #[schema(value_type = Object)]
    arguments: Value,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BacklogView {
    group_id: String,
    group_name: String,
    backoff: Option<BackoffView>,
    /// Messages that are not due yet, because of a delay or the backoff.
    delayed_messages: u64,
    /// Messages that a backfill has yet to judge. The group delivers once this is 0.
    backfilling_messages: u64,
    consumers: usize,
    /// The most frequent tags of the waiting messages.
    tags: Vec<TagView>,
    other_tag_messages: u64,
    /// Waiting messages whose tag no consumer takes.
    unclaimed_messages: u64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TagView {
    tag: String,
    waiting_messages: u64,
    consumers: usize,
    unclaimed: bool,
}

/// How long a message rests after a failed delivery: the least at first, doubling up to the most.
/// In a request, 0 in both turns it off.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BackoffView {
    least_in_milliseconds: u64,
    most_in_milliseconds: u64,
}

/// Show a queue's cell, settings, AMQP side, tags and consumers
#[utoipa::path(get, path = "/v1/queues/{id}", operation_id = "InspectQueue", tag = "queues",
    params(("id" = String, Path, description = "The queue's OCID")),
    responses((status = 200, description = "The queue", body = QueueView)))]
pub(super) async fn inspect(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, id) = call.api.find_queue(call.id())?;
    let report = cell.run(move |engine| engine.queue_report(id)).await??;
    // Every tag is matched against every consumer, which must not hold up other requests.
    Ok(tokio::task::spawn_blocking(move || Reply::json(&show(&cell, &report))).await?)
}

fn show(cell: &Cell, report: &QueueReport) -> QueueView {
    let (queue, settings) = (&report.info, &report.info.settings);
    let declaration = &settings.declaration;
    QueueView {
        id: cell.id().queue(queue.id).to_string(),
        cell: cell.name().to_owned(),
        tag_header: settings.tag_header.clone(),
        tag_match: settings.tag_match.unwrap_or_default().name(),
        keep_unmatched: settings.keep_unmatched,
        max_unmatched_bytes: settings.max_unmatched_bytes,
        unmatched_messages: report.unmatched.stats.waiting,
        dedup_window_in_seconds: settings.dedup_window.as_secs(),
        repeated_messages: report.repeats,
        ordered: settings.ordered,
        amqp: AmqpView {
            name: queue.name.to_string(),
            durable: !declaration.transient,
            exclusive: declaration.exclusive,
            auto_delete: declaration.auto_delete,
            arguments: show_arguments(declaration),
        },
        backlogs: report.groups.iter().map(|group| show_backlog(cell, group)).collect(),
    }
}

/// In the form that `queue.declare` takes, so that a client can repeat them.
fn show_arguments(declared: &Declaration) -> Value {
    let millis = |span: Option<Duration>| json!(span.map(|span| span.as_millis() as u64));
    let arguments = [
        ("x-queue-type", json!(declared.quorum.then_some("quorum"))),
        ("x-message-ttl", millis(declared.message_ttl)),
        ("x-expires", millis(declared.expires)),
        ("x-max-length", json!(declared.max_length)),
        ("x-max-length-bytes", json!(declared.max_length_bytes)),
        ("x-overflow", json!(declared.overflow.map(Overflow::name))),
        ("x-dead-letter-exchange", json!(declared.dead_letter_exchange)),
        ("x-dead-letter-routing-key", json!(declared.dead_letter_routing_key)),
        (
            "x-dead-letter-strategy",
            json!(declared.at_least_once.then_some(Declaration::strategy_name(true))),
        ),
        ("x-max-priority", json!(declared.max_priority)),
        ("x-single-active-consumer", json!(declared.single_active_consumer)),
        ("x-delivery-limit", json!(declared.delivery_limit)),
        ("x-consumer-timeout", millis(declared.consumer_timeout)),
    ];
    arguments.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

pub(super) fn show_backlog(cell: &Cell, group: &GroupReport) -> BacklogView {
    let tags = TagSummary::of(group);
    BacklogView {
        group_id: cell.id().group(group.info.queue, group.info.id).to_string(),
        group_name: group.info.settings.name.clone(),
        backoff: group.info.settings.backoff.map(show_backoff),
        delayed_messages: group.live.stats.delayed,
        backfilling_messages: group.backfilling,
        consumers: group.live.consumers,
        tags: tags.listed.iter().map(show_tag).collect(),
        other_tag_messages: tags.other_messages,
        unclaimed_messages: tags.unclaimed_messages,
    }
}

fn show_backoff(Backoff { least, most }: Backoff) -> BackoffView {
    BackoffView {
        least_in_milliseconds: least.as_millis() as u64,
        most_in_milliseconds: most.as_millis() as u64,
    }
}

fn show_tag(tag: &TagReport) -> TagView {
    TagView {
        tag: tag.tag.to_string(),
        waiting_messages: tag.waiting,
        consumers: tag.consumers,
        unclaimed: tag.consumers == 0,
    }
}
