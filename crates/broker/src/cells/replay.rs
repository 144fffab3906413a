//! Opens a cell's journal and rebuilds a writer from it.

use std::io::Read;
use std::sync::Arc;

use fanq_engine::{Recovery, Start};
use fanq_journal::{Appender, JournalError, Position, Replay, ReplayError, SegmentId, Store};
use fanq_model::{Identity, Timestamp};

use crate::config::Config;
use crate::jobs::compaction::CompactionPolicy;
use crate::jobs::scheduler::{Gauges, JobScheduler};
use crate::jobs::scrub::Scrubber;
use crate::reading::bodies::Bodies;
use crate::writer::Writer;
use crate::writer::commit::Commits;

struct IntoEngine(Recovery);

impl Replay for IntoEngine {
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError> {
        Ok(self.0.restore(snapshot)?)
    }

    fn batch(&mut self, position: Position, records: &[u8]) -> Result<(), ReplayError> {
        Ok(self.0.replay(position.0, records)?)
    }

    fn needed_segments(&mut self) -> Vec<SegmentId> {
        self.0.needed_segments().into_iter().map(SegmentId).collect()
    }

    fn needed_ends(&mut self) -> Vec<Position> {
        self.0.needed_ends().into_iter().map(Position).collect()
    }
}

/// All that it takes to open a cell, the first time or after a failure.
pub(crate) struct CellRecipe {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) journal: String,
    /// Used only if the journal is empty.
    pub(crate) identity: Identity,
    pub(crate) config: Config,
    pub(crate) gauges: Arc<Gauges>,
}

impl CellRecipe {
    pub(crate) fn open(
        &self,
        now: impl FnOnce() -> Timestamp,
    ) -> Result<(Writer, Box<dyn Appender>), JournalError> {
        let mut replay = IntoEngine(Recovery::default());
        let opened = self.store.open(&self.journal, &mut replay)?;
        let mut engine = replay.0.finish(Start {
            identity: self.identity.clone(),
            limits: self.config.limits.clone(),
            defaults: self.config.defaults.clone(),
            now: now(),
            stopped_cleanly: opened.stopped_cleanly,
            position: opened.next.records_position().0,
        });
        if let Some(authority) = &self.config.authority {
            engine.set_authority(Arc::clone(authority));
        }
        tracing::info!(
            cell = ?engine.identity().name,
            queues = engine.queues().count(),
            replayed_bytes = opened.tail_bytes,
            stopped_cleanly = opened.stopped_cleanly,
            "opened",
        );
        opened.archive.tend_reserve()?;
        let usage = opened.archive.usage()?;
        let compaction =
            CompactionPolicy::new(&self.config, usage, opened.checkpoint_bytes, opened.tail_bytes);
        let bodies =
            Bodies::new(opened.archive, self.config.cache_bytes, self.config.memory.clone());
        let policies = (compaction, Scrubber::new(engine.owes_scrub()));
        let scheduler =
            JobScheduler::new(bodies, opened.next.position, policies, Arc::clone(&self.gauges));
        let commits = Commits::new(opened.next, opened.segment_bytes);
        Ok((Writer::new(engine, scheduler, commits, &self.config), opened.appender))
    }
}
