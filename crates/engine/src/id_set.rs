//! An ordered set of message ids, shaped for how a queue uses one.
//!
//! Ids arrive at the top and leave near the bottom, or near the top when old ones are unwanted. So
//! both ends are kept as plain words of 64 bits, where a change costs a few instructions however
//! scattered the ids are. What lies between lives in a compressed bitmap.
//!
//! Invariants: no word is empty. If there is a middle, it is not empty, at least one word lies below
//! it, and it shares no word's range with `ends`.

use std::collections::VecDeque;
use std::ops::Range;

use fanq_model::MessageId;
use roaring::RoaringTreemap;
use smallvec::SmallVec;

const MAX_WORDS: usize = 64;
/// How many of them stay below the middle. The rest hold what has come lately.
const LOW_WORDS: usize = 16;

/// Some of the 64 ids from `index * 64`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    pub(crate) index: u64,
    pub(crate) bits: u64,
}

impl Word {
    #[inline]
    pub(crate) fn of(MessageId(id): MessageId) -> Self {
        Self { index: id / 64, bits: 1 << (id % 64) }
    }

    /// For one that is not empty.
    pub(crate) fn last(self) -> MessageId {
        MessageId(self.index * 64 + u64::from(self.bits.ilog2()))
    }

    fn without_those_below(self, id: u64) -> Self {
        let below = id.saturating_sub(self.index * 64).try_into().unwrap_or(u32::MAX);
        Self { bits: self.bits & u64::MAX.checked_shl(below).unwrap_or(0), ..self }
    }

    fn ids(self) -> impl Iterator<Item = u64> {
        let remaining =
            std::iter::successors(Some(self.bits), |bits| Some(bits & bits.wrapping_sub(1)));
        let remaining = remaining.take_while(|&bits| bits != 0);
        remaining.map(move |bits| self.index * 64 + u64::from(bits.trailing_zeros()))
    }

