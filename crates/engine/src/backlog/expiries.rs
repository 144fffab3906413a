//! Which member of a backlog its retention ends next, and which ready one a TTL does.
//!
//! Most messages expire in order of id, and cost a bit here or nothing. Only those with a delay or
//! a TTL of their own are filed by their time.

use std::collections::BTreeSet;

use fanq_model::{MessageId, Timestamp};

use super::Backlog;
use super::renewals::Renewals;
use crate::backlog::Placing;
use crate::format::codec::{BadRecord, Decoded};
use crate::id_set::IdSet;
use crate::messages::{Message, Messages};

#[derive(Debug, Default)]
struct Schedule {
    in_id_order: IdSet,
    by_time: BTreeSet<(Timestamp, MessageId)>,
}

impl Schedule {
    #[inline]
    fn insert(&mut self, id: MessageId, end: Timestamp, is_in_id_order: bool) {
        _ = if is_in_id_order {
            self.in_id_order.insert(id)
        } else {
            self.by_time.insert((end, id))
        };
    }

    #[inline]
    fn remove(&mut self, id: MessageId, end: Timestamp) {
        _ = self.in_id_order.remove(id) || self.by_time.remove(&(end, id));
    }

    fn subtract(&mut self, ids: &IdSet) {
        self.in_id_order.subtract(ids);
        self.by_time.retain(|&(_, id)| !ids.contains(id));
    }

    fn first(
        &self,
        end_of: impl Fn(MessageId) -> Option<Timestamp>,
    ) -> Option<(Timestamp, MessageId)> {
        let lowest = self.in_id_order.first().and_then(|id| Some((end_of(id)?, id)));
        lowest.into_iter().chain(self.by_time.first().copied()).min()
    }
}

#[derive(Debug, Default)]
struct Retained {
    /// Those whose retention counts from when they were due.
    members: Schedule,
    renewals: Renewals,
}

#[derive(Debug, Default)]
pub(crate) struct Expiries {
    /// `None` for as long as retention has ended all members in order of id.
    retained: Option<Box<Retained>>,
    /// The ready members that have a TTL.
    waiting: Schedule,
}

impl Expiries {
    pub(super) fn subtract(&mut self, ids: &IdSet) {
        self.waiting.subtract(ids);
        if let Some(retained) = &mut self.retained {
            retained.members.subtract(ids);
            retained.renewals.subtract(ids);
        }
    }
}

impl Backlog {
    /// When retention ends the message, whatever its state.
    #[inline]
    pub(crate) fn expiry(&self, message: &Message<'_>) -> Option<Timestamp> {
        let kept = self.placing.retention?;
        Some(self.renewal(message.id).unwrap_or_else(|| message.due()) + kept)
    }

    #[inline]
    pub(crate) fn renewal(&self, id: MessageId) -> Option<Timestamp> {
        self.expiries.retained.as_ref()?.renewals.get(id)
    }

    pub(crate) fn renewals(&self) -> Renewals {
        self.expiries.retained.as_ref().map(|it| it.renewals.clone()).unwrap_or_default()
    }

    pub(crate) fn next_expiry(&self, messages: &Messages) -> Option<(Timestamp, MessageId)> {
        let kept = self.placing.retention?;
        let end_of = |id| self.expiry(&messages.held(id));
        match &self.expiries.retained {
            Some(retained) => {
                let renewed = retained.renewals.first().map(|(from, id)| (from + kept, id));
                retained.members.first(end_of).into_iter().chain(renewed).min()
            }
            None => self.members.first().and_then(|id| Some((end_of(id)?, id))),
        }
    }

    pub(crate) fn next_wait_end(&self, messages: &Messages) -> Option<(Timestamp, MessageId)> {
        self.expiries.waiting.first(|id| self.placing.wait_ends(&messages.held(id)))
    }

    pub(crate) fn renew(&mut self, message: &Message<'_>, from: Timestamp) -> Decoded<()> {
        if !self.members.contains(message.id) {
            return Err(BadRecord::Inconsistent("a renewal of a message that the group lacks"));
        }
        self.retained();
        self.end_retention(message);
        self.retained().renewals.insert(message.id, from);
        Ok(())
    }

    /// After a change of the retention or the TTL, which apply to the members too.
    pub(crate) fn reschedule(&mut self, placing: Placing, messages: &Messages) {
        if std::mem::replace(&mut self.placing.tag_match, placing.tag_match) != placing.tag_match {
            self.claim_anew(messages);
        }
        if self.placing == placing {
            return;
        }
        // A repair learns a queue's priorities late, if the record that created it is lost.
        let moving = if self.placing.has_lanes_of(&placing) {
            IdSet::default()
        } else {
            self.members.iter().filter(|&id| self.is_ready(id)).collect()
        };
        moving.iter().for_each(|id| self.unshelve(&messages.held(id)));
        self.placing = placing;
        moving.iter().for_each(|id| self.shelve(&messages.held(id)));
        let renewals = self.renewals();
        self.expiries = Expiries::default();
        if !renewals.is_empty() {
            let retained = self.retained();
            renewals.iter().for_each(|(id, _)| _ = retained.members.in_id_order.remove(id));
            retained.renewals = renewals;
        }
        for message in self.members.clone().iter().map(|id| messages.held(id)) {
            self.start_retention(&message);
            if self.is_ready(message.id) {
                self.start_wait(&message);
            }
        }
    }

    fn retained(&mut self) -> &mut Retained {
        self.expiries.retained.get_or_insert_with(|| {
            let members = Schedule { in_id_order: self.members.clone(), ..Schedule::default() };
            Box::new(Retained { members, ..Retained::default() })
        })
    }

    /// For a message that has become a member.
    #[inline]
    pub(super) fn start_retention(&mut self, message: &Message<'_>) {
        if self.expiries.retained.is_none() && message.class.delay.is_zero() {
            return;
        }
        let Some(end) = self.expiry(message) else { return };
        let Retained { members, renewals } = self.retained();
        members.in_id_order.remove(message.id);
        if renewals.get(message.id).is_none() {
            members.insert(message.id, end, message.class.delay.is_zero());
        }
    }

    #[inline]
    pub(super) fn end_retention(&mut self, message: &Message<'_>) {
        if let Some(retained) = &mut self.expiries.retained
            && !retained.renewals.remove(message.id)
        {
            let end = self.placing.retention.map(|kept| message.due() + kept);
            retained.members.remove(message.id, end.unwrap_or_default());
        }
    }

    /// For a member that has become ready.
    #[inline]
    pub(super) fn start_wait(&mut self, message: &Message<'_>) {
        if let Some(end) = self.placing.wait_ends(message) {
            let is_in_id_order = message.class.ttl.is_none()
                && message.class.delay.is_zero()
                && message.id >= self.placing.ttl_since;
            self.expiries.waiting.insert(message.id, end, is_in_id_order);
        }
    }

    #[inline]
    pub(super) fn end_wait(&mut self, message: &Message<'_>) {
        if let Some(end) = self.placing.wait_ends(message) {
            self.expiries.waiting.remove(message.id, end);
        }
    }
}
