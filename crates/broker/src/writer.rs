//! One turn of a cell's writer loop: events in, effects out. It has no thread, clock or I/O.
//!
//! Invariant: whatever is held for a batch is let go only after that batch is synced. Each turn
//! seals its records as a batch, and one sync covers all the batches that gathered during the last.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fanq_engine::{Answer, Engine, MessageId, Poll, PollId, Timestamp};
use fanq_journal::{BATCH_HEADER_BYTES, Batch, Cursor, JournalError, Position, Sequence};
use foldhash::HashMap;
use parking_lot::Mutex;

use crate::bodies::{Bodies, Pins};
use crate::cell::Handover;
use crate::config::MIB;
use crate::errand::{Errand, Outcome};
use crate::upkeep::{StorageReport, Upkeep};

/// A turn with more records than this seals several batches.
const BATCH_BYTES: usize = MIB as usize;
/// How long records that nobody waits for may stay unsynced. Syncing them at once would only make
/// the next confirm wait.
const UNAWAITED_FOR: Duration = Duration::from_millis(50);

/// Sends an answer. Dropping it tells the caller that the cell is unavailable.
pub(crate) type Reply = Box<dyn FnOnce() + Send>;

pub(crate) type Command = Box<dyn FnOnce(&mut Engine) -> Option<Reply> + Send>;

pub(crate) enum Event {
    Command(Command),
    Poll(PollId, Poll, Handover),
    CancelPoll(PollId),
    /// From now on polls do not wait.
    EndPolls,
    Stop,
    /// This batch and all before it are durable.
    Synced(Sequence),
    AppendFailed(JournalError),
    Ran(Outcome),
}

pub(crate) enum Effect {
    Append(Batch),
    /// Sync all that was appended before, and report it.
    Sync,
    Run(Errand),
}

enum Held {
    Reply(Reply),
    Errand(Errand),
}

pub(crate) enum Status {
    Serving,
    /// Everything is synced and answered.
    Stopped,
    Failed(JournalError),
}

pub(crate) struct Writer {
    engine: Engine,
    bodies: Arc<Bodies>,
    upkeep: Upkeep,
    report: Arc<Mutex<StorageReport>>,
    pins: Pins,
    polls: HashMap<PollId, Handover>,
    held: VecDeque<(Sequence, Held)>,
    effects: Vec<Effect>,
    next: Cursor,
    segment_bytes: u32,
    /// The sealed batches that are not yet synced: where each starts, and its size.
    unsynced: VecDeque<(Cursor, u64)>,
    sync_requested: Sequence,
    sync_due: Option<Timestamp>,
    /// Where the slice of survivors that is being read leaves off.
    copy_resume: Option<MessageId>,
    active_since_survey: bool,
    polls_may_wait: bool,
    stopping: bool,
}

