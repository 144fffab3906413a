//! Who is connected, and what each consumes.

use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{GroupInfo, QueueInfo, TagMatch, Timestamp};
use foldhash::HashSet;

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
    /// By session and consumer tag.
    pub consumers: Vec<ConsumerReport>,
    /// The deliveries that go back if it ends now, with those acknowledged in an open transaction.
    pub held: usize,
    pub exclusive_queues: usize,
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
    /// The limit for all consumers of its session together, or 0.
    pub shared_prefetch: u16,
    /// `None` if it never acknowledges.
    pub unacked: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TagsTaken {
    Any,
    /// The server made its consumer tag, which therefore names no tag.
    Untagged,
    /// Untagged messages, and each tag that is a word of its consumer tag or a run of them. These are
    /// the words, and the runs that were seen lately.
    Words(Vec<Arc<str>>),
    /// Untagged messages, and each tag that is any part of its consumer tag. These were seen lately.
    Parts(Vec<Arc<str>>),
    Only(Vec<Arc<str>>),
}

impl TagsTaken {
    fn named_by(consumer_tag: &str, mode: TagMatch, seen: Vec<Arc<str>>) -> Self {
        match mode {
            _ if consumer_tag.is_empty() => Self::Untagged,
            TagMatch::Contains => Self::Parts(seen),
            TagMatch::Word => {
                let words = consumer_tag.split(|it: char| !it.is_alphanumeric());
                let all = words.filter(|word| !word.is_empty()).map(Arc::from).chain(seen);
                let mut listed = HashSet::default();
                Self::Words(all.filter(|tag| listed.insert(Arc::clone(tag))).collect())
            }
        }
    }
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
            let mut sessions =
                Vec::from_iter(client.sessions.iter().map(|(&number, it)| it.report(number)));
            sessions.sort_unstable_by_key(|it| it.number);
            let consumers = sessions.iter().flat_map(|session| {
                let subscribers = client.sessions[&session.number].subscribers.values();
                subscribers.map(|&id| self.report_on_consumer(id, session.shared_prefetch))
            });
            ClientReport {
                id,
                profile: Arc::clone(&client.profile),
                connected_at: client.connected_at,
                consumers: consumers.collect(),
                sessions,
                held: client.sessions.values().map(|it| it.unacked.held()).sum(),
                exclusive_queues: client.exclusive_queues.len(),
            }
        };
        self.sessions.clients.iter().filter(|(_, it)| !it.profile.is_brief).map(report).collect()
    }

    fn report_on_consumer(&self, id: SubscriberId, shared_prefetch: u16) -> ConsumerReport {
        let subscriber = &self.sessions.subscribers[&id];
        let group = self.group_of(subscriber.terms.backlog);
        let backlog = group.backlog(subscriber.terms.backlog.side);
        let texts = |tags: &[Label]| tags.iter().flatten().map(|tag| tag.as_str().into()).collect();
        let takes = match backlog.consumers.claims.of(id) {
            Some((TagRule::Only(_), taken)) => TagsTaken::Only(texts(taken)),
            Some((TagRule::NamedBy(text), taken)) if let Some(mode) = backlog.placing.tag_match => {
                TagsTaken::named_by(text, mode, texts(taken))
            }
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
            shared_prefetch,
            unacked: subscriber.terms.ack_within.map(|_| subscriber.unacked),
        }
    }
}
