//! Ready messages in the order in which they go out: the highest priority first; within a
//! priority as `Order` says; within a channel the earliest published.

use std::cmp::Reverse;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BinaryHeap};

use fanq_model::MessageId;
use foldhash::{HashMap, HashSet};

use crate::id_set::IdSet;
use crate::messages::name::Label;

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
    pub(super) fn is_plain(&self) -> bool {
        self.priority == 0 && self.channel.is_none()
    }
}

/// The lesser comes first. A lane of only its channel's founder has that id and 0.
type Turn = (MessageId, u64);

#[derive(Clone, Debug)]
struct Lane {
    ids: IdSet,
    /// `None` while it is parked.
    turn: Option<Turn>,
}

/// Invariant: at most one of the two holds messages.
#[derive(Clone, Debug, Default)]
pub(crate) struct Shelf {
    /// Most shelves never see a priority or a channel, and then need no lanes.
    plain: IdSet,
    lanes: Option<Box<Lanes>>,
}

/// Invariants: no lane or set is empty, and each lane that is not parked is in `turns` exactly once.
#[derive(Clone, Debug, Default)]
struct Lanes {
    by_key: HashMap<LaneKey, Lane>,
    turns: BTreeMap<(Reverse<u8>, Turn), LaneKey>,
    /// Founders that are alone in their lanes, which then take no room and come in order of id.
    founders: BTreeMap<Reverse<u8>, IdSet>,
    last_turn: Turn,
    order: Order,
}

impl Shelf {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.is_plain()
    }

    /// Whether no message has a priority or a channel.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.lanes.is_none()
    }

    /// How many sets `oldest` looks at.
    pub(crate) fn set_count(&self) -> usize {
        self.lanes.as_ref().map_or(1, |lanes| lanes.by_key.len() + lanes.founders.len())
    }

    pub(crate) fn message_count(&self) -> u64 {
        self.sets().map(IdSet::len).sum()
    }

    fn sets(&self) -> impl Iterator<Item = &IdSet> {
        let of_lanes = self
            .lanes
            .iter()
            .flat_map(|it| it.by_key.values().map(|lane| &lane.ids).chain(it.founders.values()));
        of_lanes.chain([&self.plain])
    }

    pub(crate) fn oldest(&self) -> Option<MessageId> {
        self.sets().filter_map(IdSet::first).min()
    }

    /// The first of the messages that have at most this priority.
    #[inline]
    pub(crate) fn next(&self, max_priority: u8) -> Option<Rank> {
        match &self.lanes {
            None => Some((Reverse(0), self.plain.first()?)),
            Some(lanes) => lanes.next(max_priority),
        }
    }

    /// The first of one lane, unless that is parked.
    pub(super) fn next_of(&self, key: &LaneKey) -> Option<Rank> {
        match &self.lanes {
            None => self.next(0).filter(|_| key.is_plain()),
            Some(lanes) if lanes.by_key.get(key).is_some_and(|lane| lane.turn.is_none()) => None,
            Some(lanes) => lanes.first_of(key),
        }
    }

    /// `channel` must be the stored messages' own name, which knows its founder.
    pub(crate) fn next_in(&self, channel: Label, max_priority: u8) -> Option<Rank> {
        let Some(lanes) = &self.lanes else { return self.next(0).filter(|_| channel.is_none()) };
        let mut key = LaneKey { priority: 0, channel };
        (0..=max_priority).rev().find_map(|priority| {
            key.priority = priority;
            lanes.first_of(&key)
        })
    }

    /// Adds up to `count` of the messages that are about to go out, roughly in their order.
    pub(crate) fn add_upcoming(&self, count: usize, ids: &mut Vec<MessageId>) {
        match &self.lanes {
            None => ids.extend(self.plain.iter().take(count)),
            Some(lanes) => ids.extend(lanes.upcoming().take(count)),
        }
    }

    /// Those of one channel that have no priority.
    pub(crate) fn upcoming_in(&self, channel: Label) -> impl Iterator<Item = MessageId> {
        let key = LaneKey { priority: 0, channel };
        let ids = match &self.lanes {
            None => key.is_plain().then_some(&self.plain),
            Some(lanes) => lanes.by_key.get(&key).map(|lane| &lane.ids),
        };
        ids.into_iter().flat_map(IdSet::iter)
    }

    /// `order` is the same for all messages of a shelf.
    #[inline]
    pub(crate) fn insert(&mut self, key: &LaneKey, id: MessageId, order: Order) {
        if self.is_plain() && key.is_plain() {
            self.plain.insert(id);
            return;
        }
        let lanes = self.lanes.get_or_insert_with(|| Box::new(Lanes { order, ..Lanes::default() }));
        if !self.plain.is_empty() {
            lanes.open(&LaneKey::default(), std::mem::take(&mut self.plain));
        }
        lanes.insert(key, id);
    }

    /// Takes the message off the shelf, if it is there, which ends its channel's turn.
    #[inline]
    pub(crate) fn remove(&mut self, key: &LaneKey, id: MessageId) {
        let Some(lanes) = &mut self.lanes else {
            self.plain.remove(id);
            return;
        };
        lanes.remove(key, id);
        self.lanes.take_if(|lanes| lanes.is_empty());
    }

    pub(crate) fn park(&mut self, key: &LaneKey) {
        self.lanes.iter_mut().for_each(|lanes| lanes.park(key));
    }

    pub(super) fn unpark(&mut self, key: &LaneKey) {
        self.lanes.iter_mut().for_each(|lanes| lanes.unpark(key));
    }

    /// Takes whole channels off the shelf. `founders` are theirs.
    pub(super) fn remove_channels(&mut self, channels: &HashSet<Label>, founders: &IdSet) -> IdSet {
        let mut removed =
            Vec::from_iter(channels.contains(&None).then(|| std::mem::take(&mut self.plain)));
        if let Some(lanes) = &mut self.lanes {
            lanes.turns.retain(|_, key| !channels.contains(&key.channel));
            removed.extend(
                lanes
                    .by_key
                    .extract_if(|key, _| channels.contains(&key.channel))
                    .map(|(_, lane)| lane.ids),
            );
            lanes.founders.retain(|_, ids| {
                removed.push(founders.iter().filter(|&id| ids.remove(id)).collect());
                !ids.is_empty()
            });
        }
        self.lanes.take_if(|lanes| lanes.is_empty());
        IdSet::union(removed)
    }
}

