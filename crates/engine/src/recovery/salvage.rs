//! Rebuilding the state from records of which some are lost.
//!
//! Until the first loss this is plain replay. After it, a record that does not fit has what it
//! needs made up or cleared away, or else is skipped. Where in doubt a message is kept.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use fanq_model::{
    BacklogId, Capability, DEFAULT_PRIMARY_NAME, Defaults, GroupId, GroupInfo, GroupSettings,
    Identity, Limits, Location, MessageId, PrimaryOptions, QueueId, QueueInfo, QueueSettings,
    Revision, Side, Timestamp,
};

use super::{IDS_SKIPPED_AFTER_A_CRASH, replay_one};
use crate::engine::{Engine, SLICE};
use crate::format::codec::{BadRecord, Decoder};
use crate::format::restore::{RestoreError, restore};
use crate::format::snapshot::Snapshot;
use crate::id_set::IdSet;
use crate::record::{Fate, Record, Step, Steps};
use crate::routing::{Bindings, Target};
use crate::state::State;

/// Nothing tells how many ids the lost records gave out. So ids go on from this many for each
/// second since 1970, which no cell has reached and which JSON's numbers still hold exactly.
const IDS_A_SECOND: u64 = 1 << 20;
/// For a cell whose ids are there already, and for leases.
const IDS_SKIPPED_AFTER_A_LOSS: u64 = 1 << 32;
const OBJECTS_SKIPPED_AFTER_A_LOSS: u64 = 1 << 24;

#[derive(Debug, Default)]
pub struct Salvage {
    state: State,
    has_gap: bool,
    /// For each gap, the last message before it and the first after it.
    gaps: Vec<(MessageId, Option<MessageId>)>,
    skipped_records: u64,
    stand_ins: BTreeSet<QueueId>,
}

/// Consecutive messages that one group has lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostRun {
    pub queue: String,
    pub group: String,
    pub first: MessageId,
    pub last: MessageId,
}

impl Salvage {
    pub fn restore(&mut self, snapshot: &mut dyn Read) -> Result<(), RestoreError> {
        self.state = restore(snapshot)?;
        Ok(())
    }

    /// Records are lost here.
    pub fn gap(&mut self) {
        self.has_gap = true;
        self.gaps.push((self.state.last.message, None));
    }

    /// Applies as much as it can, also when it returns an error.
    pub fn replay(&mut self, position: u64, records: &[u8]) -> Result<(), BadRecord> {
        let (mut from, mut outcome) = (Decoder(records), Ok(()));
        while !from.is_empty() {
            let record = Record::decode(&mut from).inspect_err(|_| self.has_gap = true)?;
            let end = position + (records.len() - from.0.len()) as u64;
            if self.has_gap {
                self.skipped_records += u64::from(!self.fit(&record, end));
            } else if let Err(contradiction) = replay_one(&mut self.state, &record, end) {
                (self.has_gap, outcome) = (true, Err(contradiction));
                self.skipped_records += 1;
            }
        }
        self.state.messages.run_due_jobs(SLICE);
        outcome
    }

    /// Whether the record could be applied whole.
    fn fit(&mut self, record: &Record<'_>, end: u64) -> bool {
        match record {
            Record::Published(message) => {
                self.close_gaps(message.id);
                message.groups.iter().for_each(|&group| self.ensure_group(group));
            }
            Record::Dropped { id, .. } => {
                self.close_gaps(*id);
                self.state.last.message = self.state.last.message.max(*id);
            }
            Record::Kept { queue, .. } => self.ensure_group(queue.primary()),
            Record::Stepped(Steps { backlog, step, first, count }) => {
                let ids = (first.0..first.0.saturating_add(*count)).map(MessageId);
                return ids.fold(true, |all, id| self.step(*backlog, id, *step) & all);
            }
            Record::QueueSaved(info) => {
                // The name was free, so a lost record deleted the queue that has it.
                let holder = self.state.queue_names.get(info.name.as_bytes()).copied();
                if let Some(holder) = holder.filter(|holder| *holder != info.id) {
                    self.rename(holder);
                }
                if self.stand_ins.remove(&info.id) {
                    self.state.queue_names.retain(|_, queue| *queue != info.id);
                }
            }
            Record::QueueDeleted(queue) => self.unbind_target(Target::Queue(*queue)),
            Record::GroupSaved(info) => {
                // Its messages are in a stand-in, which must stay whole.
                if self.state.groups.get(info.id).is_some_and(|it| it.info.queue != info.queue) {
                    return false;
                }
                self.ensure_queue(info.queue);
                self.free_group_name(info);
            }
            Record::GroupDeleted(group) if self.stand_ins.contains(&QueueId(group.0)) => {
                return self.fit(&Record::QueueDeleted(QueueId(group.0)), end);
            }
            Record::ExchangeSaved(info) if self.state.routes.exchange(&info.name).is_some() => {
                self.fit(&Record::ExchangeDeleted(info.name.clone()), end);
            }
            Record::ExchangeDeleted(name) => {
                self.unbind_target(Target::Exchange(name.clone()));
                let own = self.state.routes.exchange(name).map(|it| it.bindings.clone());
                self.unbind(own.unwrap_or_default());
            }
            Record::Bound(binding) => match &binding.target {
                Target::Queue(queue) => self.ensure_queue(*queue),
                Target::Exchange(name) if self.state.routes.exchange(name).is_none() => {
                    return false;
                }
                Target::Exchange(_) => {}
            },
            Record::Unbound(binding)
                if !self.state.routes.bindings_to(&binding.target).contains(binding) =>
            {
                return false;
            }
            _ => {}
        }
        self.state.apply(record, end).is_ok()
    }

