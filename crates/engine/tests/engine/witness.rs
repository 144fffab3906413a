//! What clients can tell from their own requests and notices: who holds which message, who has
//! room, and who may take what. It shares no logic with the engine.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use fanq_engine::{
    ClientId, Consume, Delivered, Engine, Notice, QosScope, Recipient, Reply, Request,
    SubscriberId, Verdict,
};
use fanq_message::{Field, Head};
use fanq_model::{GroupId, Location, MessageId, Source, TagMatch, Timestamp};

use crate::peers::source_named;

pub(crate) type SessionId = (ClientId, u16);
type Member = (GroupId, MessageId);

/// The part of a request that its reply brings into force.
#[derive(Clone, Debug, Default)]
enum Pending {
    #[default]
    Nothing,
    Open,
    Close,
    Qos(u16, QosScope),
    Consume(Box<Consume>),
    Get(String, bool),
    Begin,
    Commit,
    Rollback,
    Recover,
}

struct Held {
    member: Member,
    by: Option<SubscriberId>,
    staged: Option<Verdict>,
}

#[derive(Default)]
struct Session {
    held: BTreeMap<u64, Held>,
    prefetch: u16,
    shared_prefetch: u16,
    transactional: bool,
    last_queue: String,
}

struct Subscriber {
    session: SessionId,
    source: Source,
    consume: Consume,
    prefetch: u16,
}

/// What a consumer may take, as its queue's settings stood at one moment.
pub(crate) struct Entitlement(Consume, Option<TagMatch>);

impl Entitlement {
    pub(crate) fn admits(&self, head: &Head<'_>) -> bool {
        let Self(consume, mode) = self;
        let tag = match head.attributes().field("team") {
            Some(Field::Text(tag)) => Some(str::from_utf8(tag).unwrap()),
            _ => None,
        };
        let name = if consume.tag_is_server_made { "" } else { &consume.tag };
        let by_tag = match (&consume.tags, mode, tag) {
            (Some(tags), ..) => tags.iter().any(|listed| Some(listed.as_str()) == tag),
            _ if consume.selector.is_some() => true,
            (_, Some(TagMatch::Word), Some(tag)) => name.split(['-', '.']).any(|word| word == tag),
            (_, Some(TagMatch::Contains), Some(tag)) => name.contains(tag),
            _ => true,
        };
        by_tag && consume.selector.iter().all(|selector| selector.matches(&head.attributes()))
    }
}

#[derive(Default)]
pub(crate) struct Witness {
    sessions: HashMap<SessionId, Session>,
    subscribers: BTreeMap<SubscriberId, Subscriber>,
    pending: Pending,
    /// Who would be each group's single active consumer in a classic queue.
    incumbents: HashMap<GroupId, SubscriberId>,
    /// Each client's deliveries without acknowledgement that it has yet to say it has sent.
    unsent: HashMap<ClientId, VecDeque<Member>>,
    /// Leases of polls, and their ends.
    pub(crate) leases: HashMap<Member, Timestamp>,
    /// A read has failed, so a group may be pausing.
    pub(crate) has_met_a_fault: bool,
    pub(crate) paused: HashSet<GroupId>,
    pub(crate) gone: HashSet<Member>,
    /// To be checked once the payloads are in the journal.
    pub(crate) deliveries: Vec<(Location, Entitlement)>,
}

impl Witness {
    /// `None` if the session is not open.
    pub(crate) fn unacked(&self, id: SessionId) -> Option<Vec<u64>> {
        let open = self.sessions.get(&id)?.held.iter().filter(|(_, held)| held.staged.is_none());
        Some(open.map(|(&tag, _)| tag).collect())
    }

    pub(crate) fn forget_clients(&mut self) {
        self.sessions.clear();
        self.subscribers.clear();
        self.unsent.clear();
        self.incumbents.clear();
    }

