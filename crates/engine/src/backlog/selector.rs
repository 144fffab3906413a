//! What the selectors of one backlog match. Consumers with equal selectors share one.
//!
//! It is not stored: after a restart the first consumer that asks causes a new pass.
//!
//! Invariant: each member has been judged by each selector, unless it is `unjudged` or within that
//! selector's `unseen`.

use std::ops::Range;

use fanq_filter::{Filter, FilterIndex};
use fanq_model::{MessageId, Timestamp};
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::backlog::consumers::Interest;
use crate::backlog::{BTreeSet, Backlog, IdSet, Ready};
use crate::messages::Message;

/// Rises with each new selector of a backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SelectorId(pub(crate) u64);

#[derive(Debug)]
pub(crate) struct Selector {
    pub(crate) filter: Filter,
    pub(crate) ready: Ready,
    /// In order. The members from before it was made, as far as no pass has read them for it.
    unseen: Vec<Range<MessageId>>,
    users: usize,
    last_used: Timestamp,
}

#[derive(Debug, Default)]
pub(crate) struct Selectors {
    by_id: HashMap<SelectorId, Selector>,
    by_filter: HashMap<Filter, SelectorId>,
    index: FilterIndex<SelectorId>,
    last_id: u64,
    /// For each run of 64 ids, which of them each selector matches, in order of selector. Leased
    /// ones are here too, so that a message that returns need not be read again.
    matches: HashMap<u64, SmallVec<[(SelectorId, u64); 1]>>,
    /// Members that came without their attributes at hand, as by a redrive.
    pub(super) unjudged: IdSet,
    /// Those that have users and something unseen.
    behind: BTreeSet<SelectorId>,
    unused: BTreeSet<(Timestamp, SelectorId)>,
    /// A slice is being read. There is one at a time.
    pub(crate) is_scanning: bool,
    slices: u64,
}

/// The members that one slice of the pass reads.
pub(crate) struct Slice {
    pub(crate) ids: Vec<MessageId>,
    pub(crate) filters: Vec<(SelectorId, Filter)>,
    /// The range of which they are all the members, or `None` if they are among the unjudged.
    pub(crate) covers: Option<Range<MessageId>>,
}

fn word_and_bit(MessageId(id): MessageId) -> (u64, u64) {
    (id / 64, 1 << (id % 64))
}

impl Selectors {
    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    #[inline]
    pub(crate) fn get(&self, id: SelectorId) -> &Selector {
        &self.by_id[&id]
    }

    pub(crate) fn id_of(&self, filter: &Filter) -> Option<SelectorId> {
        self.by_filter.get(filter).copied()
    }

    pub(super) fn ready_mut(&mut self, id: SelectorId) -> Option<&mut Ready> {
        Some(&mut self.by_id.get_mut(&id)?.ready)
    }

    pub(super) fn readies(&mut self) -> impl Iterator<Item = &mut Ready> {
        self.by_id.values_mut().map(|selector| &mut selector.ready)
    }

    /// No member below it is unknown to the selector.
    #[inline]
    pub(crate) fn first_unseen(&self, selector: &Selector) -> Option<MessageId> {
        selector
            .unseen
            .first()
            .map(|range| range.start)
            .into_iter()
            .chain(self.unjudged.first())
            .min()
    }

    /// Makes the caller a user of the selector with this filter, if there is one.
    pub(crate) fn join(&mut self, filter: &Filter) -> Option<SelectorId> {
        let id = self.id_of(filter)?;
        let selector = self.by_id.get_mut(&id)?;
        selector.users += 1;
        self.unused.remove(&(selector.last_used, id));
        self.behind.extend((!selector.unseen.is_empty()).then_some(id));
        Some(id)
    }

    /// With one user. It has yet to see the members below `unseen_below`.
    pub(crate) fn add(&mut self, filter: &Filter, unseen_below: Option<MessageId>) -> SelectorId {
        self.last_id += 1;
        let (id, unseen) =
            (SelectorId(self.last_id), Vec::from_iter(unseen_below.map(|end| MessageId(0)..end)));
        self.behind.extend(unseen_below.map(|_| id));
        self.by_filter.insert(filter.clone(), id);
        self.index.insert(id, filter.clone());
        let (filter, ready, last_used) = (filter.clone(), Ready::default(), Timestamp::default());
        self.by_id.insert(id, Selector { filter, ready, unseen, users: 1, last_used });
        id
    }

    pub(crate) fn leave(&mut self, id: SelectorId, now: Timestamp) {
        let selector = self.by_id.get_mut(&id).expect("one with a user");
        (selector.users, selector.last_used) = (selector.users - 1, now);
        if selector.users == 0 {
            self.behind.remove(&id);
            self.unused.insert((now, id));
        }
    }

    /// When the one that has been unused for longest was last used.
    #[inline]
    pub(crate) fn unused_since(&self) -> Option<Timestamp> {
        self.unused.first().map(|&(since, _)| since)
    }

    /// Drops up to `limit` of those that have been unused since `until` or longer, the oldest first.
    pub(crate) fn drop_unused(&mut self, until: Timestamp, limit: usize) {
        let due = Vec::from_iter(
            self.unused.iter().copied().take_while(|&(since, _)| since <= until).take(limit),
        );
        for &(since, id) in &due {
            self.unused.remove(&(since, id));
            self.by_filter.remove(&self.by_id.remove(&id).expect("a listed selector").filter);
            self.index.remove(id);
        }
        if self.by_id.is_empty() {
            (self.matches, self.unjudged) = Default::default();
        } else if !due.is_empty() {
            self.matches.retain(|_, matching| {
                matching.retain(|(id, _)| self.by_id.contains_key(id));
                !matching.is_empty()
            });
        }
    }

