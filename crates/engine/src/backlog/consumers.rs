//! The consumers of one backlog, and the order of their turns.
//!
//! One that takes only some messages, and has found none, is idle: it keeps its place, but costs
//! nothing until a message of its interest comes. Those of one interest wake one after another, each
//! only if the one before has left something.
//!
//! Invariant: where an interest has ready messages and idle consumers, it is stirred, or a consumer
//! that it woke has yet to have its turn.

use std::cmp::Reverse;
use std::collections::VecDeque;

use fanq_model::PollId;
use foldhash::HashMap;
use smallvec::SmallVec;

use super::tags::Claims;
use crate::SubscriberId;
use crate::backlog::BTreeSet;
use crate::backlog::selector::SelectorId;
use crate::messages::name::Label;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Consumer {
    Poll(PollId),
    Subscriber(SubscriberId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    Tag(Label),
    Channel(Label),
    Selector(SelectorId),
}

pub(crate) type Interests = SmallVec<[Interest; 2]>;

/// The highest priority first, then the longest unserved.
type Turn = (Reverse<i64>, u64);

#[derive(Debug)]
struct Awake {
    turn: Turn,
    consumer: Consumer,
    woken_by: Option<Interest>,
}

#[derive(Debug, Default)]
struct Interested {
    idle: BTreeSet<(Turn, Consumer)>,
    is_stirred: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Consumers {
    /// In order. These and the idle are those with room for a message.
    awake: VecDeque<Awake>,
    last_turn: u64,
    idle: HashMap<Consumer, (Turn, Interests)>,
    by_interest: HashMap<Interest, Interested>,
    /// The interests of which messages have come since the last dispatch.
    stirred: Vec<Interest>,
    /// A lane has got its turn back since the last round began.
    pub(super) has_unparked: bool,
    pub(crate) polls: BTreeSet<PollId>,
    /// Polls whose time is up. They get their empty answer once it is known to be true.
    pub(crate) overdue: Vec<PollId>,
    /// With room or without, the earliest first.
    pub(crate) subscribers: BTreeSet<SubscriberId>,
    pub(crate) claims: Claims,
    /// Under `x-single-active-consumer`, all subscribers in the order of their claims to be active.
    pub(crate) succession: BTreeSet<(Reverse<i64>, SubscriberId)>,
    pub(crate) active: Option<SubscriberId>,
}

impl Consumers {
    pub(crate) fn enlist(&mut self, priority: i64, consumer: Consumer) {
        self.last_turn += 1;
        self.insert(Awake { turn: (Reverse(priority), self.last_turn), consumer, woken_by: None });
    }

    /// Gives its place.
    fn insert(&mut self, new: Awake) -> usize {
        let at = match self.awake.back() {
            Some(last) if last.turn > new.turn => {
                self.awake.partition_point(|other| other.turn < new.turn)
            }
            _ => self.awake.len(),
        };
        self.awake.insert(at, new);
        at
    }

    pub(crate) fn has_awake(&self) -> bool {
        !self.awake.is_empty()
    }

    /// The consumer at this place, whether no other comes after it, and the interest to pass on.
    pub(crate) fn start_turn(&mut self, at: usize) -> Option<(Consumer, bool, Option<Interest>)> {
        let is_last = at + 1 == self.awake.len();
        let Awake { consumer, woken_by, .. } = self.awake.get_mut(at)?;
        let awaited = woken_by.take().filter(|interest| self.by_interest.contains_key(interest));
        Some((*consumer, is_last && awaited.is_none(), awaited))
    }

    /// Sends the consumer at this place behind the others of its priority.
    pub(crate) fn rotate(&mut self, at: usize) {
        if let Some(Awake { turn: (Reverse(priority), _), consumer, .. }) = self.awake.remove(at) {
            self.enlist(priority, consumer);
        }
    }

    /// For the consumer at this place, if no message of its interests is ready.
    pub(crate) fn rest(&mut self, at: usize, interests: Interests) {
        let Some(Awake { turn, consumer, .. }) = self.awake.remove(at) else { return };
        for interest in &interests {
            self.by_interest.entry(interest.clone()).or_default().idle.insert((turn, consumer));
        }
        self.idle.insert(consumer, (turn, interests));
    }

    pub(super) fn add_interest(&mut self, consumer: Consumer, interest: Interest) {
        if let Some((turn, interests)) = self.idle.get_mut(&consumer) {
            self.by_interest.entry(interest.clone()).or_default().idle.insert((*turn, consumer));
            interests.push(interest);
        }
    }

    /// A message of this interest has become ready.
    #[inline]
    pub(super) fn stir(&mut self, interest: impl FnOnce() -> Interest) {
        if !self.idle.is_empty()
            && let interest = interest()
            && let Some(interested) = self.by_interest.get_mut(&interest)
            && !std::mem::replace(&mut interested.is_stirred, true)
        {
            self.stirred.push(interest);
        }
    }

    fn end_rest(&mut self, consumer: Consumer) -> Option<Awake> {
        let (turn, interests) = self.idle.remove(&consumer)?;
        for interest in interests {
            if self
                .by_interest
                .get_mut(&interest)
                .is_some_and(|it| it.idle.remove(&(turn, consumer)) && it.idle.is_empty())
            {
                self.by_interest.remove(&interest);
            }
        }
        Some(Awake { turn, consumer, woken_by: None })
    }

    fn first_of(&mut self, interest: Interest) -> Option<Awake> {
        let interested = self.by_interest.get_mut(&interest)?;
        interested.is_stirred = false;
        let &(_, first) = interested.idle.first()?;
        Some(Awake { woken_by: Some(interest), ..self.end_rest(first)? })
    }

    /// Wakes the next of an interest, and gives its place.
    pub(crate) fn pass_on(&mut self, interest: Interest) -> Option<usize> {
        self.first_of(interest).map(|next| self.insert(next))
    }

    #[inline]
    pub(crate) fn are_owed_a_round(&self) -> bool {
        self.has_unparked || !self.stirred.is_empty()
    }

    /// Before a round of turns: wakes the first of each stirred interest, and the overdue polls.
    #[inline]
    pub(crate) fn wake(&mut self) {
        self.has_unparked = false;
        if self.idle.is_empty() {
            return self.stirred.clear();
        }
        let before = self.awake.len();
        while let Some(interest) = self.stirred.pop() {
            let first = self.first_of(interest);
            self.awake.extend(first);
        }
        for at in 0..self.overdue.len() {
            let poll = self.end_rest(Consumer::Poll(self.overdue[at]));
            self.awake.extend(poll);
        }
        if self.awake.len() > before {
            self.awake.make_contiguous().sort_by_key(|awake| awake.turn);
        }
    }

    /// After a change of what the consumers take.
    pub(super) fn wake_all(&mut self) {
        self.by_interest.clear();
        self.awake.extend(self.idle.drain().map(|(consumer, (turn, _))| Awake {
            turn,
            consumer,
            woken_by: None,
        }));
        self.awake.make_contiguous().sort_by_key(|awake| awake.turn);
    }

    pub(crate) fn remove(&mut self, consumer: Consumer) {
        // A poll that does not wait is the newest, and one that waited its full time the oldest.
        let is_it = |awake: &Awake| awake.consumer == consumer;
        let gone = self.end_rest(consumer).or_else(|| self.awake.pop_back_if(|last| is_it(last)));
        let gone = gone.or_else(|| self.awake.remove(self.awake.iter().position(is_it)?));
        if let Some(interest) = gone.and_then(|awake| awake.woken_by) {
            self.stir(|| interest);
        }
    }

    /// In one pass over those that are awake.
    pub(crate) fn remove_all(&mut self, leaving: &foldhash::HashSet<Consumer>) {
        leaving.iter().for_each(|&consumer| _ = self.end_rest(consumer));
        let (gone, staying): (VecDeque<_>, _) =
            self.awake.drain(..).partition(|awake| leaving.contains(&awake.consumer));
        self.awake = staying;
        gone.into_iter()
            .filter_map(|awake| awake.woken_by)
            .for_each(|interest| self.stir(|| interest));
    }
}
