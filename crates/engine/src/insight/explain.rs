//! Says which of a queue's groups would get a message, and why, without publishing it.

use std::sync::Arc;

use fanq_filter::{Attributes, Explanation};
use fanq_model::{GroupId, GroupInfo, QueueId, Side};

use crate::engine::Engine;
use crate::refusal::Refusal;

/// A queue's groups at one moment, so that they can be judged off the writer loop.
#[derive(Clone, Debug)]
pub struct Audience {
    groups: Vec<Arc<GroupInfo>>,
    keeps_unmatched: bool,
}

#[derive(Clone, Debug)]
pub struct Forecast {
    pub outcome: Outcome,
    /// The primary comes first.
    pub groups: Vec<GroupForecast>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// At least one group takes the message.
    Accepted,
    /// None does, and the queue keeps it among its unmatched messages.
    Kept,
    Dropped,
}

#[derive(Clone, Debug)]
pub struct GroupForecast {
    pub group: Arc<GroupInfo>,
    /// Of the filter alone, so a disabled group has one too.
    pub explanation: Explanation,
}

impl GroupForecast {
    pub fn takes(&self) -> bool {
        self.group.settings.enabled && self.explanation.matches
    }

    /// One line for a person.
    pub fn reason(&self) -> String {
        let decisive = self.explanation.clauses.iter().filter(|clause| clause.decisive);
        let mut reasons: Vec<_> = decisive.map(ToString::to_string).collect();
        if !self.group.settings.enabled {
            reasons.insert(0, "the group is disabled".to_owned());
        }
        if reasons.is_empty() { "the group has no filter".to_owned() } else { reasons.join("; ") }
    }
}

impl Engine {
    pub fn audience(&self, queue: QueueId) -> Result<Audience, Refusal> {
        let queue = self.find_queue(queue)?;
        let info = |id: &GroupId| Arc::clone(&self.group_of(id.side(Side::Live)).info);
        let groups = queue.groups.iter().map(info).collect();
        Ok(Audience { groups, keeps_unmatched: queue.info.settings.keep_unmatched })
    }
}

impl Audience {
    pub fn explain(self, attributes: &impl Attributes) -> Forecast {
        let judge = |group: Arc<GroupInfo>| GroupForecast {
            explanation: group.settings.filter.explain(attributes),
            group,
        };
        let groups: Vec<_> = self.groups.into_iter().map(judge).collect();
        let outcome = match (groups.iter().any(GroupForecast::takes), self.keeps_unmatched) {
            (true, _) => Outcome::Accepted,
            (false, true) => Outcome::Kept,
            (false, false) => Outcome::Dropped,
        };
        Forecast { outcome, groups }
    }
}