impl Writer {
    pub(crate) fn new(
        engine: Engine,
        bodies: Arc<Bodies>,
        upkeep: Upkeep,
        report: Arc<Mutex<StorageReport>>,
        (next, segment_bytes): (Cursor, u32),
    ) -> Self {
        upkeep.fill_in(&mut report.lock());
        Self {
            engine,
            bodies,
            upkeep,
            report,
            pins: Pins::default(),
            polls: HashMap::default(),
            held: VecDeque::new(),
            effects: Vec::new(),
            next,
            segment_bytes,
            unsynced: VecDeque::new(),
            sync_requested: Sequence(next.sequence.0 - 1),
            sync_due: None,
            copy_resume: None,
            active_since_survey: false,
            polls_may_wait: true,
            stopping: false,
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn bodies(&self) -> &Arc<Bodies> {
        &self.bodies
    }

    /// When the next turn is due if no event comes.
    pub(crate) fn next_turn(&self) -> Option<Timestamp> {
        let survey = self.upkeep.next_survey().filter(|_| !self.stopping);
        [self.engine.next_turn(), survey, self.sync_due].into_iter().flatten().min()
    }

    pub(crate) fn effects(&mut self) -> impl Iterator<Item = Effect> {
        self.effects.drain(..)
    }

    pub(crate) fn turn(&mut self, now: Timestamp, events: impl Iterator<Item = Event>) -> Status {
        self.engine.set_room(self.upkeep.room());
        self.engine.advance(now);
        for event in events {
            if let Err(error) = self.handle(event) {
                return Status::Failed(error);
            }
            if self.engine.records_len() >= BATCH_BYTES {
                self.seal();
            }
        }
        self.engine.settle();
        self.hold_answers();
        self.seal();
        if !self.stopping {
            self.keep_up();
        }
        self.release();
        self.request_sync();
        if self.stopping && self.unsynced.is_empty() { Status::Stopped } else { Status::Serving }
    }

    fn handle(&mut self, event: Event) -> Result<(), JournalError> {
        match event {
            Event::Command(_) | Event::Poll(..) if self.stopping => {}
            Event::Command(command) => {
                if let Some(reply) = command(&mut self.engine) {
                    self.hold(Held::Reply(reply));
                }
            }
            Event::Poll(id, mut poll, handover) => {
                if !self.polls_may_wait {
                    poll.wait = Some(Duration::ZERO);
                }
                self.polls.insert(id, handover);
                self.engine.poll(id, poll);
            }
            Event::CancelPoll(id) => {
                if self.engine.cancel_poll(id) {
                    self.polls.remove(&id);
                }
            }
            Event::EndPolls | Event::Stop => {
                self.stopping |= matches!(event, Event::Stop);
                self.polls_may_wait = false;
                self.engine.end_polls();
            }
            Event::Synced(sequence) => self.synced(sequence),
            Event::AppendFailed(error) => return Err(error),
            Event::Ran(outcome) => self.absorb(outcome),
        }
        Ok(())
    }

    fn hold_answers(&mut self) {
        for Answer { poll, outcome } in self.engine.take_answers() {
            let handover = self.polls.remove(&poll).expect("an answer to a poll that waits");
            let outcome = outcome.map(|deliveries| {
                let locations = deliveries.iter().map(|delivery| delivery.location).collect();
                (deliveries, self.pins.pin(&self.bodies, locations))
            });
            self.hold(Held::Reply(Box::new(move || handover.send(outcome))));
        }
    }

    /// Until all records so far are durable.
    fn hold(&mut self, held: Held) {
        let open = self.engine.records_len() > 0;
        self.held.push_back((Sequence(self.next.sequence.0 - u64::from(!open)), held));
    }

    fn seal(&mut self) {
        let len = self.engine.records_len();
        if len == 0 {
            return;
        }
        let mut records =
            self.engine.take_records(Vec::with_capacity((len + len / 4).min(2 * BATCH_BYTES)));
        // The cache is charged for the length, so it must not hold much more.
        if records.len() < records.capacity() / 2 {
            records.shrink_to_fit();
        }
        let (at, records) = (self.next, Bytes::from(records));
        let bytes = records.len() as u64 + u64::from(BATCH_HEADER_BYTES);
        self.next = at.after(records.len() as u32, self.segment_bytes);
        self.engine.place_records(self.next.records_position().0);
        self.bodies.keep_written(at.records_position(), records.clone());
        self.unsynced.push_back((at, bytes));
        self.upkeep.appended(bytes);
        self.engine.set_room(self.upkeep.room());
        self.active_since_survey = true;
        self.effects.push(Effect::Append(Batch { at, records }));
    }

    fn request_sync(&mut self) {
        let sealed = Sequence(self.next.sequence.0 - 1);
        if self.sync_requested == sealed {
            self.sync_due = None;
            return;
        }
        let now = self.engine.now();
        let due = *self.sync_due.get_or_insert(now + UNAWAITED_FOR);
        let awaited = self.held.back().is_some_and(|&(needs, _)| needs > self.sync_requested);
        if awaited || self.stopping || due <= now {
            (self.sync_requested, self.sync_due) = (sealed, None);
            self.effects.push(Effect::Sync);
        }
    }

    /// The first batch that is not durable.
    fn frontier(&self) -> Cursor {
        self.unsynced.front().map_or(self.next, |&(at, _)| at)
    }

    fn synced_to(&self) -> Position {
        self.frontier().position
    }

    fn synced(&mut self, sequence: Sequence) {
        let mut report = self.report.lock();
        report.syncs += 1;
        while let Some((_, bytes)) = self.unsynced.pop_front_if(|(at, _)| at.sequence <= sequence) {
            report.synced_bytes += bytes;
        }
        drop(report);
        self.sync_requested = self.sync_requested.max(sequence);
        self.release();
        self.bodies.evict(self.synced_to(), false);
    }

    fn release(&mut self) {
        let frontier = self.frontier().sequence;
        while let Some((_, held)) = self.held.pop_front_if(|(needs, _)| *needs < frontier) {
            match held {
                Held::Reply(reply) => reply(),
                Held::Errand(errand) => self.effects.push(Effect::Run(errand)),
            }
        }
    }

    /// Starts the errands that are due. Each waits for a sync: a checkpoint or a trim must not
    /// rest on records that a crash could undo.
    fn keep_up(&mut self) {
        if self.upkeep.start_checkpoint(self.engine.now()) {
            let snapshot = Box::new(self.engine.snapshot());
            self.hold(Held::Errand(Errand::Checkpoint { next: self.next, snapshot }));
        }
        if let Some((dead, drop_spares)) = self.upkeep.start_survey(&self.engine, &mut self.pins) {
            if !std::mem::take(&mut self.active_since_survey) {
                self.bodies.evict(self.synced_to(), true);
            }
            self.hold(Held::Errand(Errand::Survey { dead, drop_spares }));
        }
        if let Some((segment, from, max_bytes)) = self.upkeep.start_copy() {
            let found = self.engine.survivors(segment, from, max_bytes);
            let locations = found.messages.iter().map(|&(_, location)| location).collect();
            let reading = self.pins.pin(&self.bodies, locations);
            self.copy_resume = found.resume;
            self.hold(Held::Errand(Errand::ReadSurvivors { messages: found.messages, reading }));
        }
    }

    fn absorb(&mut self, outcome: Outcome) {
        let now = self.engine.now();
        match outcome {
            Outcome::Checkpointed(result) => {
                let bytes =
                    result.inspect_err(|error| tracing::error!(%error, "no checkpoint")).ok();
                self.report.lock().checkpoints += u64::from(bytes.is_some());
                self.upkeep.checkpointed(now, bytes);
            }
            Outcome::Surveyed(result) => {
                let usage = result.inspect_err(|error| tracing::error!(%error, "no trimming")).ok();
                self.upkeep.surveyed(&self.engine, usage);
                let mut report = self.report.lock();
                let was_full = report.full;
                self.upkeep.fill_in(&mut report);
                match (was_full, report.full) {
                    (false, true) => tracing::warn!("the disk is nearly full; publishing stops"),
                    (true, false) => tracing::info!("the disk has room again; publishing resumes"),
                    _ => {}
                }
            }
            Outcome::Survivors(survivors) => {
                let (mut readable, mut bytes) = (true, 0);
                for ((id, from), loaded) in survivors {
                    match loaded {
                        Ok(payload) => {
                            self.engine.copy_forward(id, from, payload.as_bytes());
                            bytes += u64::from(from.len);
                        }
                        Err(error) => {
                            tracing::error!(error, "a message cannot be copied forward");
                            readable = false;
                        }
                    }
                }
                self.report.lock().copied_bytes += bytes;
                self.upkeep.copied(now, self.copy_resume.take(), readable);
            }
        }
    }
}
