//! The messages that one group holds on one side, live or dead, and the state of each.
//!
//! Invariant: a member is either on the shelf or leased, and the tally counts it as such. These
//! methods make the transitions that records describe; they decide nothing.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use crate::class::Label;
use crate::codec::{BadRecord, Decoded};
use crate::id_set::IdSet;
use crate::ids::{LeaseSerial, MessageId, Timestamp};
use crate::messages::{Message, Messages};
use crate::record::{Fate, PurgeScope};
use crate::shelf::{LaneKey, Shelf};
use crate::takers::Takers;
use crate::tally::{Ledger, Tally};

/// Kept only for a message that has been delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct History {
    pub(crate) count: u32,
    /// The latest delivery, whose receipt stays good after its lease has lapsed.
    pub(crate) serial: LeaseSerial,
    pub(crate) leased_until: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    pub(crate) members: IdSet,
    pub(crate) shelf: Shelf,
    pub(crate) histories: HashMap<MessageId, History>,
    pub(crate) deadlines: BTreeSet<(Timestamp, MessageId)>,
    pub(crate) tally: Tally,
    pub(crate) ledger: Ledger,
    /// The rest is not stored.
    pub(crate) takers: Takers,
    /// Whether the backlog is listed for the next dispatch.
    pub(crate) touched: bool,
    /// When its timer is set for.
    pub(crate) armed: Option<Timestamp>,
}

impl Backlog {
    fn lane(message: &Message<'_>) -> LaneKey {
        LaneKey { priority: 0, channel: message.class.channel.clone() }
    }

    pub(crate) fn history(&self, id: MessageId) -> History {
        self.histories.get(&id).copied().unwrap_or_default()
    }

    /// Adds a member without counting it in the ledger.
    #[inline]
    pub(crate) fn add(&mut self, message: &Message<'_>) -> Decoded<()> {
        if !self.members.insert(message.id) {
            return Err(BadRecord::Inconsistent("a group gets a message twice"));
        }
        self.shelf.insert(&Self::lane(message), message.id);
        self.tally.change(&message.class.channel, |stats| {
            stats.waiting += 1;
            stats.bytes += u64::from(message.stored.size);
        });
        Ok(())
    }

    /// Changes a member's history, and moves it on or off the shelf to match.
    #[inline]
    pub(crate) fn revise(
        &mut self,
        message: &Message<'_>,
        change: impl FnOnce(&mut History),
    ) -> Decoded<()> {
        let id = message.id;
        if !self.members.contains(id) {
            return Err(BadRecord::Inconsistent("a lease on a message that the group lacks"));
        }
        let history = self.histories.entry(id).or_default();
        let before = history.leased_until;
        change(history);
        let after = history.leased_until;
        self.move_deadline(id, before, after);
        match (before, after) {
            (None, Some(_)) => {
                self.shelf.remove(&Self::lane(message), id);
                self.tally.change(&message.class.channel, |stats| {
                    stats.waiting -= 1;
                    stats.leased += 1;
                });
            }
            (Some(_), None) => {
                self.shelf.insert(&Self::lane(message), id);
                self.tally.change(&message.class.channel, |stats| {
                    stats.waiting += 1;
                    stats.leased -= 1;
                });
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn move_deadline(&mut self, id: MessageId, from: Option<Timestamp>, to: Option<Timestamp>) {
        if let Some(until) = from.filter(|&until| until != Timestamp::NEVER) {
            self.deadlines.remove(&(until, id));
        }
        if let Some(until) = to.filter(|&until| until != Timestamp::NEVER) {
            self.deadlines.insert((until, id));
        }
    }

    /// Ends a membership. The caller gives up or passes on the hold on the message.
    #[inline]
    pub(crate) fn remove(&mut self, message: &Message<'_>, fate: Fate) -> Decoded<History> {
        let id = message.id;
        if !self.members.remove(id) {
            return Err(BadRecord::Inconsistent("a group loses a message that it lacks"));
        }
        let history = self.histories.remove(&id).unwrap_or_default();
        let leased = history.leased_until.is_some();
        if leased {
            self.move_deadline(id, history.leased_until, None);
        } else {
            self.shelf.remove(&Self::lane(message), id);
        }
        self.tally.change(&message.class.channel, |stats| {
            *(if leased { &mut stats.leased } else { &mut stats.waiting }) -= 1;
            stats.bytes -= u64::from(message.stored.size);
        });
        *match fate {
            Fate::Deleted => &mut self.ledger.deleted,
            Fate::Expired => &mut self.ledger.expired,
            Fate::DeadLettered => &mut self.ledger.dead_lettered,
        } += 1;
        Ok(history)
    }

    /// Ends many memberships at a cost that does not depend on how many messages are waiting.
    pub(crate) fn purge(&mut self, scope: &PurgeScope, messages: &Messages) -> IdSet {
        let purged = match scope {
            PurgeScope::Everything => {
                (self.shelf, self.histories, self.deadlines, self.tally) = Default::default();
                std::mem::take(&mut self.members)
            }
            PurgeScope::Channels(names) => self.purge_channels(names, messages),
        };
        self.ledger.purged += purged.len();
        purged
    }

    fn purge_channels(&mut self, names: &[String], messages: &Messages) -> IdSet {
        let channels: HashSet<Label> = names.iter().map(|name| label(name)).collect();
        let mut purged = self.shelf.remove_channels(|channel| channels.contains(channel));
        let doomed = |id: &MessageId| channels.contains(&messages.held(*id).class.channel);
        for (id, history) in self.histories.extract_if(|id, _| doomed(id)) {
            if let Some(until) = history.leased_until {
                self.deadlines.remove(&(until, id));
                purged.insert(id);
            }
        }
        channels.iter().for_each(|channel| self.tally.forget(channel));
        self.members.subtract(&purged);
        purged
    }

    /// Gives back the room that a burst of deliveries took.
    pub(crate) fn shrink(&mut self) {
        const WORTH_KEEPING: usize = 8192;
        if self.histories.capacity() > WORTH_KEEPING.max(self.histories.len() * 8) {
            self.histories.shrink_to(WORTH_KEEPING / 2);
        }
    }
}

pub(crate) fn label(name: &str) -> Label {
    (!name.is_empty()).then(|| name.into())
}