    fn close_gaps(&mut self, id: MessageId) {
        let open = self.gaps.iter_mut().rev().take_while(|(_, after)| after.is_none());
        open.for_each(|(_, after)| *after = Some(id));
    }

    /// Tests first, because a step that fails halfway would unbalance the ledger.
    fn step(&mut self, backlog: BacklogId, id: MessageId, step: Step) -> bool {
        let Some(group) = self.state.groups.get(backlog.group) else { return false };
        let holds = |side| group.backlog(side).members.contains(id);
        let fits = match step {
            Step::Backfilled | Step::Rematched => {
                !holds(backlog.side) && !holds(Side::Dead) && self.state.messages.get(id).is_some()
            }
            Step::Buried(_) => holds(backlog.side) && !holds(Side::Dead),
            Step::Redriven => holds(backlog.side) && !holds(Side::Live),
            _ => holds(backlog.side),
        };
        fits && self.state.step(backlog, id, step).is_ok()
    }

    fn save(&mut self, record: Record<'_>) {
        self.skipped_records += u64::from(self.state.apply(&record, 0).is_err());
    }

    fn unbind_target(&mut self, target: Target) {
        self.unbind(self.state.routes.bindings_to(&target));
    }

    fn unbind(&mut self, bindings: Bindings) {
        bindings.into_iter().for_each(|binding| self.save(Record::Unbound(binding)));
    }

    /// A queue whose deletion is lost gives its name up, and keeps its messages.
    fn rename(&mut self, queue: QueueId) {
        let Some(found) = self.state.queues.get(&queue) else { return };
        let mut info = QueueInfo::clone(&found.info);
        info.name = stand_in_name(queue.0);
        info.settings.display_name = info.name.clone();
        self.unbind_target(Target::Queue(queue));
        self.stand_ins.insert(queue);
        self.save(Record::QueueSaved(Arc::new(info)));
    }

    /// The same for a group.
    fn free_group_name(&mut self, wanted: &GroupInfo) {
        let names = &self.state.queues[&wanted.queue].group_names;
        let holder = names.get(&wanted.settings.name.to_lowercase()).filter(|id| **id != wanted.id);
        if let Some(holder) = holder.and_then(|id| self.state.groups.get(*id)) {
            let mut info = GroupInfo::clone(&holder.info);
            info.settings.name = stand_in_name(info.id.0);
            self.save(Record::GroupSaved(Arc::new(info)));
        }
    }

    fn ensure_queue(&mut self, id: QueueId) {
        if self.state.queues.contains_key(&id) {
            return;
        }
        let name = stand_in_name(id.0);
        let cell = self.identity().map_or("/", |identity| &identity.name);
        let settings = QueueSettings {
            capabilities: vec![Capability::ConsumerGroups(PrimaryOptions::default())],
            ..QueueSettings::new(&name, cell)
        };
        let revision = Revision::first(self.state.now);
        self.stand_ins.insert(id);
        self.save(Record::QueueSaved(Arc::new(QueueInfo { id, name, revision, settings })));
    }

    /// A publish does not say which queue a group is in, so an unknown one gets its own.
    fn ensure_group(&mut self, id: GroupId) {
        if self.state.groups.get(id).is_none() {
            let (queue, revision) = (QueueId(id.0), Revision::first(self.state.now));
            self.ensure_queue(queue);
            let settings = GroupSettings::new(DEFAULT_PRIMARY_NAME);
            self.save(Record::GroupSaved(Arc::new(GroupInfo { id, queue, revision, settings })));
        }
    }

