//! The routes of the server as a whole: its totals, its nodes and its health.

use std::sync::atomic::Ordering::Relaxed;

use axum::http::StatusCode;
use fanq_access::Tag;
use fanq_broker::Cell;
use fanq_cluster::NodeState;
use fanq_engine::{Count, Flow, Intake};
use fanq_service::{Error, Listing};
use fanq_topology::rabbitmq::RABBITMQ_VERSION;
use serde_json::{Value as Json, json};

use super::answer::{Answer, Counters, Failure, json_answer};
use super::listing::Item;
use super::queues::flow_counters;
use super::request::{Request, node_name};
use crate::metrics::process::Process;

pub(super) const CLUSTER_NAME: &str = "fanq";

/// Adds each number of `more` to its namesake.
fn add(sum: &mut Json, more: Json) {
    match (&mut *sum, more) {
        (_, Json::Object(members)) => {
            members.into_iter().for_each(|(key, it)| add(&mut sum[key], it))
        }
        (Json::Number(one), Json::Number(other)) => {
            *sum = match one.as_u64().zip(other.as_u64()) {
                Some((one, other)) => (one + other).into(),
                None => {
                    (one.as_f64().unwrap_or_default() + other.as_f64().unwrap_or_default()).into()
                }
            }
        }
        (_, more) => *sum = more,
    }
}

/// One item, for all of `cells`.
async fn totals(it: Request<'_>, cells: Vec<Cell>) -> Listing<Json> {
    let (service, caller) = (it.service(), &it.0.caller);
    let Listing { items: queues, missing } = service.queue_statuses(caller, cells.clone()).await;
    let clients = service.clients(caller, cells.clone()).await.items;
    let exchanges = service.exchange_statuses(caller, cells.clone(), None).await.items;
    let (mut flow, mut intake) = (Flow::<Count>::default(), Intake::<Count>::default());
    queues.iter().for_each(|(_, it)| flow += it.flow);
    service.intakes(caller, cells).await.items.into_iter().for_each(|(_, it)| intake += it);
    let (ready, leased) = queues
        .iter()
        .fold((0, 0), |sum, (_, it)| (sum.0 + it.stats.waiting, sum.1 + it.stats.leased));
    let mut totals = json!({
        "object_totals": {
            "connections": clients.len(),
            "channels": clients.iter().map(|(_, it)| it.sessions.len()).sum::<usize>(),
            "consumers": queues.iter().map(|(_, it)| it.consumers).sum::<usize>(),
            "exchanges": exchanges.len(),
            "queues": queues.len(),
        },
        "queue_totals": { "messages": ready + leased, "messages_ready": ready, "messages_unacknowledged": leased },
        "message_stats": flow_counters(Flow { accepted: intake.published, ..flow }),
    });
    let fates = [
        ("confirm", intake.confirmed),
        ("return_unroutable", intake.returned),
        ("drop_unroutable", intake.dropped),
    ];
    add(&mut totals["message_stats"], json!(Counters(fates)));
    Listing { items: vec![totals], missing }
}

/// With RabbitMQ's names for the protocols.
fn listeners(it: Request<'_>) -> impl Iterator<Item = (String, std::net::SocketAddr)> {
    it.0.api.host.listeners.iter().flat_map(|listener| {
        listener.addresses.iter().map(|&(address, has_tls)| match (listener.protocol, has_tls) {
            (protocol, false) => (protocol.into(), address),
            ("http", true) => ("https".into(), address),
            (protocol, true) => (format!("{protocol}/ssl"), address),
        })
    })
}

pub(super) async fn overview(it: Request<'_>) -> Answer {
    let listener = |(protocol, address): (String, std::net::SocketAddr)| json!({ "node": it.node(), "protocol": protocol, "ip_address": address.ip(), "port": address.port() });
    let mut overview = json!({
        "product_name": "fanq",
        "product_version": env!("CARGO_PKG_VERSION"),
        "rabbitmq_version": RABBITMQ_VERSION,
        "management_version": RABBITMQ_VERSION,
        "cluster_name": CLUSTER_NAME,
        "node": it.node(),
        "disable_stats": false,
        "listeners": Vec::from_iter(listeners(it).map(listener)),
    });
    it.gather(None, |cells| totals(it, cells))
        .await?
        .into_iter()
        .for_each(|part| add(&mut overview, part));
    it.one(Some(Item::of(&overview)))
}

