//! A set of ready messages, shelved once as a whole and once more by tag, so that every kind of
//! consumer finds its next message at the front of a shelf and skips nothing.

use foldhash::HashMap;

use crate::class::Label;
use crate::id_set::IdSet;
use crate::ids::MessageId;
use crate::shelf::{LaneKey, Rank, Shelf};

/// Where a message stands in one backlog.
#[derive(Clone, Debug)]
pub(crate) struct Place<'a> {
    pub(crate) lane: LaneKey,
    pub(crate) tag: &'a Label,
}

#[derive(Debug, Default)]
pub(crate) struct Ready {
    pub(crate) all: Shelf,
    /// `None` until a tagged message comes, since until then `all` is the untagged shelf.
    by_tag: Option<HashMap<Label, Shelf>>,
}

impl Ready {
    /// Says whether no other message with this tag was ready.
    #[inline]
    pub(crate) fn insert(&mut self, place: &Place<'_>, id: MessageId) -> bool {
        if place.tag.is_some() && self.by_tag.is_none() {
            self.by_tag = Some(HashMap::from_iter([(None, self.all.clone())]));
        }
        self.all.insert(&place.lane, id);
        let Some(by_tag) = &mut self.by_tag else { return false };
        if let Some(shelf) = by_tag.get_mut(place.tag) {
            shelf.insert(&place.lane, id);
            return false;
        }
        by_tag.entry(place.tag.clone()).or_default().insert(&place.lane, id);
        true
    }

    #[inline]
    pub(crate) fn remove(&mut self, place: &Place<'_>, id: MessageId) {
        self.all.remove(&place.lane, id);
        if let Some(by_tag) = &mut self.by_tag
            && let Some(shelf) = by_tag.get_mut(place.tag)
        {
            shelf.remove(&place.lane, id);
            if shelf.is_empty() {
                by_tag.remove(place.tag);
            }
        }
    }

    /// The shelves that a message with this tag is on.
    pub(crate) fn shelves_of(&mut self, tag: &Label) -> impl Iterator<Item = &mut Shelf> + use<'_> {
        let tagged = self.by_tag.as_mut().and_then(|by_tag| by_tag.get_mut(tag));
        std::iter::once(&mut self.all).chain(tagged)
    }

    pub(crate) fn remove_channels(&mut self, doomed: impl Fn(&Label) -> bool) -> IdSet {
        if let Some(by_tag) = &mut self.by_tag {
            by_tag.retain(|_, shelf| {
                shelf.remove_channels(&doomed);
                !shelf.is_empty()
            });
        }
        self.all.remove_channels(doomed)
    }

    /// The first of the messages that have one of `tags`.
    #[inline]
    pub(crate) fn next_of(&self, tags: &[Label]) -> Option<Rank> {
        match &self.by_tag {
            Some(by_tag) => tags.iter().filter_map(|tag| by_tag.get(tag)?.next()).min(),
            None => self.all.next().filter(|_| tags.contains(&None)),
        }
    }

    /// Each tag that ready messages have, with their shelf.
    pub(crate) fn tags(&self) -> impl Iterator<Item = (&std::sync::Arc<str>, &Shelf)> {
        self.by_tag.iter().flatten().filter_map(|(tag, shelf)| Some((tag.as_ref()?, shelf)))
    }

    pub(crate) fn tag_count(&self) -> usize {
        self.by_tag.as_ref().map_or(0, HashMap::len)
    }
}