impl Lanes {
    fn is_empty(&self) -> bool {
        self.by_key.is_empty() && self.founders.is_empty()
    }

    fn next(&self, max_priority: u8) -> Option<Rank> {
        let founders = self.founders.range(Reverse(max_priority)..).next();
        let founder = founders.and_then(|(&priority, ids)| Some((priority, ids.first()?)));
        match self.turns.range((Reverse(max_priority), Turn::default())..).next() {
            Some((&turn, key))
                if founder.is_none_or(|(priority, id)| turn < (priority, (id, 0))) =>
            {
                self.first_of(key)
            }
            _ => founder,
        }
    }

    /// Plays the turns through without taking them. A lane joins in when its first turn comes, so
    /// the cost follows the messages that are asked for.
    fn upcoming(&self) -> impl Iterator<Item = MessageId> {
        let lanes = self.turns.iter().map(|(&turn, key)| (turn, &self.by_key[key].ids));
        let mut lanes = lanes.peekable();
        let mut rests = Vec::from_iter(self.founders.values().map(IdSet::iter));
        let mut due = BinaryHeap::new();
        for ((at, rest), &priority) in rests.iter_mut().enumerate().zip(self.founders.keys()) {
            due.extend(rest.next().map(|id| Reverse(((priority, (id, 0)), at, id))));
        }
        let mut last_turn = self.last_turn;
        std::iter::from_fn(move || {
            let is_first = |(turn, _): &_| due.peek().is_none_or(|Reverse((it, ..))| turn < it);
            let ((priority, _), at, id) = match lanes.next_if(is_first) {
                Some((turn, ids)) => {
                    let first = rests.push_mut(ids.iter()).next()?;
                    (turn, rests.len() - 1, first)
                }
                None => due.pop()?.0,
            };
            last_turn.1 += 1;
            let goes_by_id = self.order == Order::Arrival || at < self.founders.len();
            let turn = |next| if goes_by_id { (next, 0) } else { last_turn };
            due.extend(rests[at].next().map(|next| Reverse(((priority, turn(next)), at, next))));
            Some(id)
        })
    }

