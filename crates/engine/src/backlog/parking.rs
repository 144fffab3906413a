//! Ordered queues: while a channel has a message out, its lanes give up their turns.
//!
//! A lane is parked when a consumer first runs into it, so turning order on or off moves no
//! message, and a busy channel is skipped once rather than at every delivery.

use super::Backlog;
use super::ready::Ready;
use super::shelf::LaneKey;
use crate::backlog::selector::SelectorId;
use crate::messages::Message;
use crate::messages::name::{Label, Name};

/// Which of a channel's lanes is parked.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Parked {
    selector: Option<SelectorId>,
    tag: Label,
    priority: u8,
}

impl Backlog {
    fn ready_of(&mut self, selector: Option<SelectorId>) -> Option<&mut Ready> {
        match selector {
            Some(id) => self.selectors.as_mut()?.ready_mut(id),
            None => Some(&mut self.ready),
        }
    }

    /// Parks the lane in which a consumer with this selector found `message`.
    pub(crate) fn park(&mut self, selector: Option<SelectorId>, message: &Message<'_>) {
        let place = self.placing.of(message);
        let (Some(channel), Some(ready)) = (&place.lane.channel, self.ready_of(selector)) else {
            return;
        };
        ready.shelves_of(place.tag).for_each(|shelf| shelf.park(&place.lane));
        let parked = Parked { selector, tag: place.tag.clone(), priority: place.lane.priority };
        let lanes = self.parked.entry(channel.clone()).or_default();
        if !lanes.contains(&parked) {
            lanes.push(parked);
        }
    }

    #[inline]
    pub(super) fn unpark_if_free(&mut self, channel: &Label) {
        if !self.parked.is_empty()
            && let Some(name) = channel
            && !self.tally.is_busy(name)
        {
            self.unpark(name);
        }
    }

    pub(crate) fn unpark_all(&mut self) {
        let mut channels: Vec<_> = self.parked.keys().cloned().collect();
        channels.sort_unstable();
        channels.iter().for_each(|channel| self.unpark(channel));
    }

    fn unpark(&mut self, channel: &Name) {
        for Parked { selector, tag, priority } in self.parked.remove(channel).unwrap_or_default() {
            self.consumers.has_unparked = true;
            let lane = LaneKey { priority, channel: Some(channel.clone()) };
            if let Some(ready) = self.ready_of(selector) {
                ready.shelves_of(&tag).for_each(|shelf| shelf.unpark(&lane));
            }
        }
    }
}
