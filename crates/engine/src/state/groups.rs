//! The groups of a cell, and which of their backlogs have changed.

use fanq_model::{BacklogId, GroupId, QueueId};
use foldhash::HashMap;

use super::NO_GROUP;
use super::group::Group;
use crate::backlog::Backlog;
use crate::format::codec::Decoded;

#[derive(Debug, Default)]
pub(crate) struct Groups {
    pub(super) by_id: HashMap<GroupId, Box<Group>>,
    /// The backlogs that have changed since the last dispatch.
    pub(crate) touched: Vec<BacklogId>,
}

impl Groups {
    #[inline]
    pub(crate) fn get(&self, id: GroupId) -> Option<&Group> {
        self.by_id.get(&id).map(Box::as_ref)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self, id: GroupId) -> Option<&mut Group> {
        self.by_id.get_mut(&id).map(Box::as_mut)
    }

    /// In order.
    pub(crate) fn ids(&self) -> Vec<GroupId> {
        let mut ids: Vec<_> = self.by_id.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    #[inline]
    pub(crate) fn backlog_mut(&mut self, id: BacklogId) -> Option<&mut Backlog> {
        Some(&mut self.by_id.get_mut(&id.group)?.backlogs[id.side as usize])
    }

    /// Lists the backlog for the next dispatch, and returns it with its queue's id.
    #[inline]
    pub(crate) fn touch(&mut self, id: BacklogId) -> Decoded<(&mut Backlog, QueueId)> {
        let group = self.by_id.get_mut(&id.group).ok_or(NO_GROUP)?;
        let backlog = &mut group.backlogs[id.side as usize];
        if !std::mem::replace(&mut backlog.touched, true) {
            self.touched.push(id);
        }
        Ok((backlog, group.queue.id))
    }
}
