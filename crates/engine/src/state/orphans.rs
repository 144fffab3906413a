//! Dead letters whose group was deleted while they were on their way to an exchange, which often
//! happens right after a rejection. Each has a hold of its own on its message.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_model::{GroupId, MessageId, QueueInfo};

use super::{NO_MESSAGE, State};
use crate::backlog::Death;
use crate::format::codec::Decoded;

/// Those of one group. There is at least one.
#[derive(Clone, Debug)]
pub(crate) struct Orphans {
    pub(crate) queue: Arc<QueueInfo>,
    pub(crate) deaths: BTreeMap<MessageId, Death>,
}

impl State {
    pub(crate) fn adopt(
        &mut self,
        group: GroupId,
        queue: &Arc<QueueInfo>,
        id: MessageId,
        death: Death,
    ) -> Decoded<()> {
        self.messages.hold(id).ok_or(NO_MESSAGE)?;
        let new = || Orphans { queue: Arc::clone(queue), deaths: BTreeMap::new() };
        self.orphans.entry(group).or_insert_with(new).deaths.insert(id, death);
        Ok(())
    }

    pub(super) fn settle_orphan(&mut self, group: GroupId, id: MessageId) -> Decoded<()> {
        let orphans = self.orphans.get_mut(&group).ok_or(NO_MESSAGE)?;
        orphans.deaths.remove(&id).ok_or(NO_MESSAGE)?;
        if orphans.deaths.is_empty() {
            self.orphans.remove(&group);
        }
        self.messages.release(id);
        Ok(())
    }

    pub(crate) fn is_orphan(&self, group: GroupId, id: MessageId) -> bool {
        self.orphans.get(&group).is_some_and(|orphans| orphans.deaths.contains_key(&id))
    }
}
