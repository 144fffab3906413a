//! Starting a replay and waiting for it, or counting what one would give.

use std::ops::RangeInclusive;
use std::time::Duration;

use fanq_engine::{BackfillProgress, Scope};
use fanq_filter::Filter;
use fanq_model::{GroupId, GroupInfo, Timestamp};

use crate::error::CallError;
use crate::handle::cell::Cell;
use crate::handle::progress::{Phase, Progress};
use crate::handle::walk::{SLICE, Walk};

const LOOK_EVERY: Duration = Duration::from_millis(10);

impl Cell {
    /// Waits for the end of the round that `Engine::replay` has begun.
    pub async fn await_replay(
        &self,
        (group, round): (GroupId, u64),
        progress: &Progress,
    ) -> Result<BackfillProgress, CallError> {
        progress.begin(Phase::Replaying, 0);
        let mut known = BackfillProgress::default();
        loop {
            let (latest, left) = self.run(move |engine| engine.backfill_progress(group)).await??;
            if latest.round == round {
                known = latest;
            }
            if left == 0 || latest.round != round {
                return Ok(known);
            }
            progress.leave(left);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    pub async fn foresee_replay(
        &self,
        group: &GroupInfo,
        (span, filter): (RangeInclusive<Timestamp>, Filter),
        progress: &Progress,
    ) -> Result<BackfillProgress, CallError> {
        let (id, scope) = (group.id, Scope::Queue(group.queue));
        let selection = self.run(move |engine| engine.select_for_replay(id, span)).await??;
        let own = group.settings.filter.clone();
        let mut walk = Walk::over(self, scope, own, selection).showing(Phase::Searching, progress);
        let mut forecast = BackfillProgress::default();
        while let Some(mut ids) = walk.next_matches(SLICE).await? {
            if !filter.is_empty() {
                let filter = filter.clone();
                let judged = walk.matching(ids, move |id, head| {
                    filter.matches(&head.attributes()).then_some(id)
                });
                ids = judged.await?.into_iter().flatten().collect();
            }
            forecast = self.run(move |engine| engine.foresee_replay(id, &ids, forecast)).await??;
        }
        Ok(forecast)
    }
}
