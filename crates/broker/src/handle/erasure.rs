//! Erasing messages from a queue, and waiting until the journal has none of their bytes.

use std::sync::Arc;
use std::time::Duration;

use fanq_engine::{Scope, Selection};
use fanq_filter::Filter;
use fanq_model::{MessageId, QueueId, QueueInfo};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::error::{CallError, Unavailable};
use crate::handle::cell::Cell;
use crate::handle::progress::{Phase, Progress};
use crate::handle::walk::{SLICE, Walk};
use crate::jobs::scrub::Obstacle;

/// After an obstacle has lasted so long, the caller is told of it, and the scrub goes on alone.
const OBSTACLE_TIMEOUT: Duration = Duration::from_secs(10);
/// Of the messages of other queues. The search is a courtesy, and must not outlast the erasure.
const MAX_SEARCHED_ELSEWHERE: u64 = 3_000_000;

#[derive(Clone)]
pub enum Chosen {
    Matching(Filter),
    Ids(Vec<MessageId>),
}

#[derive(Debug, Default)]
pub struct Erased {
    /// Each counts once, however many groups held it.
    pub messages: u64,
    /// The other queues that hold some of them too, and how many. Those keep their bytes.
    pub elsewhere: Vec<(Arc<QueueInfo>, u64)>,
    /// The other queues that hold other messages that the filter matches, such as moved copies.
    pub alike: Vec<(Arc<QueueInfo>, u64)>,
    /// How many other queues could not be searched for those.
    pub unsearched: u64,
    /// Why their bytes are not gone yet.
    pub obstacle: Option<Obstacle>,
    /// The directories that repairs have set aside, which may have their bytes too.
    pub set_aside: Vec<String>,
}

impl Cell {
    /// It scrubs also if no message is found, since consumed ones leave their bytes too.
    pub async fn erase(
        &self,
        queue: QueueId,
        (chosen, is_dry_run): (Chosen, bool),
        may_search: impl Fn(&QueueInfo) -> bool,
        progress: &Progress,
    ) -> Result<Erased, CallError> {
        let mut kept = self.run(move |engine| engine.select_erasable(queue)).await??;
        let mut doomed = match chosen.clone() {
            Chosen::Matching(filter) => self.find_matching(queue, kept, filter, progress).await?,
            Chosen::Ids(ids) => {
                kept.intersect(&mut ids.into_iter().collect());
                kept
            }
        };
        let mut erased = Erased { messages: doomed.count(), ..Erased::default() };
        if !is_dry_run {
            let removed = self.remove(queue, &mut doomed, progress).await;
            // What has left its queue cannot be found again, so it is scrubbed whatever has failed.
            let scrubbed = self.scrub(&mut erased, progress).await;
            removed.and(scrubbed)?;
        }
        let others = self.run(move |engine| engine.select_elsewhere(queue)).await?;
        let split = move |(other, mut rest): (_, Selection)| {
            let before = rest.count();
            rest.subtract(&mut doomed);
            (rest.count(), before - rest.count(), other, rest)
        };
        let others = spawn_blocking(|| Vec::from_iter(others.into_iter().map(split)));
        let (mut others, mut allowance) =
            (others.await.map_err(|_| Unavailable)?, MAX_SEARCHED_ELSEWHERE);
        others.sort_by_key(|&(length, ..)| length);
        for (length, shared, other, rest) in others {
            erased.elsewhere.extend((shared > 0).then(|| (Arc::clone(&other), shared)));
            let Chosen::Matching(filter) = &chosen else { continue };
            if length == 0 || !may_search(&other) {
                continue;
            }
            let found = match allowance.checked_sub(length) {
                Some(left) => {
                    allowance = left;
                    self.find_matching(queue, rest, filter.clone(), progress).await.ok()
                }
                None => None,
            };
            match found.map(|mut found| found.count()) {
                None => erased.unsearched += 1,
                Some(0) => {}
                Some(count) => erased.alike.push((other, count)),
            }
        }
        Ok(erased)
    }

    async fn find_matching(
        &self,
        queue: QueueId,
        kept: Selection,
        filter: Filter,
        progress: &Progress,
    ) -> Result<Selection, CallError> {
        let mut walk =
            Walk::over(self, Scope::Queue(queue), filter, kept).showing(Phase::Searching, progress);
        let mut found = Selection::default();
        while let Some(ids) = walk.next_matches(SLICE).await? {
            ids.into_iter().for_each(|id| found.insert(id));
        }
        Ok(found)
    }

    async fn remove(
        &self,
        queue: QueueId,
        doomed: &mut Selection,
        progress: &Progress,
    ) -> Result<(), CallError> {
        let (mut after, mut done) = (MessageId::default(), 0);
        progress.begin(Phase::Erasing, doomed.count());
        while let ids = doomed.after(after, SLICE)
            && !ids.is_empty()
        {
            let (count, ids) = self.run(move |engine| (engine.erase(queue, &ids), ids)).await?;
            let count = count?;
            (after, done) = (ids[count - 1], done + count as u64);
            progress.reach(done);
        }
        Ok(())
    }

    async fn scrub(&self, erased: &mut Erased, progress: &Progress) -> Result<(), CallError> {
        let (request, mut changes) = self.ask_unsynced(|_, it| it.scrubber.request()).await?;
        progress.begin(Phase::Scrubbing, 0);
        loop {
            let status = changes.borrow_and_update().clone();
            if status.done >= request {
                erased.set_aside = status.set_aside;
                return Ok(());
            }
            progress.leave(status.bytes_left);
            match timeout(OBSTACLE_TIMEOUT, changes.changed()).await {
                Ok(changed) => changed.map_err(|_| Unavailable)?,
                Err(_) if status.obstacle.is_none() => {}
                Err(_) => {
                    erased.obstacle = status.obstacle;
                    return Ok(());
                }
            }
        }
    }
}
