//! Ready messages in the order in which they go out: the highest priority first; within a
//! priority as `Order` says; within a channel the earliest published.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fanq_model::MessageId;
use foldhash::HashMap;

use crate::id_set::IdSet;
use crate::messages::class::Label;

/// Of two candidates, the lesser goes out first.
pub(crate) type Rank = (Reverse<u8>, MessageId);

/// Which of the channels of one priority is next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Order {
    #[default]
    ChannelsInTurn,
    /// The one with the earliest message, so that channels make no difference.
    Arrival,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LaneKey {
    pub(crate) priority: u8,
    pub(crate) channel: Label,
}

impl LaneKey {
    #[inline]
    fn is_plain(&self) -> bool {
        self.priority == 0 && self.channel.is_none()
    }
}

#[derive(Clone, Debug)]
struct Lane {
    ids: IdSet,
    /// `None` while it is parked.
    turn: Option<u64>,
}

impl Lane {
    fn take_turn(&mut self, order: Order, last_turn: &mut u64) -> u64 {
        *last_turn += 1;
        *self.turn.insert(match order {
            Order::ChannelsInTurn => *last_turn,
            Order::Arrival => self.ids.first().expect("no lane is empty").0,
        })
    }
}

/// Invariants: no lane is empty, and each that is not parked is in `turns` exactly once. `plain` is
/// empty unless there are no lanes.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelf {
    /// Most shelves never see a priority or a channel, and then need no lanes.
    plain: IdSet,
    lanes: HashMap<LaneKey, Lane>,
    turns: BTreeMap<(Reverse<u8>, u64), LaneKey>,
    last_turn: u64,
    order: Order,
}

impl Shelf {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.lanes.is_empty()
    }

    pub(crate) fn lane_count(&self) -> usize {
        self.lanes.len() + usize::from(!self.plain.is_empty())
    }

    pub(crate) fn message_count(&self) -> u64 {
        self.sets().map(IdSet::len).sum()
    }

    fn sets(&self) -> impl Iterator<Item = &IdSet> {
        self.lanes.values().map(|lane| &lane.ids).chain([&self.plain])
    }

    /// The first of the messages that have at most this priority.
    #[inline]
    pub(crate) fn next(&self, max_priority: u8) -> Option<Rank> {
        match self.plain.first() {
            Some(id) => Some((Reverse(0), id)),
            None => self.first_of(self.in_turn(max_priority)?),
        }
    }

    fn in_turn(&self, max_priority: u8) -> Option<&LaneKey> {
        self.turns.range((Reverse(max_priority), 0)..).next().map(|(_, key)| key)
    }

    /// Whether no message has a priority or a channel.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.lanes.is_empty()
    }

    /// The lane of `next`.
    pub(super) fn next_lane(&self, max_priority: u8) -> LaneKey {
        self.in_turn(max_priority).cloned().unwrap_or_default()
    }

    /// The first of one lane, unless that is parked.
    pub(super) fn next_of(&self, key: &LaneKey) -> Option<Rank> {
        match self.lanes.get(key) {
            Some(lane) => lane.turn.and(self.first_of(key)),
            None => self.next(0).filter(|_| self.is_plain() && key.is_plain()),
        }
    }

    /// Looks at every lane.
    pub(crate) fn oldest(&self) -> Option<MessageId> {
        self.sets().filter_map(IdSet::first).min()
    }

    pub(crate) fn next_in(&self, channel: &Label, max_priority: u8) -> Option<Rank> {
        if self.lanes.is_empty() {
            return self.next(0).filter(|_| channel.is_none());
        }
        let lane = |priority| LaneKey { priority, channel: channel.clone() };
        (0..=max_priority).rev().find_map(|priority| self.first_of(&lane(priority)))
    }

    fn first_of(&self, key: &LaneKey) -> Option<Rank> {
        Some((Reverse(key.priority), self.lanes.get(key)?.ids.first()?))
    }

    /// `order` is the same for all messages of a shelf.
    #[inline]
    pub(crate) fn insert(&mut self, key: &LaneKey, id: MessageId, order: Order) {
        if self.lanes.is_empty() && key.is_plain() {
            self.plain.insert(id);
        } else if let Some(lane) = self.lanes.get_mut(key) {
            lane.ids.insert(id);
            if order == Order::Arrival && lane.turn.is_some_and(|turn| id.0 < turn) {
                self.park(key);
                self.unpark(key);
            }
        } else {
            self.order = order;
            if !self.plain.is_empty() {
                let ids = std::mem::take(&mut self.plain);
                self.open_lane(&LaneKey::default(), ids);
            }
            self.open_lane(key, IdSet::from_iter([id]));
        }
    }

    fn open_lane(&mut self, key: &LaneKey, ids: IdSet) {
        self.lanes.insert(key.clone(), Lane { ids, turn: None });
        self.unpark(key);
    }

    /// Takes the message off the shelf, if it is there, which ends its channel's turn.
    #[inline]
    pub(crate) fn remove(&mut self, key: &LaneKey, id: MessageId) {
        if self.lanes.is_empty() {
            self.plain.remove(id);
        } else {
            self.remove_from_lane(key, id);
        }
    }

    fn remove_from_lane(&mut self, key: &LaneKey, id: MessageId) {
        let keeps_turn = self.lanes.len() == 1 && self.order == Order::ChannelsInTurn;
        let Some(lane) = self.lanes.get_mut(key) else { return };
        if !lane.ids.remove(id) || (keeps_turn && !lane.ids.is_empty()) {
            return;
        }
        let listed = lane.turn.and_then(|turn| self.turns.remove(&(Reverse(key.priority), turn)));
        if lane.ids.is_empty() {
            self.lanes.remove(key);
        } else if let Some(key) = listed {
            let turn = lane.take_turn(self.order, &mut self.last_turn);
            self.turns.insert((Reverse(key.priority), turn), key);
        }
    }

    pub(crate) fn park(&mut self, key: &LaneKey) {
        if let Some(turn) = self.lanes.get_mut(key).and_then(|lane| lane.turn.take()) {
            self.turns.remove(&(Reverse(key.priority), turn));
        }
    }

    pub(super) fn unpark(&mut self, key: &LaneKey) {
        if let Some(lane) = self.lanes.get_mut(key).filter(|lane| lane.turn.is_none()) {
            let turn = lane.take_turn(self.order, &mut self.last_turn);
            self.turns.insert((Reverse(key.priority), turn), key.clone());
        }
    }

    /// Takes whole channels off the shelf.
    pub(super) fn remove_channels(&mut self, doomed: impl Fn(&Label) -> bool) -> IdSet {
        self.turns.retain(|_, key| !doomed(&key.channel));
        let plain = doomed(&None).then(|| std::mem::take(&mut self.plain));
        let lanes = self.lanes.extract_if(|key, _| doomed(&key.channel));
        IdSet::union(lanes.map(|(_, lane)| lane.ids).chain(plain))
    }
}
