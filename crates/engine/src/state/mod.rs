//! All that a cell stores, and how each record changes it.
//!
//! Invariant: the stored state changes only through `apply` and its `step`, when serving and when
//! replaying alike, so a restart rebuilds exactly what was there.

pub(crate) mod dedup;
pub(crate) mod group;
mod groups;
pub(crate) mod history;
pub(crate) mod orphans;
pub(crate) mod queue;
mod steps;
pub(crate) mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fanq_message::Head;
use fanq_model::{
    CellSettings, GroupId, GroupInfo, Identity, LeaseSerial, Location, MessageId, QueueId,
    QueueInfo, QueuePolicies, Side, Timestamp,
};
use foldhash::HashMap;
use smallvec::SmallVec;

use self::group::Group;
use self::groups::Groups;
use self::orphans::Orphans;
use self::queue::Queue;
use self::work::WorkLog;
use crate::backlog::Placing;
use crate::format::codec::{BadRecord, Decoded};
use crate::history::QueueHistories;
use crate::id_set::IdSet;
use crate::messages::Messages;
use crate::messages::chunk::Stored;
use crate::record::{Publication, Record, Step, Steps};
use crate::recovery::IDS_SKIPPED_AFTER_A_CRASH;
use crate::routing::{Routes, WalkStep};

const NO_QUEUE: BadRecord = BadRecord::Inconsistent("it names a queue that does not exist");
const NO_GROUP: BadRecord = BadRecord::Inconsistent("it names a group that does not exist");
pub(crate) const NO_MESSAGE: BadRecord =
    BadRecord::Inconsistent("it names a message that does not exist");

/// The highest of each kind of id that has been given out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counters {
    pub(crate) object: u64,
    pub(crate) message: MessageId,
    pub(crate) lease: LeaseSerial,
    /// Messages up to this one may have had deliveries that a crash erased.
    pub(crate) before_crash: MessageId,
}

#[derive(Debug, Default)]
pub(crate) struct State {
    pub(crate) identity: Option<Identity>,
    pub(crate) now: Timestamp,
    pub(crate) last: Counters,
    pub(crate) queues: BTreeMap<QueueId, Box<Queue>>,
    /// As bytes, so that a routing key need not be decoded.
    pub(crate) queue_names: HashMap<Box<[u8]>, QueueId>,
    /// OCI lets queues share these.
    pub(crate) display_names: BTreeSet<(String, QueueId)>,
    pub(crate) groups: Groups,
    pub(crate) orphans: BTreeMap<GroupId, Orphans>,
    pub(crate) messages: Messages,
    pub(crate) histories: QueueHistories,
    /// Whether the bytes of erased messages may still be in the journal.
    pub(crate) owes_scrub: bool,
    pub(crate) routes: Routes,
    pub(crate) settings: Arc<CellSettings>,
    pub(crate) policies: QueuePolicies,
    pub(crate) work: WorkLog,
}