    /// Whether a user waits for a slice that is not under way.
    #[inline]
    pub(crate) fn needs_slice(&self) -> bool {
        let has_users = self.unused.len() < self.by_id.len();
        !self.is_scanning && (!self.behind.is_empty() || (has_users && !self.unjudged.is_empty()))
    }

    /// A slice is judged for every selector that is behind. The oldest and the newest of those take
    /// turns to say where it starts, so that newcomers neither wait for a whole pass nor hold it up.
    pub(crate) fn next_slice(&mut self, members: &IdSet, size: usize) -> Slice {
        self.slices += 1;
        let with_filter = |id: &SelectorId| (*id, self.by_id[id].filter.clone());
        let leader = if self.slices % 2 == 1 { self.behind.first() } else { self.behind.last() };
        if let Some(leader) =
            leader.filter(|_| self.unjudged.is_empty() || !self.slices.is_multiple_of(3))
        {
            let start = self.by_id[leader].unseen[0].start;
            let ends = self.behind.iter().filter_map(|id| Some(self.by_id[id].unseen.last()?.end));
            let last_end = ends.max().unwrap_or(start);
            let ids =
                Vec::from_iter(members.iter_from(start).take_while(|&id| id < last_end).take(size));
            let end = ids.get(size - 1).map_or(last_end, |last| MessageId(last.0 + 1));
            return Slice {
                ids,
                filters: self.behind.iter().map(with_filter).collect(),
                covers: Some(start..end),
            };
        }
        // Also if it is empty, since the end of a slice is what wakes those who wait for one.
        let ids = Vec::from_iter(self.unjudged.iter().take(size));
        Slice { ids, filters: self.by_id.keys().map(with_filter).collect(), covers: None }
    }

    /// After a slice that was judged for `selector`.
    pub(crate) fn note_seen(&mut self, id: SelectorId, seen: &Range<MessageId>) {
        let Some(selector) = self.by_id.get_mut(&id).filter(|_| !seen.is_empty()) else { return };
        let rest = |it: &Range<MessageId>| {
            [it.start..it.end.min(seen.start), it.start.max(seen.end)..it.end]
        };
        selector.unseen =
            selector.unseen.iter().flat_map(rest).filter(|range| !range.is_empty()).collect();
        if selector.unseen.is_empty() {
            self.behind.remove(&id);
        }
    }

    #[inline]
    pub(super) fn for_each_match(
        &mut self,
        id: MessageId,
        mut visit: impl FnMut(SelectorId, &mut Ready),
    ) {
        let (word, bit) = word_and_bit(id);
        for &(selector, _) in
            self.matches.get(&word).into_iter().flatten().filter(|(_, bits)| bits & bit != 0)
        {
            visit(
                selector,
                &mut self.by_id.get_mut(&selector).expect("a selector that matches").ready,
            );
        }
    }

    #[inline]
    pub(super) fn forget(&mut self, id: MessageId) {
        let (word, bit) = word_and_bit(id);
        self.unjudged.remove(id);
        let Some(matching) = self.matches.get_mut(&word) else { return };
        let mut has_empty = false;
        for (_, bits) in matching.iter_mut() {
            *bits &= !bit;
            has_empty |= *bits == 0;
        }
        if has_empty {
            matching.retain(|(_, bits)| *bits != 0);
        }
        if matching.is_empty() {
            self.matches.remove(&word);
        }
    }

    pub(super) fn subtract(&mut self, purged: &IdSet) {
        self.unjudged.subtract(purged);
        self.matches.retain(|&word, matching| {
            let gone = purged.word(word);
            matching.iter_mut().for_each(|(_, bits)| *bits &= !gone);
            matching.retain(|(_, bits)| *bits != 0);
            !matching.is_empty()
        });
    }
}

impl Backlog {
    /// Judges a member that has just been added, while its attributes are at hand.
    #[inline]
    pub(crate) fn judge(
        &mut self,
        message: &Message<'_>,
        attributes: &fanq_message::HeadAttributes<'_>,
        scratch: &mut Vec<SelectorId>,
    ) {
        let Some(selectors) = &mut self.selectors else { return };
        selectors.unjudged.remove(message.id);
        selectors.index.matching(attributes, scratch);
        self.admit(message, scratch);
        scratch.clear();
    }

    /// Notes which selectors match a member. Some may know already, or be gone.
    pub(crate) fn admit(&mut self, message: &Message<'_>, matching: &[SelectorId]) {
        let (is_ready, (word, bit)) = (self.is_ready(message.id), word_and_bit(message.id));
        let Some(Selectors { by_id, matches, .. }) = self.selectors.as_deref_mut() else { return };
        for &id in matching {
            let Some(selector) = by_id.get_mut(&id) else { continue };
            let of_word = matches.entry(word).or_default();
            let at = of_word.binary_search_by_key(&id, |&(id, _)| id).unwrap_or_else(|at| {
                of_word.insert(at, (id, 0));
                at
            });
            let bits = &mut of_word[at].1;
            if std::mem::replace(bits, *bits | bit) & bit == 0 && is_ready {
                selector.ready.insert(&self.placing.of(message), message.id);
                self.consumers.stir(|| Interest::Selector(id));
            }
        }
    }

    /// After a slice that was judged for every selector.
    pub(crate) fn note_judged(&mut self, id: MessageId) {
        self.selectors.iter_mut().for_each(|selectors| _ = selectors.unjudged.remove(id));
    }
}