    fn add_to(self, bitmap: &mut RoaringTreemap) {
        match self.bits {
            u64::MAX => _ = bitmap.insert_range(self.index * 64..=self.index * 64 + 63),
            _ => bitmap.extend(self.ids()),
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Middle {
    ids: RoaringTreemap,
    words_below: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct IdSet {
    ends: VecDeque<Word>,
    middle: Option<Box<Middle>>,
    len: u64,
}

impl IdSet {
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<MessageId> {
        let word = self.ends.front()?;
        Some(MessageId(word.index * 64 + u64::from(word.bits.trailing_zeros())))
    }

    /// Where the word is in `ends`, or else where it would go.
    #[inline]
    fn find(&self, index: u64) -> Result<usize, usize> {
        let Some(first) = self.ends.front() else { return Err(0) };
        let guess = index.wrapping_sub(first.index) as usize;
        match self.ends.get(guess) {
            Some(word) if word.index == index => Ok(guess),
            _ => self.search(index),
        }
    }

    fn search(&self, index: u64) -> Result<usize, usize> {
        let last = self.ends.len() - 1;
        let Some(from_top) = self.ends[last].index.checked_sub(index) else { return Err(last + 1) };
        match last.checked_sub(from_top as usize) {
            Some(guess) if self.ends[guess].index == index => Ok(guess),
            _ => self.ends.binary_search_by_key(&index, |word| word.index),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, id: MessageId) -> bool {
        let wanted = Word::of(id);
        match self.find(wanted.index) {
            Ok(at) => self.ends[at].bits & wanted.bits != 0,
            Err(at) => {
                self.middle.as_ref().is_some_and(|it| it.words_below == at && it.ids.contains(id.0))
            }
        }
    }

    #[inline]
    pub(crate) fn insert(&mut self, id: MessageId) -> bool {
        let new = Word::of(id);
        let added = match self.find(new.index) {
            Ok(at) => {
                let bits = &mut self.ends[at].bits;
                std::mem::replace(bits, *bits | new.bits) & new.bits == 0
            }
            Err(at) => self.insert_word(at, id),
        };
        self.len += u64::from(added);
        added
    }

    fn insert_word(&mut self, at: usize, id: MessageId) -> bool {
        let new = Word::of(id);
        if let Some(middle) = self.middle.as_mut().filter(|middle| middle.words_below == at)
            && middle.ids.max().is_some_and(|highest| new.index <= highest / 64)
        {
            return middle.ids.insert(id.0);
        }
        if self.ends.len() == MAX_WORDS {
            self.spill();
            let at = self.ends.partition_point(|word| word.index < new.index);
            return self.insert_word(at, id);
        }
        if let Some(middle) = self.middle.as_mut().filter(|middle| at < middle.words_below) {
            middle.words_below += 1;
        }
        self.ends.insert(at, new);
        true
    }

    /// Moves a word that borders on the middle into it.
    fn spill(&mut self) {
        let new = || Box::new(Middle { ids: RoaringTreemap::new(), words_below: LOW_WORDS });
        let middle = self.middle.get_or_insert_with(new);
        middle.words_below -= usize::from(middle.words_below > LOW_WORDS);
        self.ends.remove(middle.words_below).expect("the ends are full").add_to(&mut middle.ids);
    }

    #[inline]
    pub(crate) fn remove(&mut self, id: MessageId) -> bool {
        let old = Word::of(id);
        let removed = match self.find(old.index) {
            Ok(at) if self.ends[at].bits == old.bits => self.remove_word(at),
            Ok(at) => {
                let bits = &mut self.ends[at].bits;
                std::mem::replace(bits, *bits & !old.bits) & old.bits != 0
            }
            Err(at) => self.middle.is_some() && self.remove_from_middle(at, id),
        };
        self.len -= u64::from(removed);
        removed
    }

    fn remove_word(&mut self, at: usize) -> bool {
        self.ends.remove(at);
        if let Some(middle) = self.middle.as_mut().filter(|middle| at < middle.words_below) {
            middle.words_below -= 1;
            if middle.words_below == 0 {
                self.refill();
            }
        }
        true
    }

    fn remove_from_middle(&mut self, at: usize, id: MessageId) -> bool {
        let removed =
            self.middle.as_mut().is_some_and(|it| it.words_below == at && it.ids.remove(id.0));
        self.middle.take_if(|middle| middle.ids.is_empty());
        removed
    }

    pub(crate) fn pop_first(&mut self) -> Option<MessageId> {
        self.first().inspect(|&id| _ = self.remove(id))
    }

    /// For when no word lies below the middle.
    fn refill(&mut self) {
        let Some(middle) = &mut self.middle else { return };
        let room = LOW_WORDS.min(MAX_WORDS - self.ends.len());
        let mut low = SmallVec::<[Word; LOW_WORDS]>::new();
        for word in middle.ids.iter().map(MessageId).map(Word::of) {
            let is_full = low.len() == room;
            match low.last_mut() {
                Some(last) if last.index == word.index => last.bits |= word.bits,
                _ if is_full => break,
                _ => low.push(word),
            }
        }
        middle.ids.remove_range(..=low.last().map_or(0, |word| word.index * 64 + 63));
        middle.words_below = low.len();
        low.into_iter().rev().for_each(|word| self.ends.push_front(word));
        self.middle.take_if(|middle| middle.ids.is_empty());
    }

    /// Which of the 64 ids from `index * 64` it holds, as bits.
    pub(crate) fn word(&self, index: u64) -> u64 {
        match (self.find(index), &self.middle) {
            (Ok(at), _) => self.ends[at].bits,
            (Err(_), None) => 0,
            (Err(_), Some(middle)) => {
                let mut ids = middle.ids.iter();
                ids.advance_to(index * 64);
                ids.take_while(|id| id / 64 == index).fold(0, |bits, id| bits | 1 << (id % 64))
            }
        }
    }

    /// The ids from `from` upward.
    pub(crate) fn iter_from(&self, MessageId(from): MessageId) -> impl Iterator<Item = MessageId> {
        let split = self.middle.as_ref().map_or(0, |middle| middle.words_below);
        let ids = move |word: &Word| word.without_those_below(from).ids();
        let middle = self.middle.iter().flat_map(move |middle| {
            let mut ids = middle.ids.iter();
            ids.advance_to(from);
            ids
        });
        let (low, high) = (self.ends.range(..split), self.ends.range(split..));
        low.flat_map(ids).chain(middle).chain(high.flat_map(ids)).map(MessageId)
    }

    /// The ids from `from` downward.
    pub(crate) fn iter_down_from(
        &self,
        MessageId(from): MessageId,
    ) -> impl Iterator<Item = MessageId> {
        let split = self.middle.as_ref().map_or(0, |middle| middle.words_below);
        let ids = move |&Word { index, bits }: &Word| {
            let set = (0..64).rev().filter(move |bit| bits >> bit & 1 == 1);
            set.map(move |bit| index * 64 + bit).filter(move |&id| id <= from)
        };
        let middle = self.middle.iter().flat_map(move |middle| {
            let mut ids = middle.ids.iter();
            ids.advance_back_to(from);
            ids.rev()
        });
        let (low, high) = (self.ends.range(..split).rev(), self.ends.range(split..).rev());
        high.flat_map(ids).chain(middle).chain(low.flat_map(ids)).map(MessageId)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = MessageId> {
        self.iter_from(MessageId(0))
    }

    /// Consecutive ids, as the first and their number.
    pub(crate) fn runs(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let bitmap = self.clone().into_bitmap();
        let parts = Vec::from_iter(
            bitmap.bitmaps().map(|(high, low)| (u64::from(high) << 32, low.clone())),
        );
        parts.into_iter().flat_map(|(base, low)| {
            let mut low = low.into_iter();
            std::iter::from_fn(move || low.next_range()).map(move |run| {
                (base + u64::from(*run.start()), u64::from(run.end() - run.start()) + 1)
            })
        })
    }

    /// This and the other operations on whole sets cost by the compressed size, not by the number of ids.
    pub(crate) fn subtract(&mut self, other: &Self) {
        *self = Self::from_bitmap(std::mem::take(self).into_bitmap() - other.clone().into_bitmap());
    }

    pub(crate) fn intersect(&mut self, other: &Self) {
        *self = Self::from_bitmap(std::mem::take(self).into_bitmap() & other.clone().into_bitmap());
    }

    pub(crate) fn within(self, ids: &Range<MessageId>) -> Self {
        let mut bitmap = self.into_bitmap();
        bitmap.remove_range(..ids.start.0);
        bitmap.remove_range(ids.end.0..);
        Self::from_bitmap(bitmap)
    }

    pub(crate) fn from_words(words: impl Iterator<Item = Word>) -> Self {
        let mut bitmap = RoaringTreemap::new();
        words.for_each(|word| word.add_to(&mut bitmap));
        Self::from_bitmap(bitmap)
    }

    pub(crate) fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        Self::from_bitmap(roaring::MultiOps::union(sets.into_iter().map(Self::into_bitmap)))
    }

    fn into_bitmap(self) -> RoaringTreemap {
        let mut bitmap = self.middle.unwrap_or_default().ids;
        self.ends.into_iter().for_each(|word| word.add_to(&mut bitmap));
        bitmap
    }

    fn from_bitmap(ids: RoaringTreemap) -> Self {
        let (len, middle) = (ids.len(), Some(Box::new(Middle { ids, words_below: 0 })));
        let mut set = Self { ends: VecDeque::new(), middle, len };
        set.refill();
        set
    }
}

impl FromIterator<MessageId> for IdSet {
    fn from_iter<I: IntoIterator<Item = MessageId>>(ids: I) -> Self {
        let mut set = Self::default();
        ids.into_iter().for_each(|id| _ = set.insert(id));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    /// Three to a word, on both sides of the bitmap's 32-bit boundary.
    fn id(offset: u64) -> MessageId {
        MessageId((1 << 32) - 3000 + offset * 21)
    }

    proptest! {
        #[test]
        fn it_behaves_as_an_ordered_set(steps in prop::collection::vec((0..41, 0..600u64), 0..900)) {
            let (mut set, mut model) = (IdSet::default(), BTreeSet::new());
            for (step, offset) in steps {
                match step {
                    0..22 => prop_assert_eq!(set.insert(id(offset)), model.insert(id(offset))),
                    22..30 => prop_assert_eq!(set.remove(id(offset)), model.remove(&id(offset))),
                    30..38 => prop_assert_eq!(set.pop_first(), model.pop_first()),
                    38 => {
                        set.subtract(&(offset..offset + 9).map(id).collect());
                        model.retain(|kept| !(offset..offset + 9).any(|gone| id(gone) == *kept));
                    }
                    39 if offset % 8 == 0 => {
                        for dense in (id(offset).0..id(offset + 7).0).map(MessageId) {
                            prop_assert_eq!(set.insert(dense), model.insert(dense));
                        }
                    }
                    _ => prop_assert!(set.iter_from(id(offset)).eq(model.range(id(offset)..).copied())),
                }
                prop_assert_eq!(set.contains(id(offset / 2)), model.contains(&id(offset / 2)));
                prop_assert_eq!((set.first(), set.len()), (model.first().copied(), model.len() as u64));
                prop_assert_eq!(set.word(id(offset).0 / 64) >> (id(offset).0 % 64) & 1 == 1, model.contains(&id(offset)));
                prop_assert!(set.ends.len() <= MAX_WORDS);
            }
            prop_assert!(std::iter::from_fn(|| set.pop_first()).eq(model));
        }
    }
}
