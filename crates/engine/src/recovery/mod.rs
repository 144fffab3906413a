//! Rebuilding an engine from a snapshot and the records after it.

pub(crate) mod salvage;

use std::collections::BTreeMap;
use std::io::Read;

use fanq_model::{BacklogId, Defaults, Identity, Limits, MessageId, Side, Timestamp};

use crate::engine::{Engine, SLICE};
use crate::format::codec::{BadRecord, Decoder, countable};
use crate::format::restore::{RestoreError, restore};
use crate::record::{Fate, Record, Step};
use crate::scan::Pass;
use crate::state::State;

/// Far more ids than back-pressure lets a cell give out ahead of a sync.
pub(crate) const IDS_SKIPPED_AFTER_A_CRASH: u64 = 1 << 24;

#[derive(Debug, Default)]
pub struct Recovery {
    state: State,
}

/// How a cell starts serving.
#[derive(Clone, Debug)]
pub struct Start {
    /// Used only if the journal is empty.
    pub identity: Identity,
    pub limits: Limits,
    pub defaults: Defaults,
    pub now: Timestamp,
    pub stopped_cleanly: bool,
    /// Where the journal will put the next records.
    pub position: u64,
}

/// A migrated journal begins with copies, which mean nothing without its checkpoint.
fn replay_one(state: &mut State, record: &Record<'_>, end: u64) -> Result<(), BadRecord> {
    if state.identity.is_none() && !matches!(record, Record::Clock(_) | Record::Founded(_)) {
        return Err(BadRecord::Inconsistent("no cell is founded, so a checkpoint is missing"));
    }
    state.apply(record, end)
}

impl Recovery {
    pub fn restore(&mut self, snapshot: &mut dyn Read) -> Result<(), RestoreError> {
        self.state = restore(snapshot)?;
        Ok(self.check_last_ids()?)
    }

    /// `position` is where the journal holds `records[0]`.
    pub fn replay(&mut self, position: u64, records: &[u8]) -> Result<(), BadRecord> {
        let mut from = Decoder(records);
        while !from.is_empty() {
            let record = Record::decode(&mut from)?;
            replay_one(&mut self.state, &record, position + (records.len() - from.0.len()) as u64)?;
        }
        self.state.messages.run_due_jobs(SLICE);
        self.check_last_ids()
    }

    fn check_last_ids(&self) -> Result<(), BadRecord> {
        let last = self.state.last;
        countable(last.object.max(last.message.0).max(last.lease.0)).map(drop)
    }

    /// Whether anything was stored.
    pub fn is_founded(&self) -> bool {
        self.state.identity.is_some()
    }

    /// The segments that hold payloads still needed.
    pub fn needed_segments(&mut self) -> Vec<u32> {
        self.state.messages.finish_jobs();
        self.state.messages.live_bytes().map(|(segment, _)| segment).collect()
    }

    /// For each of those, the position at which its last such payload ends.
    pub fn needed_ends(&self) -> Vec<u64> {
        let mut ends = BTreeMap::new();
        for (_, stored) in self.state.messages.all_from(MessageId(0)) {
            let end = stored.location.position.saturating_add(stored.location.len.into());
            let last = ends.entry(stored.location.position >> 32).or_insert(end);
            *last = end.max(*last);
        }
        ends.into_values().collect()
    }

    /// The engine comes with records to take, which must be durable before it serves.
    pub fn finish(self, start: Start) -> Engine {
        let founded = self.is_founded();
        let mut engine = Engine::new(self.state, start.limits, start.defaults);
        engine.place_records(start.position);
        engine.state.now = engine.state.now.max(start.now);
        if !founded {
            engine.commit(&Record::Founded(start.identity));
        } else if !start.stopped_cleanly {
            let next_message = MessageId(engine.state.last.message.0 + IDS_SKIPPED_AFTER_A_CRASH);
            engine.commit(&Record::Recovered { next_message });
        }
        engine.first_since_start = engine.next_message();
        engine.drop_what_does_not_last();
        engine.resume_dead_letters();
        engine
            .scans
            .extend(engine.state.messages.claims().keys().map(|&group| Pass::Backfill(group, 0)));
        for queue in engine.state.queues.keys().copied().collect::<Vec<_>>() {
            engine.sweep_dedup_entries(queue);
        }
        engine.settle();
        engine
    }
}

impl Engine {
    /// No connection outlives a restart, and nothing does that is transient.
    fn drop_what_does_not_last(&mut self) {
        let queues = self.queues().map(|it| (it.id, it.settings.declaration.survives_restart()));
        for (queue, survives) in queues.collect::<Vec<_>>() {
            if survives { self.note_use(queue) } else { self.remove_queue(queue) }
        }
        let exchanges = self.state.routes.exchanges();
        let transient = exchanges.iter().filter(|exchange| !exchange.info.durable);
        self.remove_exchanges(transient.map(|exchange| exchange.info.name.clone()).collect());
        let any_transient = self.state.messages.classes.any_transient();
        for group in self.state.groups.ids() {
            let backlog = group.side(Side::Live);
            if any_transient && self.group_of(backlog).queue.settings.drops_transient() {
                Side::ALL.into_iter().for_each(|side| self.discard_transient(group.side(side)));
            }
            self.spare_delayed(backlog);
            let live = self.group_of(backlog).backlog(Side::Live);
            let held = live.histories.iter().filter(|(id, it)| {
                it.leased_until == Some(Timestamp::NEVER) && !live.deaths.contains_key(id)
            });
            let mut held: Vec<_> = held.map(|(id, _)| id).collect();
            held.sort_unstable();
            held.into_iter().for_each(|id| _ = self.end_lease(backlog, id));
        }
    }

    /// The first release counted retention from the publish, so it stored messages that would
    /// expire before they are due.
    fn spare_delayed(&mut self, id: BacklogId) {
        let backlog = self.group_of(id).backlog(id.side);
        let is_doomed = |&(id, due): &(MessageId, Timestamp)| {
            backlog.expiry(&self.state.messages.held(id)).is_some_and(|expiry| expiry <= due)
                && backlog.history(id).count == 0
        };
        let mut doomed: Vec<_> = backlog.delays.iter().filter(is_doomed).collect();
        doomed.sort_unstable();
        for (message, from) in doomed {
            self.commit_step(id, message, Step::Renewed { from });
        }
    }

    fn discard_transient(&mut self, backlog: BacklogId) {
        for id in self.group_of(backlog).backlog(backlog.side).members.clone().iter() {
            if self.state.messages.held(id).class.transient {
                self.commit_step(backlog, id, Step::Removed(Fate::Discarded));
            }
        }
    }
}
