//! Finding, creating, changing and deleting queues.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_model::{
    Capability, DEFAULT_PRIMARY_NAME, GroupSettings, Limit, PrimaryOptions, QueueId, QueueInfo,
    QueueSettings, Revision, Side,
};

use crate::engine::Engine;
use crate::record::{Record, Step};
use crate::refusal::{Refusal, check_quota};
use crate::routing::Target;
use crate::state::queue::Queue;

impl Engine {
    pub(crate) fn find_queue(&self, id: QueueId) -> Result<&Queue, Refusal> {
        self.state.queues.get(&id).map(Box::as_ref).ok_or(Refusal::NoQueue)
    }

    /// Refuses an exclusive queue, whose messages are for its connection alone.
    pub(crate) fn shared_queue(&self, id: QueueId) -> Result<&Queue, Refusal> {
        let queue = self.find_queue(id)?;
        if queue.info.settings.declaration.exclusive { Err(Refusal::Exclusive) } else { Ok(queue) }
    }

    pub fn queue(&self, id: QueueId) -> Result<&Arc<QueueInfo>, Refusal> {
        self.find_queue(id).map(|queue| &queue.info)
    }

    /// By the name that is unique in the cell.
    pub fn queue_named(&self, name: &str) -> Option<&Arc<QueueInfo>> {
        self.queue(*self.state.queue_names.get(name.as_bytes())?).ok()
    }

    /// Those that have this as their unique name or their display name, in that order.
    pub fn queues_called(&self, name: &str) -> impl Iterator<Item = &Arc<QueueInfo>> {
        let namesakes = (name.to_owned(), QueueId(0))..=(name.to_owned(), QueueId(u64::MAX));
        let shown =
            self.state.display_names.range(namesakes).map(|(_, id)| &self.state.queues[id].info);
        self.queue_named(name).into_iter().chain(shown.filter(move |queue| queue.name != name))
    }

    /// Refuses a name that would mean one queue on one interface, and another on the next.
    pub fn check_name_is_free(&self, name: &str, taker: Option<QueueId>) -> Result<(), Refusal> {
        match self.queues_called(name).find(|queue| Some(queue.id) != taker) {
            Some(queue) if queue.settings.display_name == name => {
                Err(Refusal::DuplicateQueue(name.into(), self.identity().id.queue(queue.id)))
            }
            Some(queue) => {
                Err(Refusal::FormerName(name.into(), queue.settings.display_name.clone()))
            }
            None => Ok(()),
        }
    }

    /// In order of creation.
    pub fn queues(&self) -> impl Iterator<Item = &Arc<QueueInfo>> {
        self.state.queues.values().map(|queue| &queue.info)
    }

    pub fn create_queue(&mut self, mut settings: QueueSettings) -> Result<QueueId, Refusal> {
        let header = settings.tag_header.or_else(|| self.defaults.tag_header.clone());
        settings.tag_header = header.filter(|header| !header.is_empty());
        settings.tag_match.get_or_insert(self.defaults.tag_match);
        check_quota(self.state.queues.len(), self.limits.max_queues, Limit::Queues)?;
        let primary = primary_settings(settings.primary_options())?;
        let id = QueueId(self.next_object());
        let name = match self.state.queue_names.contains_key(settings.display_name.as_bytes()) {
            false => settings.display_name.clone(),
            true => self.identity().id.queue(id).to_string(),
        };
        // Only someone who named a queue after an OCID yet to be given out can cause this.
        if let Some(holder) = self.queue_named(&name) {
            return Err(Refusal::DuplicateQueue(name, self.identity().id.queue(holder.id)));
        }
        let revision = Revision::first(self.now());
        let settings = self.under(&self.state.policies, &name, settings);
        self.commit(&Record::QueueSaved(QueueInfo { id, name, revision, settings }.into()));
        self.save_group(id.primary(), id, primary);
        self.note_use(id);
        Ok(id)
    }

