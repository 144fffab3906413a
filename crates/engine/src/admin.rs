//! Creating, changing, purging and deleting queues and groups.

use std::sync::Arc;

use crate::engine::Engine;
use crate::ids::{GroupId, QueueId, Side, Source};
use crate::record::{PurgeScope, Record};
use crate::refusal::Refusal;
use crate::routing::Target;
use crate::settings::{
    Capability, DEFAULT_PRIMARY_NAME, GroupInfo, GroupSettings, PrimaryOptions, QueueInfo,
    QueueSettings, Revision,
};
use crate::state::Queue;

/// Leased messages go too.
#[derive(Clone, Debug)]
pub struct Purge {
    /// `None` means every group.
    pub group: Option<GroupId>,
    pub sides: Vec<Side>,
    /// `None` means every channel.
    pub channels: Option<Vec<String>>,
}

impl Engine {
    pub(crate) fn find_queue(&self, id: QueueId) -> Result<&Queue, Refusal> {
        self.state.queues.get(&id).map(Box::as_ref).ok_or(Refusal::NoQueue)
    }

    pub fn queue(&self, id: QueueId) -> Result<&Arc<QueueInfo>, Refusal> {
        self.find_queue(id).map(|queue| &queue.info)
    }

    /// By the name that is unique in the cell.
    pub fn queue_named(&self, name: &str) -> Option<&Arc<QueueInfo>> {
        self.queue(*self.state.queue_names.get(name.as_bytes())?).ok()
    }

    /// In order of creation.
    pub fn queues(&self) -> impl Iterator<Item = &Arc<QueueInfo>> {
        self.state.queues.values().map(|queue| &queue.info)
    }

    pub fn group(&self, id: GroupId) -> Result<&Arc<GroupInfo>, Refusal> {
        self.state.groups.get(id).map(|group| &group.info).ok_or(Refusal::NoGroup)
    }

    /// In order of creation, and so the primary first.
    pub fn groups_of(
        &self,
        queue: QueueId,
    ) -> Result<impl Iterator<Item = &Arc<GroupInfo>>, Refusal> {
        Ok(self.find_queue(queue)?.groups.iter().filter_map(|&id| self.group(id).ok()))
    }

    pub fn create_queue(&mut self, mut settings: QueueSettings) -> Result<QueueId, Refusal> {
        let header = settings.tag_header.or_else(|| self.defaults.tag_header.clone());
        settings.tag_header = header.filter(|header| !header.is_empty());
        settings.tag_match.get_or_insert(self.defaults.tag_match);
        check_quota(self.state.queues.len(), self.limits.max_queues, "queues", "--max-queues")?;
        let primary = primary_settings(settings.primary_options())?;
        let id = QueueId(self.next_object());
        let name = match self.state.queue_names.contains_key(settings.display_name.as_bytes()) {
            false => settings.display_name.clone(),
            true => self.identity().id.queue(id).to_string(),
        };
        // Only someone who named a queue after an OCID yet to be given out can cause this.
        if self.state.queue_names.contains_key(name.as_bytes()) {
            return Err(Refusal::DuplicateQueue(settings.display_name));
        }
        let revision = Revision::first(self.now());
        self.commit(&Record::QueueSaved(QueueInfo { id, name, revision, settings }.into()));
        self.save_group(id.primary(), id, primary);
        Ok(id)
    }

    pub fn update_queue(&mut self, id: QueueId, mut new: QueueSettings) -> Result<(), Refusal> {
        let queue = self.find_queue(id)?;
        let old = Arc::clone(&queue.info);
        new.retention = old.settings.retention;
        new.declaration.clone_from(&old.settings.declaration);
        new.declared_by.clone_from(&old.settings.declared_by);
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
        let info = QueueInfo { id, name: old.name.clone(), revision, settings: new };
        self.commit(&Record::QueueSaved(info.into()));
        self.sweep_sightings(id);
        self.backlog_mut(id.primary().side(Side::Unmatched));
        let mut renamed = false;
        if let Some(primary) = primary {
            let before = &self.group(id.primary())?.settings;
            renamed = primary.name != before.name;
            let backoff = before.backoff;
            self.save_group(id.primary(), id, GroupSettings { backoff, ..primary });
        }
        if moved || renamed {
            self.review_access();
        }
        Ok(())
    }

    pub fn delete_queue(&mut self, id: QueueId) -> Result<(), Refusal> {
        self.find_queue(id)?;
        self.remove_queue(id);
        Ok(())
    }

