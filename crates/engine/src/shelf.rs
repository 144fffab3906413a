//! Ready messages in the order in which they go out: the highest priority first; within a
//! priority the channels take turns; within a channel the earliest published.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use crate::class::Label;
use crate::id_set::IdSet;
use crate::ids::MessageId;

/// Of two candidates, the lesser goes out first.
pub(crate) type Rank = (Reverse<u8>, MessageId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct LaneKey {
    pub(crate) priority: u8,
    pub(crate) channel: Label,
}

#[derive(Clone, Debug)]
struct Lane {
    ids: IdSet,
    /// `None` while it is parked.
    turn: Option<u64>,
}

/// Invariant: no lane is empty, and each that is not parked is in `turns` exactly once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelf {
    lanes: HashMap<LaneKey, Lane>,
    turns: BTreeMap<(Reverse<u8>, u64), LaneKey>,
    last_turn: u64,
}

impl Shelf {
    pub(crate) fn is_empty(&self) -> bool {
        self.lanes.is_empty()
    }

    pub(crate) fn lane_count(&self) -> usize {
        self.lanes.len()
    }

    pub(crate) fn message_count(&self) -> u64 {
        self.lanes.values().map(|lane| lane.ids.len()).sum()
    }

    #[inline]
    pub(crate) fn next(&self) -> Option<Rank> {
        self.first_of(self.turns.first_key_value()?.1)
    }

    /// Looks at every lane.
    pub(crate) fn oldest(&self) -> Option<MessageId> {
        self.lanes.values().filter_map(|lane| lane.ids.first()).min()
    }

    pub(crate) fn next_in(&self, channel: &Label, max_priority: u8) -> Option<Rank> {
        let lane = |priority| LaneKey { priority, channel: channel.clone() };
        (0..=max_priority).rev().find_map(|priority| self.first_of(&lane(priority)))
    }

    #[inline]
    fn first_of(&self, key: &LaneKey) -> Option<Rank> {
        Some((Reverse(key.priority), self.lanes.get(key)?.ids.first()?))
    }

    #[inline]
    pub(crate) fn insert(&mut self, key: &LaneKey, id: MessageId) {
        if let Some(lane) = self.lanes.get_mut(key) {
            lane.ids.insert(id);
            return;
        }
        self.last_turn += 1;
        self.turns.insert((Reverse(key.priority), self.last_turn), key.clone());
        self.lanes
            .insert(key.clone(), Lane { ids: IdSet::from_iter([id]), turn: Some(self.last_turn) });
    }

    /// Takes the message off the shelf, if it is there, which ends its channel's turn.
    #[inline]
    pub(crate) fn remove(&mut self, key: &LaneKey, id: MessageId) {
        let alone = self.lanes.len() == 1;
        let Entry::Occupied(mut entry) = self.lanes.entry(key.clone()) else { return };
        let lane = entry.get_mut();
        if !lane.ids.remove(id) || (alone && !lane.ids.is_empty()) {
            return;
        }
        let listed = lane.turn.and_then(|turn| self.turns.remove(&(Reverse(key.priority), turn)));
        if lane.ids.is_empty() {
            entry.remove();
        } else if let Some(key) = listed {
            self.last_turn += 1;
            lane.turn = Some(self.last_turn);
            self.turns.insert((Reverse(key.priority), self.last_turn), key);
        }
    }

    pub(crate) fn park(&mut self, key: &LaneKey) {
        if let Some(turn) = self.lanes.get_mut(key).and_then(|lane| lane.turn.take()) {
            self.turns.remove(&(Reverse(key.priority), turn));
        }
    }

    pub(crate) fn unpark(&mut self, key: &LaneKey) {
        if let Some(Lane { turn: turn @ None, .. }) = self.lanes.get_mut(key) {
            self.last_turn += 1;
            *turn = Some(self.last_turn);
            self.turns.insert((Reverse(key.priority), self.last_turn), key.clone());
        }
    }

    /// Takes whole channels off the shelf.
    pub(crate) fn remove_channels(&mut self, doomed: impl Fn(&Label) -> bool) -> IdSet {
        self.turns.retain(|_, key| !doomed(&key.channel));
        IdSet::union(self.lanes.extract_if(|key, _| doomed(&key.channel)).map(|(_, lane)| lane.ids))
    }
}