    /// `new` are the queue's own settings, and must keep those that are fixed. They apply to stored
    /// messages too, as `impact_of` foresees.
    pub fn update_queue(&mut self, id: QueueId, mut new: QueueSettings) -> Result<(), Refusal> {
        let queue = self.shared_queue(id)?;
        let old = Arc::clone(&queue.info);
        new.is_declared = old.settings.is_declared;
        new.arguments.clone_from(&old.settings.arguments);
        new.declarer.clone_from(&old.settings.declarer);
        let moved = new.compartment != old.settings.compartment;
        new.tag_header.take_if(|header| header.is_empty());
        let primary = match (old.settings.primary_options(), new.primary_options()) {
            (Some(_), None) if queue.groups.len() > 1 => return Err(Refusal::GroupsRemain),
            (Some(_), None) => Some(primary_settings(None)?),
            (None, Some(options)) => Some(primary_settings(Some(options))?),
            (None, None) => None,
            // Terraform resends the options as zero values, and obeying would drop messages.
            (Some(first_given), Some(_)) => {
                for capability in &mut new.capabilities {
                    if let Capability::ConsumerGroups(options) = capability {
                        options.clone_from(first_given);
                    }
                }
                None
            }
        };
        let revision = old.revision.next(self.now());
        let info = QueueInfo {
            id,
            name: old.name.clone(),
            revision,
            settings: self.settings_in_force(&old, &new),
        };
        // The history may end here. One that goes on sets its timer again.
        self.disarm_history(id);
        self.commit(&Record::QueueSaved(info.into()));
        self.follow_change(&old);
        let mut renamed = false;
        if let Some(primary) = primary {
            let before = &self.group(id.primary())?.settings;
            renamed = primary.name != before.name;
            self.save_group(id.primary(), id, primary.with_pacing_of(before));
        }
        if moved || renamed {
            self.review_access();
        }
        Ok(())
    }

    /// Makes the queue's timers and dead letters follow the settings that it has just been given.
    pub(super) fn follow_change(&mut self, old: &QueueInfo) {
        self.sweep_dedup_entries(old.id);
        self.may_dead_letter.clear();
        let queue = &self.state.queues[&old.id];
        let (old, new, groups) = (&old.settings, Arc::clone(&queue.info), queue.groups.clone());
        if new.settings.declaration.expires != old.declaration.expires {
            self.restart_expiry(new.id);
        }
        for group in groups {
            let dead = group.side(Side::Dead);
            // Without a retention, a dead letter's new one was not recorded.
            if old.retention.is_none() && new.settings.retention.is_some() {
                let deaths = self.group_of(dead).backlog(Side::Dead).deaths.iter();
                for (id, from) in BTreeMap::from_iter(deaths.map(|(&id, death)| (id, death.at))) {
                    self.commit_step(dead, id, Step::Renewed { from });
                }
            }
            self.retry_dead_letters_of(group);
        }
    }

    pub fn delete_queue(&mut self, id: QueueId) -> Result<(), Refusal> {
        self.shared_queue(id)?;
        self.delete_on_request(id);
        Ok(())
    }

    pub(crate) fn delete_on_request(&mut self, id: QueueId) {
        for group in self.state.queues[&id].groups.clone() {
            self.give_up_dead_letters_if_full(group);
        }
        self.remove_queue(id);
    }

    /// With its consumers and bindings, if it still exists.
    pub(crate) fn remove_queue(&mut self, id: QueueId) {
        let Ok(queue) = self.find_queue(id) else { return };
        for group in queue.groups.clone() {
            self.dismiss_consumers(group, &Refusal::NoQueue);
        }
        self.forget_use(id);
        self.disarm_history(id);
        let unused = self.remove_bindings(self.state.routes.bindings_to(&Target::Queue(id)));
        self.remove_exchanges(unused);
        self.changes.note_deleted(id);
        self.commit(&Record::QueueDeleted(id));
    }
}

fn primary_settings(options: Option<&PrimaryOptions>) -> Result<GroupSettings, Refusal> {
    let options = options.cloned().unwrap_or_default();
    if options.filter.is_some_and(|filter| !filter.trim().is_empty()) {
        return Err(Refusal::PrimaryFiltered);
    }
    let name = options.display_name.filter(|name| !name.is_empty());
    Ok(GroupSettings {
        enabled: options.enabled.unwrap_or(true),
        max_deliveries: options.max_deliveries,
        ..GroupSettings::new(name.as_deref().unwrap_or(DEFAULT_PRIMARY_NAME))
    })
}