    fn first_of(&self, key: &LaneKey) -> Option<Rank> {
        let first =
            self.by_key.get(key).map_or_else(|| self.lone_founder(key), |lane| lane.ids.first());
        Some((Reverse(key.priority), first?))
    }

    fn lone_founder(&self, key: &LaneKey) -> Option<MessageId> {
        let founder = key.channel.as_ref()?.founder();
        self.founders.get(&Reverse(key.priority))?.contains(founder).then_some(founder)
    }

    fn take_founder(&mut self, priority: u8, id: MessageId) -> bool {
        let Entry::Occupied(mut ids) = self.founders.entry(Reverse(priority)) else { return false };
        let was_there = ids.get_mut().remove(id);
        if ids.get().is_empty() {
            ids.remove();
        }
        was_there
    }

    /// Gives a lone founder a lane of its own, with the turn that it has.
    fn give_lane(&mut self, key: &LaneKey) {
        if let Some(id) = self.lone_founder(key) {
            self.take_founder(key.priority, id);
            self.by_key
                .insert(key.clone(), Lane { ids: IdSet::from_iter([id]), turn: Some((id, 0)) });
            self.turns.insert((Reverse(key.priority), (id, 0)), key.clone());
        }
    }

    fn insert(&mut self, key: &LaneKey, id: MessageId) {
        self.give_lane(key);
        if let Some(lane) = self.by_key.get_mut(key) {
            lane.ids.insert(id);
            if self.order == Order::Arrival && lane.turn.is_some_and(|(first, _)| id < first) {
                self.park(key);
                self.unpark(key);
            }
        } else if key.channel.as_ref().is_some_and(|name| name.founder() == id)
            // One that returns goes behind the others, which its id would not say.
            && (self.order == Order::Arrival || id > self.last_turn.0)
        {
            self.last_turn.0 = id;
            self.founders.entry(Reverse(key.priority)).or_default().insert(id);
        } else {
            self.open(key, IdSet::from_iter([id]));
        }
    }

    fn open(&mut self, key: &LaneKey, ids: IdSet) {
        self.by_key.insert(key.clone(), Lane { ids, turn: None });
        self.unpark(key);
    }

    fn remove(&mut self, key: &LaneKey, id: MessageId) {
        let is_only_lane = self.by_key.len() == 1 && self.founders.is_empty();
        let Some(lane) = self.by_key.get_mut(key) else {
            self.take_founder(key.priority, id);
            return;
        };
        if !lane.ids.remove(id)
            || (is_only_lane && self.order == Order::ChannelsInTurn && !lane.ids.is_empty())
        {
            return;
        }
        let listed = lane.turn.and_then(|turn| self.turns.remove(&(Reverse(key.priority), turn)));
        if lane.ids.is_empty() {
            self.by_key.remove(key);
        } else if let Some(key) = listed {
            let turn = lane.take_turn(self.order, &mut self.last_turn);
            self.turns.insert((Reverse(key.priority), turn), key);
        }
    }

    fn park(&mut self, key: &LaneKey) {
        self.give_lane(key);
        if let Some(turn) = self.by_key.get_mut(key).and_then(|lane| lane.turn.take()) {
            self.turns.remove(&(Reverse(key.priority), turn));
        }
    }

    fn unpark(&mut self, key: &LaneKey) {
        if let Some(lane) = self.by_key.get_mut(key).filter(|lane| lane.turn.is_none()) {
            let turn = lane.take_turn(self.order, &mut self.last_turn);
            self.turns.insert((Reverse(key.priority), turn), key.clone());
        }
    }
}

impl Lane {
    fn take_turn(&mut self, order: Order, last_turn: &mut Turn) -> Turn {
        last_turn.1 += 1;
        *self.turn.insert(match order {
            Order::ChannelsInTurn => *last_turn,
            Order::Arrival => (self.ids.first().expect("no lane is empty"), 0),
        })
    }
}