    /// Ends the replay.
    pub fn settle(&mut self) {
        let queues: Vec<_> = self.state.queues.keys().copied().collect();
        queues.into_iter().for_each(|queue| self.ensure_group(queue.primary()));
        self.state.messages.finish_jobs();
    }

    /// The cell's, unless that is lost too.
    pub fn identity(&self) -> Option<&Identity> {
        self.state.identity.as_ref()
    }

    /// For each gap, the last id given out before it, and the first after it if there is one.
    pub fn gaps(&self) -> &[(MessageId, Option<MessageId>)] {
        &self.gaps
    }

    pub fn skipped_records(&self) -> u64 {
        self.skipped_records
    }

    /// The names of the queues that were made up or renamed to keep messages in.
    pub fn stand_ins(&self) -> Vec<String> {
        let queues = self.stand_ins.iter().filter_map(|id| self.state.queues.get(id));
        queues.map(|queue| queue.info.name.clone()).collect()
    }

    /// Up to `most` of the stored messages from `from` upward.
    pub fn messages(&self, from: MessageId, most: usize) -> Vec<(MessageId, Location)> {
        self.state.messages.all_from(from).take(most).map(|(id, it)| (id, it.location)).collect()
    }

    /// Discards messages whose payloads cannot be read, and says who held them.
    pub fn discard(&mut self, ids: &[MessageId]) -> Vec<LostRun> {
        let mut runs = Vec::new();
        for group in self.state.groups.ids() {
            let Some(found) = self.state.groups.get(group) else { continue };
            let (queue, name) = (found.queue.name.clone(), found.info.settings.name.clone());
            let mut lost = Vec::new();
            for &id in ids {
                let mut remove =
                    |side| self.step(group.side(side), id, Step::Removed(Fate::Discarded));
                if remove(Side::Live) | remove(Side::Dead) | remove(Side::Unmatched) {
                    lost.push(id);
                }
            }
            runs.extend(lost.chunk_by(|one, next| one.0 + 1 == next.0).map(|run| LostRun {
                queue: queue.clone(),
                group: name.clone(),
                first: run[0],
                last: run[run.len() - 1],
            }));
        }
        let ids: IdSet = ids.iter().copied().collect();
        for (group, orphans) in self.state.orphans.clone() {
            for id in orphans.deaths.into_keys().filter(|&id| ids.contains(id)) {
                self.save(Record::OrphanSettled { group, id });
                let (queue, group) = (orphans.queue.name.clone(), stand_in_name(group.0));
                runs.push(LostRun { queue, group, first: id, last: id });
            }
        }
        for history in self.state.histories.by_queue.values_mut() {
            ids.iter().for_each(|id| _ = history.remove(id, &mut self.state.messages));
        }
        // So that they can be sent again.
        self.state.queues.values_mut().for_each(|queue| queue.dedup.forget(&ids));
        for (group, mut claim) in self.state.messages.claims().clone() {
            claim.subtract(&ids);
            self.state.messages.disclaim(group, None);
            self.state.messages.claim(group, claim);
        }
        self.settle();
        runs
    }

    /// Appends the record that stores `payload` anew to a batch whose records go to `position`.
    pub fn copy(&mut self, id: MessageId, payload: &[u8], position: u64, records: &mut Vec<u8>) {
        let record = Record::CopiedForward { id, payload };
        record.encode(records);
        _ = self.state.apply(&record, position + records.len() as u64);
    }

    /// The state, with counters past all that the lost records can have used. `identity` is used
    /// only if the cell's own is lost.
    pub fn finish(mut self, identity: Identity, now: Timestamp) -> Snapshot {
        self.state.identity.get_or_insert(identity);
        let seconds = self.state.now.max(now).0 / 1000;
        let last = &mut self.state.last;
        last.before_crash = last.message;
        last.message.0 += IDS_SKIPPED_AFTER_A_CRASH;
        if self.has_gap {
            let skipped = last.message.0 + IDS_SKIPPED_AFTER_A_LOSS;
            last.message.0 = skipped.max(seconds.saturating_mul(IDS_A_SECOND));
            last.lease.0 += IDS_SKIPPED_AFTER_A_LOSS;
            last.object += OBJECTS_SKIPPED_AFTER_A_LOSS;
        }
        self.into_snapshot()
    }

    /// Exactly the state that was replayed, for a journal that has lost nothing.
    pub fn into_snapshot(self) -> Snapshot {
        Engine::new(self.state, Limits::default(), Defaults::default()).snapshot()
    }
}

fn stand_in_name(number: u64) -> String {
    format!("recovered-{number}")
}
