//! Foretells which messages a consumer will get next, so that they can be read ahead.
//!
//! It is only a guess, and changes nothing: a wrong one costs a read.

use fanq_model::{GroupId, Location, MessageId, Side};

use super::dispatch::MessageChoice;
use super::polls::Poll;
use crate::SubscriberId;
use crate::backlog::Backlog;
use crate::engine::Engine;
use crate::messages::name::label;

/// A consumer that is likely to come back for more of the same.
#[derive(Clone, Debug)]
pub enum Regular {
    Subscriber(SubscriberId),
    Get(GroupId),
    Poll(Box<Poll>),
}

impl Engine {
    /// About `count` in all, the most urgent of each consumer first.
    pub fn upcoming(&self, consumers: &[Regular], count: usize) -> Vec<Location> {
        let each = count.div_ceil(consumers.len().max(1));
        let choices = consumers.iter().filter_map(|consumer| self.choice_of(consumer));
        let mut ids = Vec::new();
        choices.for_each(|(backlog, choice)| self.add_upcoming(backlog, &choice, each, &mut ids));
        ids.into_iter().map(|id| self.state.messages.held(id).stored.location).collect()
    }

    fn choice_of(&self, consumer: &Regular) -> Option<(&Backlog, MessageChoice)> {
        let backlog = |group, side| Some(self.state.groups.get(group)?.backlog(side));
        match consumer {
            Regular::Subscriber(id) => {
                let (of, choice) = self.sessions.subscription(*id)?;
                Some((backlog(of.group, of.side)?, choice.clone()))
            }
            Regular::Get(group) => Some((backlog(*group, Side::Live)?, MessageChoice::default())),
            Regular::Poll(poll) => {
                let backlog = backlog(poll.source.group, poll.source.side)?;
                let selector = match poll.selector.as_ref().filter(|it| !it.is_empty()) {
                    Some(filter) => Some(backlog.selectors.as_ref()?.id_of(filter)?),
                    None => None,
                };
                let channel = poll.channel.as_deref().map(label);
                Some((backlog, MessageChoice { channel, tags: None, selector }))
            }
        }
    }

    fn add_upcoming(
        &self,
        backlog: &Backlog,
        choice: &MessageChoice,
        count: usize,
        ids: &mut Vec<MessageId>,
    ) {
        let selector = backlog.selectors.as_deref().zip(choice.selector);
        let ready = selector.map_or(&backlog.ready, |(all, id)| &all.get(id).ready);
        match (&choice.channel, choice.tags_in(backlog)) {
            (Some(channel), _) => ids.extend(ready.all.upcoming_in(channel.clone()).take(count)),
            (None, None) => ready.all.add_upcoming(count, ids),
            (None, Some(tags)) => {
                let shelves = Vec::from_iter(tags.iter().filter_map(|tag| ready.shelf_of(tag)));
                let each = count.div_ceil(shelves.len().max(1));
                shelves.iter().take(count).for_each(|shelf| shelf.add_upcoming(each, ids));
            }
        }
    }
}
