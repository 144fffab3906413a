//! Finding, creating, changing and deleting consumer groups.

use std::sync::Arc;

use fanq_model::{
    DEFAULT_PRIMARY_NAME, GroupId, GroupInfo, GroupSettings, Limit, Ocid, QueueId, Revision,
};

use crate::engine::Engine;
use crate::record::Record;
use crate::refusal::{Refusal, check_quota};
use crate::state::queue::Queue;

impl Engine {
    pub fn group(&self, id: GroupId) -> Result<&Arc<GroupInfo>, Refusal> {
        self.state.groups.get(id).map(|group| &group.info).ok_or(Refusal::NoGroup)
    }

    /// A group of the queue, by its name in any case or by its OCID.
    pub fn named_group(&self, queue: QueueId, name: &str) -> Option<GroupId> {
        let queue = self.state.queues.get(&queue)?;
        let by_ocid =
            || Ocid::parse(name).filter(|ocid| ocid.cell == self.identity().id)?.as_group();
        let group = queue.group_names.get(&name.to_lowercase()).copied().or_else(by_ocid);
        group.filter(|group| queue.groups.contains(group))
    }

    /// In order of creation, and so the primary first.
    pub fn groups_of(
        &self,
        queue: QueueId,
    ) -> Result<impl Iterator<Item = &Arc<GroupInfo>>, Refusal> {
        Ok(self.find_queue(queue)?.groups.iter().filter_map(|&id| self.group(id).ok()))
    }

    /// Turns the consumer-groups capability on, so that the primary `group`, or else a new one, can
    /// get these settings. If those would be refused, it turns nothing on.
    pub fn allow_groups_for(
        &mut self,
        queue: QueueId,
        group: Option<GroupId>,
        settings: &GroupSettings,
    ) -> Result<(), Refusal> {
        let mut changed = self.shared_queue(queue)?.info.settings.clone();
        match group {
            _ if changed.primary_options().is_some() => return Ok(()),
            Some(_) if !settings.filter.is_empty() => return Err(Refusal::PrimaryFiltered),
            Some(_) if settings.max_deliveries.is_some() => {
                return Err(Refusal::PrimaryMaxDeliveries);
            }
            Some(_) => {}
            None if settings.name.eq_ignore_ascii_case(DEFAULT_PRIMARY_NAME) => {
                return Err(Refusal::DuplicateGroup(settings.name.clone()));
            }
            None => check_quota(0, Some(self.limits.max_groups_per_queue), Limit::GroupsPerQueue)?,
        }
        changed.allow_groups(None);
        self.update_queue(queue, changed)
    }

    pub fn create_group(
        &mut self,
        queue: QueueId,
        settings: GroupSettings,
    ) -> Result<GroupId, Refusal> {
        let id = GroupId(self.next_object());
        let others = self.check_group(queue, id, &settings)?.groups.len() - 1;
        let limit = Some(self.limits.max_groups_per_queue);
        check_quota(others, limit, Limit::GroupsPerQueue)?;
        self.save_group(id, queue, settings);
        Ok(id)
    }

    pub fn update_group(&mut self, id: GroupId, new: GroupSettings) -> Result<(), Refusal> {
        let old = self.group(id)?;
        self.shared_queue(old.queue)?;
        if new == old.settings || new != old.settings.clone().with_pacing_of(&new) {
            self.check_group(old.queue, id, &new)?;
        }
        if old.is_primary() && !new.filter.is_empty() {
            return Err(Refusal::PrimaryFiltered);
        }
        if old.is_primary() && new.max_deliveries != old.settings.max_deliveries {
            return Err(Refusal::PrimaryMaxDeliveries);
        }
        // Each slice of a backfill is judged by the filter of its moment.
        if new.filter != old.settings.filter && self.state.messages.claim_of(id).is_some() {
            return Err(Refusal::Backfilling);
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
        self.give_up_dead_letters_if_full(id);
        self.dismiss_consumers(id, &Refusal::NoGroup);
        self.commit(&Record::GroupDeleted(id));
        Ok(())
    }

    fn check_group(
        &self,
        queue: QueueId,
        id: GroupId,
        settings: &GroupSettings,
    ) -> Result<&Queue, Refusal> {
        let queue = self.shared_queue(queue)?;
        queue.info.settings.primary_options().ok_or(Refusal::GroupsOff)?;
        match queue.group_names.get(&settings.name.to_lowercase()) {
            Some(&other) if other != id => Err(Refusal::DuplicateGroup(settings.name.clone())),
            _ => Ok(queue),
        }
    }

    pub(super) fn save_group(&mut self, id: GroupId, queue: QueueId, settings: GroupSettings) {
        let now = self.now();
        let revision = self.group(id).map_or(Revision::first(now), |old| old.revision.next(now));
        self.commit(&Record::GroupSaved(GroupInfo { id, queue, revision, settings }.into()));
    }
}
