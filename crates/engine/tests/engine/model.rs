//! One consumer group, as plainly as its rules can be written. It shares no logic with the engine.

use std::collections::BTreeMap;

use fanq_engine::Ledger;
use fanq_model::{Lease, MessageId, Side, Source, Timestamp};

use crate::values::RETENTION;

#[derive(Clone, Debug)]
pub(crate) struct Message {
    pub(crate) body: String,
    pub(crate) channel: &'static str,
    pub(crate) size: u64,
    pub(crate) expiry: Timestamp,
    pub(crate) count: u32,
    pub(crate) receipt: Option<Lease>,
    pub(crate) hidden_until: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) messages: BTreeMap<MessageId, Message>,
    pub(crate) ledger: Ledger,
}

impl Backlog {
    pub(crate) fn accept(&mut self, id: MessageId, message: Message) {
        self.ledger.accepted += 1;
        self.messages.insert(id, message);
    }

    /// The messages that are not leased, oldest first.
    pub(crate) fn ready(&self, channel: Option<&str>) -> Vec<MessageId> {
        let wanted = |it: &Message| channel.is_none_or(|channel| channel == it.channel);
        let ready = self.messages.iter().filter(|(_, it)| it.hidden_until.is_none() && wanted(it));
        ready.map(|(&id, _)| id).collect()
    }

    pub(crate) fn holder(&mut self, lease: Lease) -> Option<&mut Message> {
        self.messages.get_mut(&lease.message).filter(|message| message.receipt == Some(lease))
    }

    pub(crate) fn remove_where(&mut self, doomed: impl Fn(&Message) -> bool) -> u64 {
        let before = self.messages.len();
        self.messages.retain(|_, message| !doomed(message));
        (before - self.messages.len()) as u64
    }
}

#[derive(Debug)]
pub(crate) struct Group {
    pub(crate) source: Source,
    /// The only team that it takes, if it has a filter.
    pub(crate) team: Option<&'static str>,
    pub(crate) enabled: bool,
    max_deliveries: u32,
    live: Backlog,
    dead: Backlog,
}

impl Group {
    pub(crate) fn new(source: Source, max_deliveries: u32) -> Self {
        let (live, dead) = Default::default();
        Self { source, team: None, enabled: true, max_deliveries, live, dead }
    }

    pub(crate) fn side(&mut self, side: Side) -> &mut Backlog {
        if side == Side::Live { &mut self.live } else { &mut self.dead }
    }

    pub(crate) fn takes(&self, team: &str) -> bool {
        self.enabled && self.team.is_none_or(|only| only == team)
    }

    pub(crate) fn catch_up(&mut self, now: Timestamp) {
        let lapsed = |it: &Message| it.hidden_until.is_some_and(|at| at <= now && at < it.expiry);
        let last = |it: &Message| self.max_deliveries > 0 && it.count >= self.max_deliveries;
        for (id, message) in self.live.messages.extract_if(.., |_, it| lapsed(it) && last(it)) {
            self.live.ledger.dead_lettered += 1;
            let expiry = now + RETENTION;
            self.dead.accept(id, Message { receipt: None, hidden_until: None, expiry, ..message });
        }
        for backlog in [&mut self.live, &mut self.dead] {
            backlog.ledger.expired += backlog.remove_where(|message| message.expiry <= now);
            for message in backlog.messages.values_mut().filter(|message| lapsed(message)) {
                message.hidden_until = None;
            }
        }
    }
}