impl State {
    /// `end` is the journal position just past the record.
    #[inline]
    pub(crate) fn apply(&mut self, record: &Record<'_>, end: u64) -> Decoded<()> {
        let locate = |payload: &[u8]| Location {
            position: end - payload.len() as u64,
            len: payload.len() as u32,
        };
        match record {
            Record::Founded(identity) => self.identity = Some(identity.clone()),
            Record::Clock(now) => self.now = self.now.max(*now),
            Record::Recovered { next_message } => {
                self.last.before_crash = self.last.message;
                self.last.message = MessageId(next_message.0.saturating_sub(1));
                // The journal may be a backup's, whose original went on to give out more.
                for last in [&mut self.last.object, &mut self.last.lease.0] {
                    *last = last.saturating_add(IDS_SKIPPED_AFTER_A_CRASH);
                }
            }
            Record::QueueSaved(info) => self.save_queue(info),
            Record::QueueDeleted(id) => self.delete_queue(*id)?,
            Record::GroupSaved(info) => self.save_group(info)?,
            Record::GroupDeleted(id) => self.delete_group(*id)?,
            Record::WorkDone(work) => {
                self.last.object = self.last.object.max(work.id.0);
                self.work.insert(Arc::clone(work));
            }
            Record::Published(message) => self.publish(message, locate(message.payload))?,
            Record::Dropped { queue, id } => {
                self.histories.admit(*queue, *id, &mut self.messages);
                let queue = self.queue_mut(*queue)?;
                queue.published += 1;
                queue.dropped += 1;
                self.last.message = self.last.message.max(*id);
            }
            Record::Stepped(Steps { backlog, step, first, count }) => {
                for id in first.0..first.0.saturating_add(*count) {
                    self.step(*backlog, MessageId(id), *step)?;
                }
            }
            Record::Purged { backlog, scope } => self.purge(*backlog, scope)?,
            // The message may be gone: a snapshot leaves out what a purge has yet to let go of.
            Record::CopiedForward { id, payload } => self.messages.relocate(*id, locate(payload)),
            Record::ExchangeSaved(info) => self.routes.save(info, &self.policies),
            Record::ExchangeDeleted(name) => self.routes.delete(name)?,
            Record::Bound(binding) => self.routes.bind(binding)?,
            Record::Unbound(binding) => self.routes.unbind(binding)?,
            Record::Kept { queue, id } => {
                self.queue_mut(*queue)?.published += 1;
                self.step(queue.primary().side(Side::Unmatched), *id, Step::Backfilled)?;
                self.histories.admit(*queue, *id, &mut self.messages);
            }
            Record::Sighted(queue, dedup_entry) => {
                self.queue_mut(*queue)?.dedup.remember(*dedup_entry)
            }
            Record::Repeated(queue) => self.queue_mut(*queue)?.repeats += 1,
            Record::BackfillStarted(group) => {
                let queue = self.groups.get(*group).ok_or(NO_GROUP)?.queue.id;
                let held = IdSet::union(self.holdings_of(&self.queues[&queue]));
                self.messages.claim(*group, held);
            }
            Record::BackfillReached { group, through } => {
                self.groups.touch(group.side(Side::Live))?;
                self.messages.disclaim(*group, Some(*through));
            }
            Record::OrphanSettled { group, id } => self.settle_orphan(*group, *id)?,
            Record::CellSaved(settings) => self.settings = Arc::clone(settings),
            Record::PolicySaved(policy) => {
                self.policies.0.insert(policy.id.clone(), Arc::clone(policy));
                self.routes.follow(&policy.id, &self.policies);
            }
            Record::PolicyDeleted(id) => {
                self.policies.0.remove(id);
                self.routes.follow(id, &self.policies);
            }
            Record::HistoryTrimmed { queue, through, why } => {
                self.trim_history(*queue, *through, *why)?
            }
            Record::ReplayStarted { group, ids, filter } => {
                self.start_replay(*group, ids, filter)?
            }
            Record::Erased { queue, ids } => self.erase(*queue, ids)?,
            Record::ScrubStarted => {
                self.owes_scrub = true;
                self.messages.review_reprieves();
            }
            Record::ScrubEnded => self.owes_scrub = false,
        }
        Ok(())
    }

    pub(crate) fn queue_mut(&mut self, id: QueueId) -> Decoded<&mut Queue> {
        self.queues.get_mut(&id).map(Box::as_mut).ok_or(NO_QUEUE)
    }

    /// Fills the empty `queues` with each queue that the message reaches, once.
    #[inline]
    pub(crate) fn route(&self, head: &Head<'_>, queues: &mut Vec<QueueId>) {
        self.routes.route(head, &self.queue_names, queues);
    }

