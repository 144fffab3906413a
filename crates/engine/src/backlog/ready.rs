//! A set of ready messages, shelved once as a whole and once more by tag, so that every kind of
//! consumer finds its next message at the front of a shelf and skips nothing.

use std::cmp::Reverse;

use fanq_model::MessageId;
use foldhash::{HashMap, HashSet};

use super::shelf::{LaneKey, Order, Rank, Shelf};
use crate::backlog::Placing;
use crate::id_set::IdSet;
use crate::messages::Messages;
use crate::messages::name::{Label, Name};

/// Where a message stands in one backlog.
#[derive(Clone, Debug)]
pub(crate) struct Place<'a> {
    pub(crate) lane: LaneKey,
    pub(crate) tag: &'a Label,
    pub(crate) order: Order,
}

#[derive(Debug, Default)]
pub(crate) struct Ready {
    pub(crate) all: Shelf,
    /// `None` until a tagged message comes, since until then `all` is the untagged shelf.
    by_tag: Option<Box<ByTag>>,
}

#[derive(Debug)]
struct ByTag {
    untagged: Shelf,
    /// None of these is empty.
    tagged: HashMap<Name, Shelf>,
    /// Founders with no priority or channel that are alone with their tags, and so need no shelf.
    founders: IdSet,
}

impl ByTag {
    #[inline]
    fn shelf(&mut self, tag: &Label) -> Option<&mut Shelf> {
        match tag {
            Some(tag) => self.tagged.get_mut(tag),
            None => Some(&mut self.untagged),
        }
    }

    fn lone_founder(&self, tag: &[u8], messages: &Messages) -> Option<MessageId> {
        let name = (!self.founders.is_empty()).then(|| messages.classes.tags.get(tag))??;
        Some(name.founder()).filter(|&id| self.founders.contains(id))
    }

    /// `first` picks from a shelf. A lone founder comes as the one message of the plain lane.
    fn first_of(
        &self,
        tag: &Label,
        messages: &Messages,
        lane: Option<&LaneKey>,
        first: impl Fn(&Shelf) -> Option<Rank>,
    ) -> Option<Rank> {
        let Some(tag) = tag else { return first(&self.untagged) };
        match self.tagged.get(tag) {
            Some(shelf) => first(shelf),
            None if lane.is_none_or(LaneKey::is_plain) => {
                Some((Reverse(0), self.lone_founder(tag.as_bytes(), messages)?))
            }
            None => None,
        }
    }
}

impl Ready {
    /// Says whether no other message with this tag was ready.
    #[inline]
    pub(crate) fn insert(&mut self, place: &Place<'_>, id: MessageId) -> bool {
        if place.tag.is_some() && self.by_tag.is_none() {
            let (untagged, tagged, founders) =
                (self.all.clone(), HashMap::default(), IdSet::default());
            self.by_tag = Some(Box::new(ByTag { untagged, tagged, founders }));
        }
        self.all.insert(&place.lane, id, place.order);
        let Some(by_tag) = &mut self.by_tag else { return false };
        if let Some(shelf) = by_tag.shelf(place.tag) {
            shelf.insert(&place.lane, id, place.order);
            return false;
        }
        let tag = place.tag.as_ref().expect("the untagged shelf is always there");
        if tag.founder() == id && place.lane.is_plain() {
            return by_tag.founders.insert(id);
        }
        let (shelf, had_founder) =
            (by_tag.tagged.entry(tag.clone()).or_default(), by_tag.founders.remove(tag.founder()));
        if had_founder {
            shelf.insert(&LaneKey::default(), tag.founder(), place.order);
        }
        shelf.insert(&place.lane, id, place.order);
        !had_founder
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: &Place<'_>, id: MessageId) {
        self.all.remove(&place.lane, id);
        let Some(by_tag) = &mut self.by_tag else { return };
        let Some(shelf) = by_tag.shelf(place.tag) else {
            by_tag.founders.remove(id);
            return;
        };
        shelf.remove(&place.lane, id);
        if let Some(tag) = place.tag.as_ref().filter(|_| shelf.is_empty()) {
            by_tag.tagged.remove(tag);
        }
    }

    /// A lone founder is on none.
    pub(crate) fn shelf_of(&self, tag: &Label) -> Option<&Shelf> {
        match (&self.by_tag, tag) {
            (None, _) => tag.is_none().then_some(&self.all),
            (Some(by_tag), None) => Some(&by_tag.untagged),
            (Some(by_tag), Some(tag)) => by_tag.tagged.get(tag),
        }
    }

    /// The shelves that a message with this tag, and with a channel, is on.
    pub(super) fn shelves_of(&mut self, tag: &Label) -> impl Iterator<Item = &mut Shelf> + use<'_> {
        let tagged = self.by_tag.as_mut().and_then(|by_tag| by_tag.shelf(tag));
        std::iter::once(&mut self.all).chain(tagged)
    }

    /// `founders` are those of `channels`.
    pub(super) fn remove_channels(&mut self, channels: &HashSet<Label>, founders: &IdSet) -> IdSet {
        if let Some(by_tag) = &mut self.by_tag {
            by_tag.untagged.remove_channels(channels, founders);
            by_tag.tagged.retain(|_, shelf| {
                shelf.remove_channels(channels, founders);
                !shelf.is_empty()
            });
            if channels.contains(&None) {
                by_tag.founders = IdSet::default();
            }
        }
        self.all.remove_channels(channels, founders)
    }

    /// The first of the messages that have one of `tags`, and at most that priority.
    #[inline]
    pub(crate) fn next_of(
        &self,
        tags: &[Label],
        max_priority: u8,
        placing: &Placing,
        messages: &Messages,
    ) -> Option<Rank> {
        let Some(by_tag) = &self.by_tag else {
            return self.all.next(max_priority).filter(|_| tags.contains(&None));
        };
        let front = tags
            .iter()
            .filter_map(|tag| by_tag.first_of(tag, messages, None, |it| it.next(max_priority)))
            .min()?;
        if self.all.is_plain() {
            return Some(front);
        }
        // Each shelf has its own turns, so another may hold an earlier message of the same lane.
        let lane = placing.of(&messages.held(front.1)).lane;
        tags.iter()
            .filter_map(|tag| by_tag.first_of(tag, messages, Some(&lane), |it| it.next_of(&lane)))
            .min()
    }

    /// Parked messages count too. The empty tag stands for none.
    pub(super) fn has_tag(&self, tag: &[u8], messages: &Messages) -> bool {
        match &self.by_tag {
            None => tag.is_empty() && !self.all.is_empty(),
            Some(by_tag) if tag.is_empty() => !by_tag.untagged.is_empty(),
            Some(by_tag) => {
                by_tag.tagged.contains_key(tag) || by_tag.lone_founder(tag, messages).is_some()
            }
        }
    }

    /// Each tag that ready messages have, with their number.
    pub(crate) fn tags<'a>(
        &'a self,
        placing: &'a Placing,
        messages: &'a Messages,
    ) -> impl Iterator<Item = (&'a Name, u64)> {
        self.by_tag.iter().flat_map(|by_tag| {
            let lone = by_tag
                .founders
                .iter()
                .filter_map(|id| Some((placing.of(&messages.held(id)).tag.as_ref()?, 1)));
            by_tag.tagged.iter().map(|(tag, shelf)| (tag, shelf.message_count())).chain(lone)
        })
    }
}
