//! Who is connected, and what each consumes.

use std::sync::Arc;

use fanq_filter::Filter;
use fanq_model::{GroupInfo, QueueInfo};

use super::{Client, ClientId, Session, SubscriberId};
use crate::backlog::tags::TagRule;
use crate::engine::Engine;
use crate::messages::name::Label;

/// What a front end says of a client. If there is an authority, it decides by the user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub address: String,
    pub user: String,
    /// The name that the client gives itself, or its library's.
    pub name: String,
}

#[derive(Clone, Debug)]
pub struct ClientReport {
    pub id: ClientId,
    pub profile: Arc<Profile>,
    pub sessions: usize,
    pub consumers: Vec<ConsumerReport>,
}

#[derive(Clone, Debug)]
pub struct ConsumerReport {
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

impl Engine {
    /// In no order.
    pub fn clients(&self) -> Vec<ClientReport> {
        let report = |(&id, client): (&ClientId, &Client)| {
            let subscribers =
                client.sessions.values().flat_map(|it: &Session| it.subscribers.values());
            ClientReport {
                id,
                profile: Arc::clone(&client.profile),
                sessions: client.sessions.len(),
                consumers: subscribers.map(|&id| self.report_on_consumer(id)).collect(),
            }
        };
        self.sessions.clients.iter().map(report).collect()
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
        ConsumerReport {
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
