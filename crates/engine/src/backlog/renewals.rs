//! The members whose retention has started again, and from when it counts.
//!
//! A replay or a redrive renews thousands at one moment, so neighbours that agree share one entry.
//!
//! Invariant: the keys of `runs` are among `ids`, and an id's time is that of the last key up to it.

use std::collections::{BTreeMap, BTreeSet};

use fanq_model::{MessageId, Timestamp};

use crate::id_set::IdSet;

#[derive(Clone, Debug, Default)]
pub(crate) struct Renewals {
    ids: IdSet,
    runs: BTreeMap<MessageId, Timestamp>,
    by_time: BTreeSet<(Timestamp, MessageId)>,
}

impl Renewals {
    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    #[inline]
    pub(crate) fn get(&self, id: MessageId) -> Option<Timestamp> {
        self.ids.contains(id).then(|| self.time_at(id))?
    }

    fn time_at(&self, id: MessageId) -> Option<Timestamp> {
        self.runs.range(..=id).next_back().map(|(_, &from)| from)
    }

    /// The earliest.
    pub(crate) fn first(&self) -> Option<(Timestamp, MessageId)> {
        self.by_time.first().copied()
    }

    /// Lets the ids above `id` that were in its run keep their time.
    fn carry_on_after(&mut self, id: MessageId, from: Timestamp) {
        let next = self.ids.iter_from(MessageId(id.0 + 1)).next();
        if let Some(next) = next.filter(|next| !self.runs.contains_key(next)) {
            self.start_run(next, from);
        }
    }

    fn start_run(&mut self, id: MessageId, from: Timestamp) {
        self.runs.insert(id, from);
        self.by_time.insert((from, id));
    }

    /// For one that it lacks.
    pub(crate) fn insert(&mut self, id: MessageId, from: Timestamp) {
        let around = self.time_at(id);
        self.ids.insert(id);
        if around != Some(from) {
            around.into_iter().for_each(|theirs| self.carry_on_after(id, theirs));
            self.start_run(id, from);
        }
    }

    /// Says whether it had it.
    #[inline]
    pub(crate) fn remove(&mut self, id: MessageId) -> bool {
        let had = self.ids.remove(id);
        if had && let Some(from) = self.runs.remove(&id) {
            self.by_time.remove(&(from, id));
            self.carry_on_after(id, from);
        }
        had
    }

    pub(crate) fn subtract(&mut self, ids: &IdSet) {
        let mut going = self.ids.clone();
        going.intersect(ids);
        going.iter().for_each(|id| _ = self.remove(id));
    }

    /// In order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (MessageId, Timestamp)> {
        let (mut runs, mut from) = (self.runs.iter().peekable(), Timestamp::default());
        self.ids.iter().map(move |id| {
            from = runs.next_if(|(first, _)| **first == id).map_or(from, |(_, &from)| from);
            (id, from)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_whatever_the_order() {
        let (mut renewals, mut plain) = (Renewals::default(), BTreeMap::new());
        let mut dice = 1u64;
        for _ in 0..5_000 {
            dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (id, from) = (MessageId(dice >> 58), Timestamp(dice >> 40 & 3));
            assert_eq!(renewals.remove(id), plain.remove(&id).is_some());
            if from.0 > 0 {
                renewals.insert(id, from);
                plain.insert(id, from);
            }
            assert_eq!(BTreeMap::from_iter(renewals.iter()), plain);
            assert_eq!(renewals.get(id), plain.get(&id).copied());
            assert_eq!(renewals.first(), plain.iter().map(|(&id, &from)| (from, id)).min());
        }
    }
}
