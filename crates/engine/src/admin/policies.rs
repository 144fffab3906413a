//! A cell's queue policies and its own settings.
//!
//! Invariant: a queue's record holds the settings in force, so replay matches no pattern for them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_model::{
    CellSettings, MessageId, PolicyName, QueueId, QueueInfo, QueuePolicies, QueuePolicy,
    QueueSettings, Side,
};

use crate::Impact;
use crate::engine::Engine;
use crate::record::Record;
use crate::sessions::Fault;

/// Each is matched against the name of every new queue.
const MAX_POLICIES: usize = 20_000;

/// A policy to save, or with `None` to delete.
pub type PolicyChange = (PolicyName, Option<Arc<QueuePolicy>>);

impl Engine {
    pub fn cell_settings(&self) -> &Arc<CellSettings> {
        &self.state.settings
    }

    pub fn set_cell_settings(&mut self, settings: CellSettings) {
        if *self.state.settings != settings {
            self.commit(&Record::CellSaved(settings.into()));
        }
    }

    pub fn policies(&self) -> &QueuePolicies {
        &self.state.policies
    }

    pub fn check_room_for_policies(count: usize) -> Result<(), Box<Fault>> {
        let why = || {
            format!("a cell has at most {MAX_POLICIES} policies; let one pattern serve more queues")
        };
        if count > MAX_POLICIES { Err(Fault::precondition(why())) } else { Ok(()) }
    }

    /// They reach the queues together, so no queue is trimmed by a policy that another one outranks.
    pub fn change_policies(&mut self, changes: &[PolicyChange]) {
        for (id, policy) in changes {
            match policy {
                _ if self.state.policies.0.get(id) == policy.as_ref() => {}
                Some(policy) => self.commit(&Record::PolicySaved(Arc::clone(policy))),
                None => self.commit(&Record::PolicyDeleted(id.clone())),
            }
        }
        for old in self.queues_touched_by(changes) {
            let settings = self.in_force(&self.state.policies, &old, old.settings.own());
            if settings != old.settings {
                let revision = old.revision.next(self.now());
                let info = QueueInfo { revision, settings, ..QueueInfo::clone(&old) };
                self.commit(&Record::QueueSaved(info.into()));
                self.follow_change(&old);
            }
        }
    }

    /// What the changes would do to stored messages, for each queue that they could reach.
    /// `updates` are the settings of their own that queues get at the same time.
    pub fn impact_of_policies(
        &self,
        changes: &[PolicyChange],
        updates: &BTreeMap<QueueId, QueueSettings>,
    ) -> Vec<(Arc<QueueInfo>, Impact)> {
        let mut policies = self.state.policies.clone();
        for (id, policy) in changes.iter().cloned() {
            _ = match policy {
                Some(policy) => policies.0.insert(id, policy),
                None => policies.0.remove(&id),
            };
        }
        let foresee = |queue: Arc<QueueInfo>| {
            let settings = self.in_force(
                &policies,
                &queue,
                updates.get(&queue.id).unwrap_or(&queue.settings).own(),
            );
            let impact = self.impact_on(&self.state.queues[&queue.id], &settings);
            (queue, impact)
        };
        self.queues_touched_by(changes).into_iter().map(foresee).collect()
    }

    /// Those whose settings the changes could alter.
    pub fn queues_touched_by(&self, changes: &[PolicyChange]) -> Vec<Arc<QueueInfo>> {
        let is_touched = |queue: &&Arc<QueueInfo>| {
            let applied = Vec::from_iter(queue.settings.applied.names());
            changes.iter().any(|(id, policy)| {
                applied.contains(id)
                    || policy.as_ref().is_some_and(|it| it.pattern.is_found_in(&queue.name))
            })
        };
        self.queues().filter(is_touched).cloned().collect()
    }

    /// What a queue like this one has where nobody has asked for anything.
    pub fn unasked(&self, like: &QueueSettings) -> QueueSettings {
        self.defaults.unasked(like)
    }

    pub(super) fn under(
        &self,
        policies: &QueuePolicies,
        name: &str,
        own: QueueSettings,
    ) -> QueueSettings {
        if policies.0.is_empty() && own.applied.names().next().is_none() {
            return own;
        }
        // A queue from before the server had a tag header has none, and has not asked for that.
        let tag_header = own.tag_header.as_ref().and(self.defaults.tag_header.clone());
        let unasked = QueueSettings { tag_header, ..self.unasked(&own) };
        policies.over(name, own, &unasked)
    }

    /// What would be in force if the queue had these settings of its own.
    pub fn settings_in_force(&self, old: &QueueInfo, own: &QueueSettings) -> QueueSettings {
        self.in_force(&self.state.policies, old, own.own())
    }

    fn in_force(
        &self,
        policies: &QueuePolicies,
        old: &QueueInfo,
        own: QueueSettings,
    ) -> QueueSettings {
        let (before, own_ttl) = (&old.settings, own.declaration.message_ttl);
        let mut new = self.under(policies, &old.name, own);
        let (since, ttl) = (before.applied.ttl_since, before.declaration.message_ttl);
        (new.applied.ttl_since, new.applied.earlier_ttl) = match before.applied.earlier_ttl {
            // Whoever changes the queue's own TTL has been told what that removes.
            _ if own_ttl != before.own().declaration.message_ttl
                && own_ttl == new.declaration.message_ttl =>
            {
                Default::default()
            }
            earlier if new.declaration.message_ttl == ttl => (since, earlier),
            earlier if self.holds_any_before(old.id, since) => {
                (self.next_message(), earlier.zip(ttl).map(|(one, other)| one.max(other)))
            }
            _ => (self.next_message(), ttl),
        };
        new
    }

    fn holds_any_before(&self, queue: QueueId, id: MessageId) -> bool {
        let groups = self.state.queues[&queue].groups.iter();
        let backlogs = groups.flat_map(|group| &self.group_of(group.side(Side::Live)).backlogs);
        backlogs.filter_map(|backlog| backlog.members.first()).any(|first| first < id)
    }
}
