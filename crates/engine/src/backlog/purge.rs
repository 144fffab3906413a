//! Ending many memberships of a backlog at once.

use fanq_model::MessageId;
use foldhash::{HashMap, HashSet};

use super::Backlog;
use super::histories::History;
use super::ready::Ready;
use super::tally::Standing;
use crate::id_set::IdSet;
use crate::messages::Messages;
use crate::messages::name::{Label, Name, label};
use crate::record::PurgeScope;

impl Backlog {
    /// Ends many memberships at a cost that does not depend on how many messages are waiting.
    pub(crate) fn purge(&mut self, scope: &PurgeScope, messages: &Messages) -> IdSet {
        let purged = match scope {
            PurgeScope::Everything => self.purge_all_but(Vec::new(), messages),
            PurgeScope::Waiting => {
                let leased = self.histories.iter().filter(|(_, it)| it.leased_until.is_some());
                self.purge_all_but(leased.collect(), messages)
            }
            PurgeScope::Channels(names) => self.purge_channels(names, messages),
        };
        self.selectors.iter_mut().for_each(|selectors| selectors.subtract(&purged));
        match self.members.is_empty() {
            true => self.deaths = HashMap::default(),
            false => self.deaths.retain(|&id, _| !purged.contains(id)),
        }
        self.unpark_all();
        self.ledger.purged += purged.len();
        purged
    }

    fn purge_all_but(&mut self, leased: Vec<(MessageId, History)>, messages: &Messages) -> IdSet {
        (self.ready, self.histories, self.deadlines, self.delays, self.tally) = Default::default();
        self.selectors
            .iter_mut()
            .flat_map(|it| it.readies())
            .for_each(|ready| *ready = Ready::default());
        let renewals: Vec<_> = leased.iter().map(|&(id, _)| self.renewal(id)).collect();
        (self.expiries, self.departures) = Default::default();
        let mut purged = std::mem::take(&mut self.members);
        for ((id, history), renewal) in leased.into_iter().zip(renewals) {
            let message = messages.held(id);
            purged.remove(id);
            self.members.insert(id);
            self.histories.put(id, history);
            self.move_deadline(id, None, history.leased_until);
            self.tally.shift(&message, None, Some(Standing::Leased));
            self.start_retention(&message);
            if let Some(from) = renewal {
                self.renew(&message, from).expect("it is a member again");
            }
        }
        purged
    }

    fn purge_channels(&mut self, names: &[String], messages: &Messages) -> IdSet {
        let channels: HashSet<Label> = names.iter().map(|name| label(name)).collect();
        let stored = names.iter().filter_map(|name| messages.classes.channels.get(name.as_bytes()));
        let founders = stored.map(Name::founder).collect();
        let mut purged = self.ready.remove_channels(&channels, &founders);
        for ready in self.selectors.iter_mut().flat_map(|it| it.readies()) {
            ready.remove_channels(&channels, &founders);
        }
        let doomed = |id: &MessageId| channels.contains(&messages.held(*id).class.channel);
        for id in self.histories.iter().map(|(id, _)| id).filter(doomed).collect::<Vec<_>>() {
            if let Some(until) = self.histories.take(id).leased_until {
                self.deadlines.remove(&(until, id));
                purged.insert(id);
            }
        }
        let delayed: IdSet = self.delays.ids.iter().filter(doomed).collect();
        self.delays.subtract(&delayed);
        let purged = IdSet::union([purged, delayed]);
        names.iter().for_each(|name| self.tally.forget(name, messages));
        self.members.subtract(&purged);
        self.expiries.subtract(&purged);
        purged
    }
}
