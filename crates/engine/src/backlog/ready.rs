//! A set of ready messages, shelved once as a whole and once more by tag, so that every kind of
//! consumer finds its next message at the front of a shelf and skips nothing.

use std::sync::Arc;

use fanq_model::MessageId;
use foldhash::HashMap;

use super::shelf::{LaneKey, Order, Rank, Shelf};
use crate::id_set::IdSet;
use crate::messages::class::Label;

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
    tagged: HashMap<Arc<str>, Shelf>,
}

impl ByTag {
    #[inline]
    fn shelf(&mut self, tag: &Label) -> Option<&mut Shelf> {
        match tag {
            Some(tag) => self.tagged.get_mut(tag),
            None => Some(&mut self.untagged),
        }
    }
}

impl Ready {
    /// Says whether no other message with this tag was ready.
    #[inline]
    pub(crate) fn insert(&mut self, place: &Place<'_>, id: MessageId) -> bool {
        if place.tag.is_some() && self.by_tag.is_none() {
            let (untagged, tagged) = (self.all.clone(), HashMap::default());
            self.by_tag = Some(Box::new(ByTag { untagged, tagged }));
        }
        self.all.insert(&place.lane, id, place.order);
        let Some(by_tag) = &mut self.by_tag else { return false };
        if let Some(shelf) = by_tag.shelf(place.tag) {
            shelf.insert(&place.lane, id, place.order);
            return false;
        }
        let tag = place.tag.clone().expect("the untagged shelf is always there");
        by_tag.tagged.entry(tag).or_default().insert(&place.lane, id, place.order);
        true
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: &Place<'_>, id: MessageId) {
        self.all.remove(&place.lane, id);
        if let Some(by_tag) = &mut self.by_tag
            && let Some(shelf) = by_tag.shelf(place.tag)
        {
            shelf.remove(&place.lane, id);
            if let Some(tag) = place.tag.as_ref().filter(|_| shelf.is_empty()) {
                by_tag.tagged.remove(tag);
            }
        }
    }

    /// The shelves that a message with this tag is on.
    pub(super) fn shelves_of(&mut self, tag: &Label) -> impl Iterator<Item = &mut Shelf> + use<'_> {
        let tagged = self.by_tag.as_mut().and_then(|by_tag| by_tag.shelf(tag));
        std::iter::once(&mut self.all).chain(tagged)
    }

    pub(super) fn remove_channels(&mut self, doomed: impl Fn(&Label) -> bool) -> IdSet {
        if let Some(by_tag) = &mut self.by_tag {
            by_tag.untagged.remove_channels(&doomed);
            by_tag.tagged.retain(|_, shelf| {
                shelf.remove_channels(&doomed);
                !shelf.is_empty()
            });
        }
        self.all.remove_channels(doomed)
    }

    /// The first of the messages that have one of `tags`, and at most that priority.
    #[inline]
    pub(crate) fn next_of(&self, tags: &[Label], max_priority: u8) -> Option<Rank> {
        let Some(by_tag) = &self.by_tag else {
            return self.all.next(max_priority).filter(|_| tags.contains(&None));
        };
        let shelves = tags.iter().filter_map(|tag| match tag {
            Some(tag) => by_tag.tagged.get(tag),
            None => Some(&by_tag.untagged),
        });
        if self.all.is_plain() {
            return shelves.filter_map(|shelf| shelf.next(max_priority)).min();
        }
        // Each shelf has its own turns, so another may hold an earlier message of the same lane.
        let fronts = shelves.clone().filter_map(|shelf| Some((shelf.next(max_priority)?, shelf)));
        let lane = fronts.min_by_key(|&(rank, _)| rank)?.1.next_lane(max_priority);
        shelves.filter_map(|shelf| shelf.next_of(&lane)).min()
    }

    /// Each tag that ready messages have, with their shelf.
    pub(crate) fn tags(&self) -> impl Iterator<Item = (&Arc<str>, &Shelf)> {
        self.by_tag.iter().flat_map(|by_tag| &by_tag.tagged)
    }

    pub(super) fn tag_count(&self) -> usize {
        self.by_tag.as_ref().map_or(0, |by_tag| by_tag.tagged.len())
    }
}