    pub(crate) fn walk<'a>(&'a self, head: &Head<'a>, take: impl FnMut(WalkStep<'a>)) {
        self.routes.walk(head, &self.queue_names, take);
    }

    /// The members of each of the queue's backlogs that has any, and of its history.
    pub(crate) fn holdings_of(&self, queue: &Queue) -> impl Iterator<Item = IdSet> {
        let groups = queue.groups.iter().filter_map(|&group| self.groups.get(group));
        let members = groups.flat_map(|group| &group.backlogs).map(|backlog| &backlog.members);
        let history = self.histories.get(queue.info.id).map(|history| &history.members);
        members.chain(history).filter(|members| !members.is_empty()).cloned()
    }

    #[inline]
    fn publish(&mut self, publication: &Publication<'_>, location: Location) -> Decoded<()> {
        let Publication { id, class, size, body_len, ref groups, .. } = *publication;
        if id <= self.last.message || location.len == 0 {
            return Err(BadRecord::Inconsistent("a message is empty or its id is not new"));
        }
        self.last.message = id;
        let (published, holders) = (self.now, groups.len() as u32);
        let stored = Stored { location, published, size, body_len, holders, ..Stored::default() };
        let message = self.messages.push(id, stored, class)?;
        let (mut counted, mut with_history) = (None, SmallVec::<[QueueId; 4]>::new());
        for group in groups.iter() {
            let (backlog, queue) = self.groups.touch(group.side(Side::Live))?;
            backlog.add(&message)?;
            backlog.ledger.accepted += 1;
            if counted.replace(queue) != Some(queue) {
                let found = self.queues.get_mut(&queue).ok_or(NO_QUEUE)?;
                found.published += 1;
                if found.info.settings.history.is_some() {
                    with_history.push(queue);
                }
            }
        }
        for &queue in &with_history {
            self.histories.admit(queue, id, &mut self.messages);
        }
        Ok(())
    }

    fn save_queue(&mut self, info: &Arc<QueueInfo>) {
        self.last.object = self.last.object.max(info.id.0);
        self.queue_names.insert(info.name.as_bytes().into(), info.id);
        let queue =
            self.queues.entry(info.id).or_insert_with(|| Box::new(Queue::new(Arc::clone(info))));
        let old = std::mem::replace(&mut queue.info, Arc::clone(info));
        self.display_names.remove(&(old.settings.display_name.clone(), info.id));
        self.display_names.insert((info.settings.display_name.clone(), info.id));
        for id in &queue.groups {
            self.groups.by_id.get_mut(id).expect("a listed group").queue = Arc::clone(info);
            // The settings decide who may take what, and when it expires, so each gets another look.
            for side in Side::ALL {
                let (backlog, _) = self.groups.touch(id.side(side)).expect("a listed group");
                backlog.reschedule(Placing::new(info, side), &self.messages);
                if old.settings.ordered && !info.settings.ordered {
                    backlog.unpark_all();
                }
            }
        }
        self.follow_history_setting(info);
    }

    fn delete_queue(&mut self, id: QueueId) -> Decoded<()> {
        for group in self.queues.get(&id).ok_or(NO_QUEUE)?.groups.clone() {
            self.delete_group(group)?;
        }
        self.end_history(id);
        let queue = self.queues.remove(&id).ok_or(NO_QUEUE)?;
        self.queue_names.remove(queue.info.name.as_bytes());
        self.display_names.remove(&(queue.info.settings.display_name.clone(), id));
        Ok(())
    }

    fn save_group(&mut self, info: &Arc<GroupInfo>) -> Decoded<()> {
        self.last.object = self.last.object.max(info.id.0);
        let queue = self.queues.get_mut(&info.queue).ok_or(NO_QUEUE)?;
        let new = || Box::new(Group::new(Arc::clone(info), Arc::clone(&queue.info)));
        let group = self.groups.by_id.entry(info.id).or_insert_with(new);
        queue.group_names.remove(&group.info.settings.name.to_lowercase());
        queue.group_names.insert(info.settings.name.to_lowercase(), info.id);
        queue.groups.insert(info.id);
        group.info = Arc::clone(info);
        if info.settings.enabled {
            queue.filters.insert(info.id, info.settings.filter.clone());
        } else {
            queue.filters.remove(info.id);
        }
        self.groups.touch(info.id.side(Side::Live)).map(|_| ())
    }

    fn delete_group(&mut self, id: GroupId) -> Decoded<()> {
        let group = self.groups.by_id.remove(&id).ok_or(NO_GROUP)?;
        let queue = self.queues.get_mut(&group.info.queue).ok_or(NO_QUEUE)?;
        queue.groups.remove(&id);
        queue.group_names.remove(&group.info.settings.name.to_lowercase());
        queue.filters.remove(id);
        self.messages.disclaim(id, None);
        if let Some(history) = self.histories.get_mut(group.info.queue) {
            history.trails.remove(&id);
        }
        for (&message, &death) in &group.backlog(Side::Live).deaths {
            self.adopt(id, &group.queue, message, death)?;
        }
        for backlog in group.backlogs {
            self.messages.abandon(backlog.members);
        }
        Ok(())
    }
}
