//! Who is connected, and what each consumes.

use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{GroupInfo, QueueInfo, Timestamp};

use super::{Client, ClientId, Mode, Session, SubscriberId};
use crate::backlog::consumers::Consumers;
use crate::backlog::tags::TagRule;
use crate::engine::Engine;
use crate::messages::name::Label;

/// What a front end says of a client. If there is an authority, it decides by the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub address: String,
    /// The server's own.
    pub local_address: String,
    pub user: String,
    /// The name that the client gives itself, or its library's.
    pub name: String,
    /// With its version, as in `AMQP 0-9-1`.
    pub protocol: String,
    /// It serves one request, and is not reported.
    pub is_brief: bool,
    /// After a fault or a refused publish, none of its sessions takes another request. Otherwise an
    /// acknowledgement that was sent behind a failed publish would lose the message.
    pub halts_at_a_refusal: bool,
    pub has_tls: bool,
    /// The entries of the table in which an AMQP client describes itself.
    pub properties: Vec<u8>,
}

impl Profile {
    /// As RabbitMQ names a connection.
    pub fn connection_name(&self) -> String {
        format!("{} -> {}", self.address, self.local_address)
    }
}

#[derive(Clone, Debug)]
pub struct ClientReport {
    pub id: ClientId,
    pub profile: Arc<Profile>,
    pub connected_at: Timestamp,
    /// By number.
    pub sessions: Vec<SessionReport>,
    pub consumers: Vec<ConsumerReport>,
}

#[derive(Clone, Copy, Debug)]
pub struct SessionReport {
    pub number: u16,
    pub prefetch: u16,
    pub shared_prefetch: u16,
    pub consumers: usize,
    pub unacked: usize,
    pub confirms: bool,
    pub is_transactional: bool,
}

#[derive(Clone, Debug)]
pub struct ConsumerReport {
    pub session: u16,
    /// False for one that stands by behind a single active consumer.
    pub is_active: bool,
    pub is_exclusive: bool,
    pub tag: String,
    pub queue: Arc<QueueInfo>,
    pub group: Arc<GroupInfo>,
    pub takes: TagsTaken,
    pub selector: Option<Filter>,
    /// 0 means no limit.
    pub prefetch: u16,
    /// `None` if it never acknowledges.
    pub unacked: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TagsTaken {
    Any,
    /// Untagged messages, and those of the tags seen lately that its consumer tag names.
    Named(Vec<Arc<str>>),
    Only(Vec<Arc<str>>),
}

impl Session {
    fn report(&self, number: u16) -> SessionReport {
        SessionReport {
            number,
            prefetch: self.prefetch,
            shared_prefetch: self.shared_prefetch,
            consumers: self.subscribers.len(),
            unacked: self.unacked.open().count(),
            confirms: matches!(self.mode, Mode::Confirms(_)),
            is_transactional: matches!(self.mode, Mode::Transaction(_)),
        }
    }
}

impl Engine {
    /// In no order.
    pub fn clients(&self) -> Vec<ClientReport> {
        let report = |(&id, client): (&ClientId, &Client)| {
            let subscribers =
                client.sessions.values().flat_map(|it: &Session| it.subscribers.values());
            let mut sessions =
                Vec::from_iter(client.sessions.iter().map(|(&number, it)| it.report(number)));
            sessions.sort_unstable_by_key(|it| it.number);
            ClientReport {
                id,
                profile: Arc::clone(&client.profile),
                connected_at: client.connected_at,
                sessions,
                consumers: subscribers.map(|&id| self.report_on_consumer(id)).collect(),
            }
        };
        self.sessions.clients.iter().filter(|(_, it)| !it.profile.is_brief).map(report).collect()
    }

    fn report_on_consumer(&self, id: SubscriberId) -> ConsumerReport {
        let subscriber = &self.sessions.subscribers[&id];
        let group = self.group_of(subscriber.terms.backlog);
        let is_tagged = group.queue.settings.tag_header.is_some();
        let backlog = group.backlog(subscriber.terms.backlog.side);
        let texts = |tags: &[Label]| tags.iter().flatten().map(|tag| tag.as_str().into()).collect();
        let takes = match backlog.consumers.claims.of(id) {
            Some((TagRule::Only(_), taken)) => TagsTaken::Only(texts(taken)),
            Some((TagRule::NamedBy(_), taken)) if is_tagged => TagsTaken::Named(texts(taken)),
            _ => TagsTaken::Any,
        };
        let Consumers { active, succession, .. } = &backlog.consumers;
        ConsumerReport {
            session: subscriber.terms.session.number,
            is_active: active.or(succession.first().map(|it| it.1)).is_none_or(|it| it == id),
            is_exclusive: subscriber.exclusive,
            tag: subscriber.tag.clone(),
            queue: Arc::clone(&group.queue),
            group: Arc::clone(&group.info),
            takes,
            selector: backlog
                .selectors
                .as_ref()
                .zip(subscriber.want.selector)
                .map(|(all, id)| all.get(id).filter.clone()),
            prefetch: subscriber.prefetch,
            unacked: subscriber.terms.ack_within.map(|_| subscriber.unacked),
        }
    }
}