    pub(crate) fn asks(&mut self, id: SessionId, request: &Request) {
        self.pending = match *request {
            Request::Open => Pending::Open,
            Request::Close => Pending::Close,
            Request::Qos { count, scope } => Pending::Qos(count, scope),
            Request::Consume(ref consume) => Pending::Consume(consume.clone()),
            Request::Get { ref queue, no_ack } => Pending::Get(queue.clone(), no_ack),
            Request::SelectTransactions => Pending::Begin,
            Request::Commit => Pending::Commit,
            Request::Rollback => Pending::Rollback,
            Request::Recover => Pending::Recover,
            _ => Pending::Nothing,
        };
        let unsent = self.unsent.entry(id.0).or_default();
        match *request {
            Request::Sent(count) => self.gone.extend(unsent.drain(..count.min(unsent.len()))),
            Request::Unsent(ref why) => {
                self.has_met_a_fault |= why.may_pass;
                self.gone.extend(unsent.pop_front().filter(|_| !why.may_pass));
            }
            _ => {}
        }
        let Some(unacked) = self.unacked(id) else { return };
        let session = self.sessions.get_mut(&id).unwrap();
        let (tags, verdict): (Vec<_>, _) = match *request {
            Request::Acks { first, last } => {
                ((first..=last).take_while(|tag| unacked.contains(tag)).collect(), Verdict::Ack)
            }
            Request::Settle { tag, multiple, verdict }
                if unacked.contains(&tag) || (multiple && tag == 0) =>
            {
                let named = |&it: &u64| it == tag || (multiple && (it < tag || tag == 0));
                (unacked.into_iter().filter(named).collect(), verdict)
            }
            _ => return,
        };
        for tag in tags {
            session.held.get_mut(&tag).unwrap().staged = Some(verdict);
        }
        if !session.transactional {
            self.apply_verdicts(id);
        }
    }

    /// An unreadable delivery gets no reply, and may be one that its own request led to.
    pub(crate) fn hand_back(&mut self, id: SessionId, tag: u64, may_pass: bool) {
        self.has_met_a_fault |= may_pass;
        let held = self.sessions.get_mut(&id).and_then(|session| session.held.remove(&tag));
        self.gone.extend(held.map(|held| held.member).filter(|_| !may_pass));
    }

    /// For a dead letter that may be redriven.
    pub(crate) fn forget(&mut self, member: Member) {
        self.gone.remove(&member);
        self.leases.remove(&member);
    }

    /// For a message that a replay may give. Whoever still holds it has lost it, and keeps only the tag.
    pub(crate) fn may_return(&mut self, member: Member) {
        self.forget(member);
        let held = self.sessions.values_mut().flat_map(|session| session.held.values_mut());
        let all = held.map(|held| &mut held.member).chain(self.unsent.values_mut().flatten());
        all.filter(|it| **it == member).for_each(|it| it.1 = MessageId(0));
    }

    fn apply_verdicts(&mut self, id: SessionId) {
        let held = &mut self.sessions.get_mut(&id).unwrap().held;
        let settled = held.extract_if(.., |_, held| held.staged.is_some()).map(|(_, held)| held);
        self.gone
            .extend(settled.filter(|it| it.staged != Some(Verdict::Requeue)).map(|it| it.member));
    }

    pub(crate) fn hears(&mut self, engine: &Engine, id: SessionId, notice: Notice) {
        match (notice, self.pending.clone()) {
            (Notice::Failed(..), _) | (Notice::Replied(..), Pending::Close) => {
                self.sessions.remove(&id);
            }
            (Notice::Disconnected, _) => {
                self.sessions.retain(|&(client, _), _| client != id.0);
                self.unsent.remove(&id.0);
            }
            (Notice::Replied(..), Pending::Open) => _ = self.sessions.entry(id).or_default(),
            (Notice::Replied(_, reply), pending) => self.replied(id, reply, &pending),
            (Notice::Subscribed(subscriber, _), Pending::Consume(consume))
                if consume.reply_address.is_none() =>
            {
                let mut source = self.source(engine, id, &consume.queue);
                if let Some(name) = &consume.group {
                    let mut groups = engine.groups_of(source.queue).unwrap();
                    source.group = groups.find(|it| it.settings.name == *name).unwrap().id;
                }
                let (session, prefetch) = (id, self.sessions[&id].prefetch);
                let new = Subscriber { session, source, consume: *consume, prefetch };
                self.subscribers.insert(subscriber, new);
                self.incumbents.entry(source.group).or_insert(subscriber);
            }
            (Notice::Unsubscribed { subscriber, .. }, _) => {
                if let Some(Subscriber { source, .. }) = self.subscribers.remove(&subscriber)
                    && self.incumbents[&source.group] == subscriber
                {
                    self.incumbents.remove(&source.group);
                    self.incumbents.extend(self.heir(source).map(|heir| (source.group, heir)));
                }
            }
            (Notice::Delivered(delivered), _) => self.delivered(engine, id, delivered),
            _ => {}
        }
    }

    fn source(&self, engine: &Engine, id: SessionId, name: &str) -> Source {
        let name = if name.is_empty() { &self.sessions[&id].last_queue } else { name };
        source_named(engine, name).expect("a queue that was not refused")
    }

