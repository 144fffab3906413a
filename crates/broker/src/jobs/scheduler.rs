//! The writer loop's side of its jobs: starting those that are due, and taking in their outcomes.

use std::sync::Arc;
use std::time::Duration;

use fanq_engine::Engine;
use fanq_journal::{Batch, Cursor, JournalError, Position, Usage};
use fanq_model::{Location, MessageId, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Obstacle;
use crate::jobs::compaction::{CompactionPolicy, StorageReport};
use crate::jobs::job::{Job, Outcome};
use crate::jobs::scrub::Scrubber;
use crate::reading::bodies::Bodies;
use crate::reading::payloads::Loaded;
use crate::reading::pins::{Pins, Reading};

/// With two, one is read while the other is taken in.
const SCANS_AT_ONCE: usize = 2;
/// So often a scrub looks whether a reader has let go of a segment.
const SHRED_EVERY: Duration = Duration::from_millis(200);

/// What a cell shows of its storage without being asked on the writer loop.
#[derive(Default)]
pub(crate) struct Gauges {
    pub(crate) report: Mutex<StorageReport>,
    pub(crate) full: watch::Sender<bool>,
}

pub(crate) struct JobScheduler {
    bodies: Arc<Bodies>,
    pins: Pins,
    sealed_to: Position,
    compaction: CompactionPolicy,
    pub(crate) scrubber: Scrubber,
    gauges: Arc<Gauges>,
    full: bool,
    /// Where the slice of survivors that is being read leaves off.
    copy_resume: Option<MessageId>,
    active_since_survey: bool,
    scans: usize,
    /// One slice at a time, so that dead letters keep their order.
    dead_lettering: bool,
}

impl JobScheduler {
    pub(crate) fn new(
        bodies: Bodies,
        sealed_to: Position,
        (compaction, scrubber): (CompactionPolicy, Scrubber),
        gauges: Arc<Gauges>,
    ) -> Self {
        let full = *gauges.full.borrow();
        let mut scheduler = Self {
            bodies: Arc::new(bodies),
            pins: Pins::default(),
            sealed_to,
            compaction,
            scrubber,
            gauges,
            full,
            copy_resume: None,
            active_since_survey: false,
            scans: 0,
            dead_lettering: false,
        };
        scheduler.show_usage();
        scheduler
    }

    pub(crate) fn bodies(&self) -> &Arc<Bodies> {
        &self.bodies
    }

    pub(crate) fn reading(&mut self, locations: Vec<Location>) -> Reading {
        self.pins.pin(&self.bodies, locations)
    }

    /// For a reader that waits for no sync, and so cannot count on the open batch being anywhere.
    pub(crate) fn reading_of_sealed(&mut self, mut locations: Vec<Location>) -> Reading {
        locations.retain(|location| location.position < self.sealed_to.0);
        self.reading(locations)
    }

    pub(crate) fn room(&self) -> u64 {
        self.compaction.room()
    }

    pub(crate) fn next_due(&self) -> Option<Timestamp> {
        self.compaction.next_survey()
    }

    /// Before a turn's last batch is sealed.
    #[inline]
    pub(crate) fn advance_scrub(&mut self, engine: &mut Engine) {
        if self.scrubber.advance(engine) {
            self.compaction.survey_by(engine.now());
        }
    }

    pub(crate) fn sealed(&mut self, batch: &Batch, bytes: u64) {
        self.bodies.keep_written(batch.at.records_position(), batch.records.clone());
        self.sealed_to = Position(batch.at.position.0 + bytes);
        self.compaction.appended(bytes);
        self.active_since_survey = true;
        if batch.ends_segment {
            self.compaction.survey_by(Timestamp::default());
        }
        if !self.full && self.compaction.is_full() {
            self.show_usage();
        }
    }

    pub(crate) fn synced(&mut self, bytes: u64, synced_to: Position) {
        self.bodies.evict(synced_to, false);
        let mut report = self.gauges.report.lock();
        report.syncs += 1;
        report.synced_bytes += bytes;
    }

    fn show_usage(&mut self) {
        self.compaction.fill_in(&mut self.gauges.report.lock());
        let was_full = std::mem::replace(&mut self.full, self.compaction.is_full());
        match (was_full, self.full) {
            (false, true) => tracing::warn!("the disk is nearly full; publishing stops"),
            (true, false) => tracing::info!("the disk has room again; publishing resumes"),
            _ => return,
        }
        self.gauges.full.send_replace(self.full);
    }

    /// The reads that the engine is waiting for.
    pub(crate) fn reads(&mut self, engine: &mut Engine) -> Vec<Job> {
        let mut jobs = Vec::new();
        while self.scans < SCANS_AT_ONCE
            && let Some(mut scan) = engine.next_scan()
        {
            self.scans += 1;
            let reading = self.reading(std::mem::take(&mut scan.heads));
            jobs.push(Job::Scan { scan, reading });
        }
        if !self.dead_lettering {
            let (condemned, locations): (Vec<_>, _) = engine
                .next_dead_letters(self.compaction.room_for_dead_letters())
                .into_iter()
                .unzip();
            if !condemned.is_empty() {
                self.dead_lettering = true;
                jobs.push(Job::CopyDeadLetters { condemned, reading: self.reading(locations) });
            }
        }
        jobs
    }

    /// The jobs that keep the journal small. All records so far are sealed, up to `next`.
    pub(crate) fn compaction(
        &mut self,
        engine: &mut Engine,
        next: Cursor,
        synced_to: Position,
    ) -> Vec<Job> {
        let mut jobs = Vec::new();
        if self.compaction.start_checkpoint(engine) {
            jobs.push(Job::Checkpoint { next, snapshot: Box::new(engine.snapshot()) });
        }
        if let Some((dead, drop_spares)) = self.compaction.start_survey(engine, &mut self.pins) {
            if !std::mem::take(&mut self.active_since_survey) {
                self.bodies.evict(synced_to, true);
            }
            self.bodies.forget_wrong_guesses();
            jobs.push(match self.scrubber.is_running() {
                true => Job::Shred { dead },
                false => Job::Survey { dead, drop_spares },
            });
        }
        if let Some((segment, from, max_bytes)) = self.compaction.start_copy() {
            let found = engine.survivors(segment, from, max_bytes);
            let reading = self.reading(found.messages.iter().map(|&(_, at)| at).collect());
            self.copy_resume = found.resume;
            jobs.push(Job::ReadSurvivors { messages: found.messages, reading });
        }
        jobs
    }

    pub(crate) fn absorb(&mut self, engine: &mut Engine, outcome: Outcome) {
        match outcome {
            Outcome::Checkpointed(result) => {
                let bytes =
                    result.inspect_err(|error| tracing::error!(%error, "no checkpoint")).ok();
                self.gauges.report.lock().checkpoints += u64::from(bytes.is_some());
                self.compaction.checkpointed(engine.now(), bytes);
            }
            Outcome::Surveyed(result) => self.surveyed(engine, result),
            Outcome::Shredded(result) => {
                let shredded = match &result {
                    Ok((_, set_aside)) => set_aside.clone().ok_or(Obstacle::InUse),
                    Err(_) => Err(Obstacle::Failed),
                };
                self.surveyed(engine, result.map(|(usage, _)| usage));
                let left =
                    self.scrubber.doomed().and_then(|it| self.compaction.left_of(it, engine.now()));
                let is_urgent = self.scrubber.shredded(engine, shredded, left);
                self.compaction.survey_by(if is_urgent {
                    engine.now()
                } else {
                    engine.now() + SHRED_EVERY
                });
            }
            Outcome::Survivors(survivors) => self.copy_forward(engine, survivors),
            Outcome::Scanned(scan, judgements, failure) => {
                self.scans -= 1;
                engine.finish_scan(&scan, &judgements, failure);
            }
            Outcome::DeadLetters(copies) => {
                self.dead_lettering = false;
                for (condemned, copy) in copies {
                    engine.finish_dead_letter(&condemned, copy.as_ref());
                }
            }
        }
    }

    fn surveyed(&mut self, engine: &mut Engine, result: Result<Usage, JournalError>) {
        let usage = result.inspect_err(|error| tracing::error!(%error, "no trimming")).ok();
        let is_new = usage.is_some();
        self.compaction.surveyed(engine, usage, self.scrubber.doomed());
        self.show_usage();
        engine.set_room(self.room());
        if is_new && engine.keeps_history() {
            engine.shed_history(self.compaction.shortfall());
        }
    }

    fn copy_forward(
        &mut self,
        engine: &mut Engine,
        survivors: Vec<((MessageId, Location), Loaded)>,
    ) {
        let (mut readable, mut bytes) = (true, 0);
        for ((id, from), loaded) in survivors {
            match loaded {
                Ok(payload) => {
                    engine.copy_forward(id, from, payload.as_bytes());
                    bytes += u64::from(from.len);
                }
                Err(error) => {
                    tracing::error!(error, "a message cannot be copied forward");
                    readable = false;
                }
            }
        }
        self.gauges.report.lock().copied_bytes += bytes;
        self.compaction.copied(engine.now(), self.copy_resume.take(), readable);
    }
}
