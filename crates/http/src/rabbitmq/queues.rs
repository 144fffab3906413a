//! The routes of queues. A consumer group is listed as AMQP names it, `QUEUE/GROUP`.

use fanq_engine::{Flow, QueueStatus};
use fanq_service::Effect;
use fanq_topology::rabbitmq::{Fields, read};
use serde::Serialize;
use serde_json::{Map, Value as Json};

use super::answer::{Answer, Counters, Failure, done};
use super::listing::Item;
use super::request::Request;

/// What the table of messages has for each.
const MEMORY_PER_MESSAGE: u64 = 24;

#[derive(Serialize)]
struct Shown<'a> {
    name: &'a str,
    vhost: &'a str,
    node: &'a str,
    r#type: &'a str,
    state: &'a str,
    durable: bool,
    auto_delete: bool,
    exclusive: bool,
    arguments: Map<String, Json>,
    policy: Option<&'a str>,
    operator_policy: Option<&'a str>,
    effective_policy_definition: &'a Map<String, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delivery_limit: Option<Json>,
    consumers: usize,
    consumer_utilisation: f64,
    messages: u64,
    messages_ready: u64,
    messages_unacknowledged: u64,
    messages_delayed: u64,
    message_bytes: u64,
    message_bytes_ready: u64,
    message_bytes_unacknowledged: u64,
    memory: u64,
    head_message_timestamp: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    idle_since: Option<String>,
    message_stats: Counters<5>,
}

pub(super) fn flow_counters(flow: Flow) -> Counters<5> {
    Counters([
        ("publish", flow.accepted),
        ("deliver", flow.pushed),
        ("deliver_get", flow.delivered),
        ("ack", flow.acknowledged),
        ("redeliver", flow.redelivered),
    ])
}

fn item(node: &str, vhost: &str, status: &QueueStatus) -> Item {
    let (QueueStatus { stats, queue, group, .. }, name) = (status, status.name());
    let (settings, declaration) = (&queue.settings, &queue.settings.declaration);
    let [policy, operator_policy] =
        settings.applied.layers.each_ref().map(|it| it.as_ref().map(|it| &*it.0));
    let most = group.settings.max_deliveries.unwrap_or(settings.max_deliveries);
    let shown = Shown {
        name: &name,
        vhost,
        node,
        r#type: declaration.queue_type(),
        state: "running",
        durable: !declaration.transient,
        auto_delete: declaration.auto_delete,
        exclusive: declaration.exclusive,
        arguments: settings.shown_arguments(),
        policy,
        operator_policy,
        effective_policy_definition: &status.policy_definition,
        delivery_limit: declaration
            .quorum
            .then(|| most.checked_sub(1).map_or("unlimited".into(), Json::from)),
        consumers: status.consumers,
        consumer_utilisation: f64::from(status.consumers > 0 && stats.waiting == 0),
        messages: stats.waiting + stats.leased,
        messages_ready: stats.waiting,
        messages_unacknowledged: stats.leased,
        messages_delayed: stats.delayed,
        message_bytes: status.body_bytes,
        message_bytes_ready: status.body_bytes - status.leased_body_bytes,
        message_bytes_unacknowledged: status.leased_body_bytes,
        memory: stats.held() * MEMORY_PER_MESSAGE,
        head_message_timestamp: status.oldest.map(|it| it.0 / 1000),
        idle_since: status.idle_since.map(crate::time::rfc3339),
        message_stats: flow_counters(status.flow),
    };
    Item::new(vhost, &name, &shown)
}

pub(super) async fn list(it: Request<'_>, host: Option<&str>) -> Answer {
    let share = async |cells| {
        let (statuses, node) = (it.service().queue_statuses(&it.0.caller, cells).await, it.node());
        tokio::task::block_in_place(|| {
            statuses.map(|(cell, status)| item(&node, cell.name(), &status))
        })
    };
    it.list(it.gather(host, share).await?)
}

pub(super) async fn show(it: Request<'_>, host: &str, name: &str) -> Answer {
    let status = it.service().queue_status(&it.0.caller, &it.cell(host).await?, name).await?;
    it.one(status.map(|status| item(&it.node(), host, &status)))
}

pub(super) async fn declare(it: Request<'_>, host: &str, name: &str) -> Answer {
    let mut session = it.session(host).await?;
    done(session.declare_queue(read::queue(name, Fields(&it.body()?), it.within(host))?).await?)
}

pub(super) async fn delete(it: Request<'_>, host: &str, name: &str, only_contents: bool) -> Answer {
    let mut session = it.session(host).await?;
    match session.has_queue(name).await? {
        false => return Err(Failure::not_found()),
        true if only_contents => session.purge(name).await?,
        true => session.delete_queue(name, it.is_on("if-unused"), it.is_on("if-empty")).await?,
    }
    done(Effect::Deleted)
}