    fn replied(&mut self, id: SessionId, reply: Reply, pending: &Pending) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        match (reply, pending) {
            (Reply::Queue { name, .. }, _) if !name.starts_with("amq.") => {
                session.last_queue = name
            }
            (_, &Pending::Qos(count, QosScope::Shared)) => session.shared_prefetch = count,
            (_, &Pending::Qos(count, scope)) => {
                (session.prefetch, session.shared_prefetch) = (count, 0);
                if scope == QosScope::AllConsumers {
                    let own = self.subscribers.values_mut().filter(|it| it.session == id);
                    own.for_each(|running| running.prefetch = count);
                }
            }
            (_, Pending::Begin) => session.transactional = true,
            (_, Pending::Commit) => self.apply_verdicts(id),
            (_, Pending::Rollback) => session.held.values_mut().for_each(|held| held.staged = None),
            (_, Pending::Recover) => session.held.retain(|_, held| held.staged.is_some()),
            _ => {}
        }
    }

    fn delivered(&mut self, engine: &Engine, id: SessionId, delivered: Delivered) {
        let (source, no_ack, by) = match (delivered.to, &self.pending) {
            (Recipient::Subscriber(by), _) => {
                assert!(self.has_room(engine, by), "{delivered:?} went to one without room");
                self.deliveries.extend(self.wish(engine, by).map(|it| (delivered.location, it)));
                (self.subscribers[&by].source, self.subscribers[&by].consume.no_ack, Some(by))
            }
            (_, Pending::Get(name, no_ack)) => (self.source(engine, id, name), *no_ack, None),
            _ => panic!("{delivered:?} was not asked for"),
        };
        let member = (source.group, delivered.id);
        self.assert_free(member, engine.now());
        assert!(!self.paused.contains(&source.group), "{delivered:?} came from a paused group");
        if no_ack {
            self.unsent.entry(id.0).or_default().push_back(member);
        } else {
            let held = Held { member, by, staged: None };
            self.sessions.get_mut(&id).unwrap().held.insert(delivered.tag, held);
        }
    }

    pub(crate) fn assert_free(&self, member: Member, now: Timestamp) {
        let mut held = self.sessions.values().flat_map(|session| session.held.values());
        assert!(!held.any(|held| held.member == member), "{member:?} is unacknowledged");
        assert!(!self.unsent.values().any(|all| all.contains(&member)), "{member:?} is unsent");
        assert!(self.leases.get(&member).is_none_or(|&end| end <= now), "{member:?} is leased");
        assert!(!self.gone.contains(&member), "{member:?} came back");
    }

    /// The subscriber with the highest priority, and of those the earliest.
    fn heir(&self, source: Source) -> Option<SubscriberId> {
        let own = self.subscribers.iter().filter(|(_, it)| it.source == source);
        own.min_by_key(|(id, it)| (-it.consume.priority, **id)).map(|(&id, _)| id)
    }

    fn has_room(&self, engine: &Engine, id: SubscriberId) -> bool {
        let Subscriber { session, source, consume, prefetch } = &self.subscribers[&id];
        let session = &self.sessions[session];
        let within = |limit: u16, used: usize| limit == 0 || used < limit.into();
        let holders = || session.held.values().filter_map(|held| held.by);
        let declared = engine.queue(source.queue).map(|it| &it.settings.declaration);
        let stands_by = declared.is_ok_and(|it| {
            let is_held_by_rival = |held: &Held| {
                held.by.is_some_and(|by| {
                    by != id && self.subscribers.get(&by).is_some_and(|it| it.source == *source)
                })
            };
            let mut all_held = self.sessions.values().flat_map(|it| it.held.values());
            it.single_active_consumer == Some(true)
                && match it.quorum {
                    true => self.heir(*source) != Some(id) || all_held.any(is_held_by_rival),
                    false => self.incumbents[&source.group] != id,
                }
        });
        let has_credit = within(*prefetch, holders().filter(|&by| by == id).count())
            && within(session.shared_prefetch, holders().count());
        !stands_by && (consume.no_ack || has_credit)
    }

    /// `None` if its queue has just gone.
    fn wish(&self, engine: &Engine, id: SubscriberId) -> Option<Entitlement> {
        let Subscriber { source, consume, .. } = &self.subscribers[&id];
        let settings = &engine.queue(source.queue).ok()?.settings;
        Some(Entitlement(consume.clone(), settings.tag_header.as_ref().and(settings.tag_match)))
    }

    /// Of the subscribers of `source` that have room.
    pub(crate) fn open_wishes(&self, engine: &Engine, source: Source) -> Vec<Entitlement> {
        let own = self.subscribers.iter().filter(|(_, it)| it.source == source).map(|(&id, _)| id);
        own.filter(|&id| self.has_room(engine, id)).filter_map(|id| self.wish(engine, id)).collect()
    }
}
