//! One cell and its disk. What the runner's threads do at once is done here a step at a time.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use fanq_engine::Engine;
use fanq_journal::{FileOptions, FileStore, JournalError, Sequence, SimDisk};
use fanq_model::{CellId, Identity, Timestamp};

use crate::cells::replay::CellRecipe;
use crate::config::Config;
use crate::handle::cell::Cell;
use crate::jobs::job::{Job, Outcome};
use crate::writer::appending::{Appending, Write};
use crate::writer::{Effect, Status, Writer};

/// Small, so that a few dozen messages bring new segments, checkpoints, trims and copies.
const SEGMENT_BYTES: u32 = 8 * 1024;

pub(super) struct Machine {
    pub(super) disk: SimDisk,
    running: Option<Running>,
}

struct Running {
    writer: Writer,
    /// `None` after it has failed.
    appending: Option<Appending>,
    cell: Cell,
    writes: VecDeque<Write>,
    /// As on the runner's threads.
    jobs: [VecDeque<Job>; Job::THREADS.len()],
}

impl Machine {
    pub(super) fn new(seed: u64) -> Self {
        Self { disk: SimDisk::new(seed), running: None }
    }

    /// Returns the last batch that was recovered.
    pub(super) fn start(&mut self, wall_time: Timestamp) -> Result<Sequence, JournalError> {
        let files = FileOptions { segment_bytes: SEGMENT_BYTES, max_spares: 2 };
        let store = FileStore::open(Arc::new(self.disk.clone()), Path::new("/data"), files)?;
        let mut config = Config {
            cache_bytes: 2048,
            min_free_bytes: 4096,
            checkpoint_after_bytes: 6000,
            // The model knows the state at the end of a turn, so a turn must be one batch.
            head_start_bytes: usize::MAX,
            // The model's clients take an answer when they please, and its leases run meanwhile.
            renew_leases_every: Duration::from_secs(u32::MAX.into()),
            ..Config::default()
        };
        config.limits.consumer_timeout = Duration::from_secs(u32::MAX.into());
        let identity = Identity { id: CellId(1), secret: [1; 16], name: "/".into() };
        let origin = CellRecipe {
            store: Arc::new(store),
            journal: "cell".into(),
            identity,
            config,
            gauges: Arc::default(),
        };
        let (writer, appender) = origin.open(|| wall_time)?;
        let recovered = writer.last_sealed();
        let cell = Cell::new(origin.identity, origin.gauges, origin.config.memory);
        cell.inbox().open();
        let (appending, (writes, jobs)) = (Some(Appending::new(appender)), Default::default());
        self.running = Some(Running { writer, appending, cell, writes, jobs });
        Ok(recovered)
    }

    /// Forgets all that is in memory.
    pub(super) fn halt(&mut self) {
        if let Some(running) = self.running.take() {
            running.cell.inbox().close();
        }
        self.disk.kill();
    }

    /// For when the writer loop has stopped by request.
    pub(super) fn close(&mut self) {
        _ = self.running().appending.take().map(Appending::close);
    }

    fn running(&mut self) -> &mut Running {
        self.running.as_mut().expect("a machine that runs")
    }

    pub(super) fn cell(&self) -> &Cell {
        &self.running.as_ref().expect("a machine that runs").cell
    }

    pub(super) fn engine(&self) -> &Engine {
        self.running.as_ref().expect("a machine that runs").writer.engine()
    }

    /// Also returns the last batch that is sealed.
    pub(super) fn turn(&mut self, now: Timestamp) -> (Status, Sequence) {
        let Running { writer, cell, writes, jobs, .. } = self.running();
        let mut events = Vec::new();
        cell.inbox().take(&mut events);
        let status = writer.turn(now, events.into_iter(), &mut |effect| match effect {
            Effect::Write(write) => writes.push_back(write),
            Effect::Run(job) => jobs[job.thread()].push_back(job),
        });
        (status, writer.last_sealed())
    }

    /// Writes up to `count` of the writes that wait, as one.
    pub(super) fn write(&mut self, count: usize) {
        let Running { writer, appending, cell, writes, .. } = self.running();
        let write = writes.drain(..count.min(writes.len())).fold(Write::default(), Write::joined);
        appending.take_if(|it| !it.write(&write, writer.barrier(), cell.inbox()));
    }

    /// The writer loop has yet to hear of the outcome.
    pub(super) fn run_job(&mut self, thread: usize) -> Option<Outcome> {
        let Running { writer, jobs, .. } = self.running();
        Some(jobs[thread].pop_front()?.run(writer.scheduler().bodies().archive()))
    }

    pub(super) fn files(&self) -> Vec<(Vec<u8>, PathBuf)> {
        self.disk.files().into_iter().map(|path| (self.disk.contents(&path), path)).collect()
    }
}
