//! A queue as fanq sees it: its cell, its AMQP side, its tags and its consumers.

use std::time::Duration;

use fanq_broker::Cell;
use fanq_engine::{Declaration, GroupReport, Overflow, QueueReport, TagReport};
use serde_json::{Value, json};

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;
use crate::tags::TagSummary;

pub(super) async fn inspect(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, id) = call.api.find_queue(call.id())?;
    let report = cell.run(move |engine| engine.queue_report(id)).await??;
    // Every tag is matched against every consumer, which must not hold up other requests.
    Ok(tokio::task::spawn_blocking(move || Reply::json(&show(&cell, &report))).await?)
}

fn show(cell: &Cell, report: &QueueReport) -> Value {
    let (queue, settings) = (&report.info, &report.info.settings);
    let declaration = &settings.declaration;
    json!({
        "id": cell.id().queue(queue.id).to_string(),
        "cell": cell.name(),
        "tagHeader": settings.tag_header,
        "tagMatch": settings.tag_match.unwrap_or_default().name(),
        "amqp": {
            "name": queue.name,
            "durable": !declaration.transient,
            "exclusive": declaration.exclusive,
            "autoDelete": declaration.auto_delete,
            "arguments": show_arguments(declaration),
        },
        "backlogs": report.groups.iter().map(|group| show_backlog(cell, group)).collect::<Value>(),
    })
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
        ("x-max-priority", json!(declared.max_priority)),
        ("x-single-active-consumer", json!(declared.single_active_consumer)),
        ("x-delivery-limit", json!(declared.delivery_limit)),
        ("x-consumer-timeout", millis(declared.consumer_timeout)),
    ];
    arguments.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn show_backlog(cell: &Cell, group: &GroupReport) -> Value {
    let tags = TagSummary::of(group);
    json!({
        "groupId": cell.id().group(group.info.queue, group.info.id).to_string(),
        "groupName": group.info.settings.name,
        "consumers": group.live.consumers,
        "tags": tags.listed.iter().map(show_tag).collect::<Value>(),
        "otherTagMessages": tags.other_messages,
        "unclaimedMessages": tags.unclaimed_messages,
    })
}

fn show_tag(tag: &TagReport) -> Value {
    json!({
        "tag": &*tag.tag,
        "waitingMessages": tag.waiting,
        "consumers": tag.consumers,
        "unclaimed": tag.consumers == 0,
    })
}