fn has_alarms(it: Request<'_>) -> (bool, bool) {
    let broker = it.service().broker();
    let is_short_of_memory =
        broker.config().memory.shares().iter().any(|(_, share)| share.waiting() > 0);
    (is_short_of_memory, broker.cells().iter().any(|cell| cell.is_serving() && cell.storage().full))
}

fn own_node(it: Request<'_>) -> Json {
    let (broker, host, process) = (it.service().broker(), &it.0.api.host, Process::now());
    let (mem_alarm, disk_free_alarm) = has_alarms(it);
    let mut shown = json!({
        "name": it.node(),
        "running": true,
        "uptime": host.started.elapsed().unwrap_or_default().as_millis() as u64,
        "mem_used": process.resident_bytes,
        "mem_limit": host.memory_bytes,
        "mem_alarm": mem_alarm,
        "disk_free_alarm": disk_free_alarm,
        "fd_used": process.open_files,
        "fd_total": process.max_files,
        "sockets_used": host.listeners.iter().map(|it| it.census.open.load(Relaxed)).sum::<u64>(),
        "partitions": [],
    });
    if it.service().cluster().is_embedded() {
        shown["disk_free"] = broker.cells().first().map(|cell| cell.storage().free_bytes).into();
        shown["disk_free_limit"] = broker.config().min_free_bytes.into();
    }
    shown
}

/// Each node that has a cell gives its own figures, and the others are only named.
pub(super) async fn nodes(it: Request<'_>, name: Option<&str>, only_memory: bool) -> Answer {
    it.require(Tag::Monitoring)?;
    let mut nodes = it.0.scatter().list(None, async |_| vec![own_node(it)].into()).await?.items;
    if !it.service().cluster().is_embedded() {
        for node in it.service().cluster_status(&it.0.caller).await?.nodes {
            if nodes.iter().all(|known| known["name"] != node_name(&node.name)) {
                let is_running = node.state != NodeState::Silent;
                nodes.push(json!({ "name": node_name(&node.name), "running": is_running, "partitions": [] }));
            }
        }
    }
    let Some(name) = name else { return it.list(nodes.iter().map(Item::of).collect()) };
    let node = nodes.into_iter().find(|node| node["name"] == name);
    let memory = |node: Json| json!({ "memory": { "total": node["mem_used"].as_u64().unwrap_or_default() } });
    it.one(node.map(|node| Item::of(&if only_memory { memory(node) } else { node })))
}

pub(super) async fn health(it: Request<'_>, check: &[&str]) -> Answer {
    let (cluster, is_calm) = (it.service().cluster(), has_alarms(it) == (false, false));
    let (is_ok, reason) = match *check {
        ["alarms" | "local-alarms"] => (is_calm, "There are alarms in effect"),
        ["is-in-service" | "ready-to-serve-clients" | "below-node-connection-limit"] => {
            (cluster.is_healthy(), "The node is not serving; its log says why")
        }
        ["virtual-hosts"] => {
            let is_whole =
                cluster.is_healthy() && cluster.figures().is_none_or(|it| it.unserved_cells == 0);
            (is_whole, "Some virtual hosts are down")
        }
        // Any other node can take a cell over.
        ["node-is-quorum-critical"] => (true, ""),
        ["port-listener", port] => {
            (listeners(it).any(|(_, at)| port.parse() == Ok(at.port())), "No active listener")
        }
        ["protocol-listener", names] => {
            let is_on = |name: &str| listeners(it).any(|(protocol, _)| protocol == as_listed(name));
            (names.split(',').all(is_on), "No active listener")
        }
        _ => return Err(Failure::not_found()),
    };
    match is_ok {
        true => Ok(json_answer(&json!({ "status": "ok" }))),
        false => Err(Failure::with(
            StatusCode::SERVICE_UNAVAILABLE,
            &json!({ "status": "failed", "reason": reason }),
        )),
    }
}

fn as_listed(protocol: &str) -> String {
    match protocol.to_ascii_lowercase().as_str() {
        "amqp091" | "amqp0-9-1" | "amqp0.9.1" => "amqp".into(),
        "amqps" => "amqp/ssl".into(),
        other => other.into(),
    }
}

pub(super) async fn aliveness(it: Request<'_>, host: &str) -> Answer {
    let cells = vec![it.cell(host).await?];
    let answered: Result<_, Error> = it.service().cell_settings(&it.0.caller, cells).await.whole();
    answered?;
    Ok(json_answer(&json!({ "status": "ok" })))
}
