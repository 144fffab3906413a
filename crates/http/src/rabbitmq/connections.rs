//! The routes of connections, channels and consumers.

use std::net::SocketAddr;

use fanq_engine::{ClientReport, ConsumerReport, SessionReport, amqp_name};
use fanq_message::Table;
use fanq_model::table_to_json;
use fanq_service::{Effect, Listing};
use serde_json::{Value as Json, json};

use super::answer::{Answer, Failure, done};
use super::listing::Item;
use super::request::Request;

/// `user` or `connection`, and the name of one.
type Choice<'a> = (&'a str, &'a str);

fn is_chosen(client: &ClientReport, (what, name): Choice<'_>) -> bool {
    if what == "user" {
        client.profile.user == name
    } else {
        client.profile.connection_name() == name
    }
}

/// One connection, as the three kinds of listing show it.
struct Shown<'a> {
    client: &'a ClientReport,
    vhost: &'a str,
    node: &'a str,
    name: String,
    peer: Option<SocketAddr>,
}

impl Shown<'_> {
    fn with_peer(&self, mut shown: Json) -> Json {
        shown["peer_host"] = self.peer.map(|it| it.ip().to_string()).into();
        shown["peer_port"] = self.peer.map(|it| it.port()).into();
        shown
    }

    fn connection(&self) -> Json {
        let (profile, properties) =
            (&self.client.profile, table_to_json(Table(&self.client.profile.properties)));
        let local = profile.local_address.parse::<SocketAddr>().ok();
        let mut shown = self.with_peer(json!({
            "name": self.name,
            "vhost": self.vhost,
            "node": self.node,
            "user": profile.user,
            "state": "running",
            "protocol": profile.protocol,
            "ssl": profile.has_tls,
            "host": local.map(|it| it.ip().to_string()),
            "port": local.map(|it| it.port()),
            "channels": self.client.sessions.len(),
            "connected_at": self.client.connected_at.0,
            "client_properties": properties,
        }));
        properties
            .get("connection_name")
            .into_iter()
            .for_each(|it| shown["user_provided_name"] = it.clone());
        shown
    }

    fn channel(&self, session: &SessionReport) -> Json {
        json!({
            "name": format!("{} ({})", self.name, session.number),
            "number": session.number,
            "vhost": self.vhost,
            "node": self.node,
            "user": self.client.profile.user,
            "state": "running",
            "connection_details": self.with_peer(json!({ "name": self.name })),
            "prefetch_count": session.prefetch,
            "global_prefetch_count": session.shared_prefetch,
            "consumer_count": session.consumers,
            "messages_unacknowledged": session.unacked,
            "confirm": session.confirms,
            "transactional": session.is_transactional,
        })
    }

    fn consumer(&self, consumer: &ConsumerReport) -> Json {
        json!({
            "consumer_tag": consumer.tag,
            "queue": { "name": amqp_name(&consumer.queue, &consumer.group), "vhost": self.vhost },
            "channel_details": self.with_peer(json!({
                "name": format!("{} ({})", self.name, consumer.session),
                "number": consumer.session,
                "connection_name": self.name,
                "node": self.node,
                "user": self.client.profile.user,
            })),
            "prefetch_count": consumer.prefetch,
            "ack_required": consumer.unacked.is_some(),
            "exclusive": consumer.is_exclusive,
            "active": consumer.is_active,
        })
    }

    fn all(&self, kind: &str) -> Vec<Json> {
        match kind {
            "connections" => vec![self.connection()],
            "channels" => self.client.sessions.iter().map(|it| self.channel(it)).collect(),
            _ => self.client.consumers.iter().map(|it| self.consumer(it)).collect(),
        }
    }
}

async fn find(
    it: Request<'_>,
    kind: &str,
    host: Option<&str>,
    choice: Option<Choice<'_>>,
    name: Option<&str>,
) -> Answer<Vec<Item>> {
    let share = async |cells| {
        let (Listing { items: clients, missing }, node) =
            (it.service().clients(&it.0.caller, cells).await, it.node());
        let chosen = clients
            .iter()
            .filter(|(_, client)| choice.is_none_or(|choice| is_chosen(client, choice)));
        let shown = chosen.flat_map(|(cell, client)| {
            let (name, peer) =
                (client.profile.connection_name(), client.profile.address.parse().ok());
            Shown { client, vhost: cell.name(), node: &node, name, peer }.all(kind)
        });
        let named = shown.filter(|shown| name.is_none_or(|name| shown["name"] == name));
        Listing { items: named.map(|shown| Item::of(&shown)).collect(), missing }
    };
    it.gather(host, share).await
}

pub(super) async fn list(
    it: Request<'_>,
    kind: &str,
    host: Option<&str>,
    choice: Option<Choice<'_>>,
) -> Answer {
    it.list(find(it, kind, host, choice, None).await?)
}

pub(super) async fn show(it: Request<'_>, kind: &str, name: &str) -> Answer {
    let connection = name.rsplit_once(" (").map_or(name, |(connection, _)| connection);
    it.one(find(it, kind, None, Some(("connection", connection)), Some(name)).await?.pop())
}

pub(super) async fn close(it: Request<'_>, choice: Choice<'_>) -> Answer {
    let reason = it.0.head.headers.get("x-reason").map(|it| String::from_utf8_lossy(it.as_bytes()));
    let reason = reason.as_deref().unwrap_or("Closed via management plugin");
    let share = async |cells| {
        let closing = it.service().close_connections(
            &it.0.caller,
            cells,
            |client| is_chosen(client, choice),
            reason,
        );
        Ok(closing.await?.map(|(_, client)| client.id.0))
    };
    let closed = it.0.scatter().gather("close", |_| true, share).await?;
    if closed.items.is_empty() && closed.whole()?.is_empty() && choice.0 != "user" {
        return Err(Failure::not_found());
    }
    done(Effect::Deleted)
}
