//! The queue that a page is about, as far as its visitor may see it, and what they may do to it.

use std::sync::Arc;

use fanq_access::{Caller, Operation as Need};
use fanq_engine::GroupReport;
use fanq_model::GroupInfo;
use fanq_service::{Address, Sight};

use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;

pub(crate) struct Scene {
    pub(crate) queue: Queue,
    pub(crate) sight: Sight,
    caller: Caller,
}

impl PageRequest {
    /// With the group in the path, if it has one.
    pub(crate) async fn scene(&self) -> PageResult<Scene> {
        self.scene_with(self.in_path("group")).await
    }

    /// `group` is an OCID. Empty text means the primary, whether or not the visitor may see it.
    pub(crate) async fn scene_with(&self, group: &str) -> PageResult<Scene> {
        let at =
            Address::queue_id(self.in_path("queue")).group(Some(group).filter(|it| !it.is_empty()));
        let sight = self.service().sight(&self.caller, at).await?;
        let queue = Queue::new(sight.found.cell.clone(), Arc::clone(&sight.found.queue));
        Ok(Scene { queue, sight, caller: self.caller.clone() })
    }
}

impl Scene {
    /// The one that was named, or else the primary.
    pub(crate) fn group(&self) -> &Arc<GroupInfo> {
        &self.sight.found.group
    }

    /// On the queue as a whole.
    pub(crate) fn may(&self, need: Need) -> bool {
        self.caller.may(need, &self.queue.target())
    }

    pub(crate) fn may_on(&self, need: Need, group: &GroupInfo) -> bool {
        self.caller.may(need, &self.queue.target().group(group))
    }

    /// For a page that only leads up to an action, so that it is refused as the action would be.
    pub(crate) fn require(&self, need: Need) -> PageResult<()> {
        Ok(self.caller.check(need, &self.queue.target()).map_err(fanq_service::Error::from)?)
    }

    pub(crate) fn require_on(&self, need: Need, group: &GroupInfo) -> PageResult<()> {
        let checked = self.caller.check(need, &self.queue.target().group(group));
        Ok(checked.map_err(fanq_service::Error::from)?)
    }

    pub(crate) fn groups_allowing(&self, need: Need) -> impl Iterator<Item = &Arc<GroupInfo>> {
        self.sight.groups.iter().filter(move |group| self.may_on(need, group))
    }

    /// Its filter and its other settings.
    pub(crate) fn shows_settings_of(&self, group: &GroupInfo) -> bool {
        self.sight.found.shows_group(&self.caller, group)
    }

    /// `None` if the visitor may not read its counts.
    pub(crate) fn counts_of(&self, group: &GroupInfo) -> Option<&GroupReport> {
        let all = &self.sight.report.groups;
        all.binary_search_by_key(&group.id, |it| it.info.id).ok().map(|at| &all[at])
    }

    /// `None` if the visitor may not look at the group's messages.
    pub(crate) fn messages_url(&self, group: &GroupInfo) -> Option<String> {
        let url = || format!("{}/messages?group={}", self.queue.url(), self.queue.ocid_of(group));
        self.may_on(Need::PeekMessages, group).then(url)
    }

    pub(crate) fn may_send_somewhere(&self) -> bool {
        self.caller.may_somewhere(Need::PutMessages, None)
    }

    /// Whether the queue has groups already, or the visitor may turn them on.
    pub(crate) fn may_use_groups(&self) -> bool {
        self.queue.info.settings.primary_options().is_some() || self.may(Need::UpdateQueue)
    }
}
