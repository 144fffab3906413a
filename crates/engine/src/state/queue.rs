//! A queue: its groups, their filters and its counts.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_filter::FilterIndex;
use fanq_model::{GroupId, QueueInfo, Timestamp};
use foldhash::HashMap;

use super::dedup::Dedup;
use crate::sessions::ClientId;

#[derive(Debug)]
pub(crate) struct Queue {
    pub(crate) info: Arc<QueueInfo>,
    pub(crate) groups: BTreeSet<GroupId>,
    /// By the name in lower case.
    pub(crate) group_names: HashMap<String, GroupId>,
    /// The filters of the enabled groups.
    pub(crate) filters: FilterIndex<GroupId>,
    pub(crate) published: u64,
    pub(crate) dropped: u64,
    /// Publishes that de-duplication answered.
    pub(crate) repeats: u64,
    pub(crate) dedup: Dedup,
    pub(crate) usage: QueueUse,
}

impl Queue {
    pub(super) fn new(info: Arc<QueueInfo>) -> Self {
        Self {
            info,
            groups: BTreeSet::new(),
            group_names: HashMap::default(),
            filters: FilterIndex::default(),
            published: 0,
            dropped: 0,
            repeats: 0,
            dedup: Dedup::default(),
            usage: QueueUse::default(),
        }
    }

    /// Rises whenever a publish is dropped or refused.
    pub(crate) fn losses(&self) -> u64 {
        self.dropped + self.usage.rejections
    }
}

/// Who is using a queue, and its timers. It is not stored.
#[derive(Debug, Default)]
pub(crate) struct QueueUse {
    /// Of an exclusive queue.
    pub(crate) owner: Option<ClientId>,
    /// In all its groups.
    pub(crate) subscribers: usize,
    pub(crate) last_used: Timestamp,
    pub(crate) armed: Option<Timestamp>,
    /// Publishes that a length limit has turned out since the start.
    pub(crate) rejections: u64,
    /// When its dedup ids are next swept.
    pub(crate) sweep_due: Option<Timestamp>,
}