    /// With its consumers and bindings, if it still exists.
    pub(crate) fn remove_queue(&mut self, id: QueueId) {
        let Ok(queue) = self.find_queue(id) else { return };
        for group in queue.groups.clone() {
            self.dismiss_consumers(group, &Refusal::NoQueue);
        }
        self.forget_use(id);
        let unused = self.remove_bindings(self.state.routes.bindings_to(&Target::Queue(id)));
        self.remove_exchanges(unused);
        self.changes.note_deleted(id);
        self.commit(&Record::QueueDeleted(id));
    }

    pub fn create_group(
        &mut self,
        queue: QueueId,
        settings: GroupSettings,
    ) -> Result<GroupId, Refusal> {
        let id = GroupId(self.next_object());
        let others = self.check_group(queue, id, &settings)?.groups.len() - 1;
        let limit = Some(self.limits.max_groups_per_queue);
        check_quota(others, limit, "consumer groups in a queue", "--max-groups-per-queue")?;
        self.save_group(id, queue, settings);
        Ok(id)
    }

    pub fn update_group(&mut self, id: GroupId, new: GroupSettings) -> Result<(), Refusal> {
        let old = self.group(id)?;
        // Retries concern a plain queue as much as one with groups.
        if new.backoff == old.settings.backoff
            || new != (GroupSettings { backoff: new.backoff, ..old.settings.clone() })
        {
            self.check_group(old.queue, id, &new)?;
        }
        if old.is_primary() && !new.filter.is_empty() {
            return Err(Refusal::PrimaryFiltered);
        }
        if old.is_primary() && new.max_deliveries != old.settings.max_deliveries {
            return Err(Refusal::PrimaryMaxDeliveries);
        }
        let renamed = new.name != old.settings.name;
        self.save_group(id, old.queue, new);
        if renamed {
            self.review_access();
        }
        Ok(())
    }

    pub fn delete_group(&mut self, id: GroupId) -> Result<(), Refusal> {
        if self.group(id)?.is_primary() {
            return Err(Refusal::PrimaryDeleted);
        }
        self.changes.note(self.group(id)?.queue);
        self.dismiss_consumers(id, &Refusal::NoGroup);
        self.commit(&Record::GroupDeleted(id));
        Ok(())
    }

    /// Returns how many messages went, counting each once for every group that held it.
    pub fn purge(&mut self, queue: QueueId, purge: &Purge) -> Result<u64, Refusal> {
        let groups = match purge.group {
            Some(group) => vec![self.resolve(Source { queue, group, side: Side::Live })?.group],
            None => self.find_queue(queue)?.groups.iter().copied().collect(),
        };
        let scope = purge.channels.clone().map_or(PurgeScope::Everything, PurgeScope::Channels);
        let mut purged = 0;
        for group in groups {
            for backlog in purge.sides.iter().map(|&side| group.side(side)) {
                let held =
                    |engine: &Self| engine.group_of(backlog).backlog(backlog.side).members.len();
                let before = held(self);
                if before > 0 {
                    self.commit(&Record::Purged { backlog, scope: scope.clone() });
                    purged += before - held(self);
                }
            }
        }
        Ok(purged)
    }

    fn check_group(
        &self,
        queue: QueueId,
        id: GroupId,
        settings: &GroupSettings,
    ) -> Result<&Queue, Refusal> {
        let queue = self.find_queue(queue)?;
        queue.info.settings.primary_options().ok_or(Refusal::GroupsOff)?;
        match queue.group_names.get(&settings.name.to_lowercase()) {
            Some(&other) if other != id => Err(Refusal::DuplicateGroup(settings.name.clone())),
            _ => Ok(queue),
        }
    }

    fn save_group(&mut self, id: GroupId, queue: QueueId, settings: GroupSettings) {
        let now = self.now();
        let revision = self.group(id).map_or(Revision::first(now), |old| old.revision.next(now));
        self.commit(&Record::GroupSaved(GroupInfo { id, queue, revision, settings }.into()));
    }
}

impl QueueSettings {
    /// The name that an update to `new` gives the primary group, if it turns groups on or off.
    pub fn primary_name_after(&self, new: &Self) -> Option<String> {
        let options = new.primary_options();
        if options.is_some() == self.primary_options().is_some() {
            return None;
        }
        primary_settings(options).ok().map(|primary| primary.name)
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

/// Refuses one more when `used` have reached the limit.
pub(crate) fn check_quota(
    used: usize,
    limit: Option<usize>,
    what: &'static str,
    setting: &'static str,
) -> Result<(), Refusal> {
    match limit {
        Some(limit) if used >= limit => Err(Refusal::Quota { what, limit: limit as u64, setting }),
        _ => Ok(()),
    }
}
