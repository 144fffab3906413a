//! Peeking and redriving.

use std::sync::Arc;

use fanq_engine::{Candidate, Listed, Scope, Selection};
use fanq_filter::Filter;
use fanq_message::Payload;
use fanq_model::{GroupId, MessageId, QueueId, Side, Source};

use crate::error::CallError;
use crate::handle::cell::Cell;
use crate::handle::progress::{Phase, Progress};
use crate::handle::walk::{SLICE, Walk};
use crate::memory::Charge;

/// A page ends early once its messages are this large.
const PAGE_BYTES: u64 = 16 * 1024 * 1024;

/// Which of a scope's messages a page is to have.
#[derive(Clone, Debug)]
pub struct Search {
    pub filter: Filter,
    /// Only the messages that come after this one, in the order that is asked for. 0 is the start.
    pub after: MessageId,
    pub limit: usize,
    pub is_newest_first: bool,
    /// Go on to the end once the page is full, so that the counts cover the whole scope.
    pub counts_all: bool,
    /// After about so many it gives up, for a caller that must answer promptly.
    pub max_examined: u64,
    pub progress: Arc<Progress>,
}

impl Search {
    /// The oldest matches, however long that takes.
    pub fn new(filter: Filter, limit: usize) -> Self {
        let (after, is_newest_first, counts_all, progress) = Default::default();
        Self { filter, after, limit, is_newest_first, counts_all, max_examined: u64::MAX, progress }
    }
}

#[derive(Debug, Default)]
pub struct Page {
    /// Each with its payload, or why that cannot be read.
    pub messages: Vec<(Listed, Result<Payload, String>)>,
    /// The `after` of the next page, if more messages may match.
    pub next: Option<MessageId>,
    pub examined: u64,
    pub matched: u64,
    /// Whether some messages were not examined.
    pub is_partial: bool,
    /// To be kept until the messages have been written to the client.
    pub charge: Option<Charge>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Redriven {
    pub moved: u64,
    /// Those that the filter passed over, or that still match no group.
    pub stayed: u64,
}

impl Cell {
    /// Takes no lease and counts no delivery.
    pub async fn peek(&self, scope: Scope, search: Search) -> Result<Page, CallError> {
        let selection = self.run(move |engine| engine.select(scope)).await??;
        self.page(scope, selection, search).await
    }

    pub(super) async fn page(
        &self,
        scope: Scope,
        selection: Selection,
        search: Search,
    ) -> Result<Page, CallError> {
        let Search { filter, after, limit, is_newest_first, counts_all, max_examined, progress } =
            search;
        let mut walk = Walk::over(self, scope, filter, selection)
            .starting_after(after)
            .showing(Phase::Searching, &progress);
        walk.is_newest_first = is_newest_first;
        let (mut ids, mut matched) = (Vec::new(), 0);
        // One more than the page holds, to tell whether another follows.
        let wanted = limit.saturating_add(1);
        while (counts_all || ids.len() < wanted)
            && walk.examined < max_examined
            && let Some(mut found) = walk.next_matches(SLICE).await?
        {
            if is_newest_first {
                found.reverse();
            }
            matched += found.len() as u64;
            ids.extend(found.into_iter().take(wanted - ids.len()));
            tokio::task::yield_now().await;
        }
        let unexamined = walk.unfinished_at();
        let is_partial = unexamined.is_some();
        let mut next =
            ids.split_off(limit.min(ids.len())).first().and(ids.last().copied()).or(unexamined);
        let list = move |engine: &fanq_engine::Engine| {
            ids.sort_unstable();
            let mut listed = engine.list(scope, &ids)?;
            if is_newest_first {
                listed.reverse();
            }
            let mut bytes = 0;
            let fits = |it: &&Listed| {
                let before = bytes;
                bytes += u64::from(it.location.len);
                before < PAGE_BYTES
            };
            let fitting = listed.iter().take_while(fits).count();
            if !listed.split_off(fitting).is_empty() {
                next = listed.last().map(|last| last.id);
            }
            let locations = listed.iter().map(|it| it.location).collect();
            Ok(((listed, next), locations))
        };
        let ((listed, next), reading) = self.read(list).await?;
        let (payloads, charge) = reading.fetch(&mut ()).await?;
        let (messages, charge) =
            (listed.into_iter().zip(payloads.loaded()).collect(), Some(charge));
        Ok(Page { messages, next, examined: walk.examined, matched, is_partial, charge })
    }

    /// Returns the group's dead letters that match to that group, with a fresh count. One that dies
    /// again meanwhile is not taken twice.
    pub async fn redrive(
        &self,
        queue: QueueId,
        group: GroupId,
        filter: Filter,
    ) -> Result<Redriven, CallError> {
        let scope = Scope::Backlog(Source { queue, group, side: Side::Dead });
        let mut walk = Walk::begin(self, scope, filter).await?;
        let mut moved = 0;
        while let Some(ids) = walk.next_matches(SLICE).await? {
            moved += self.run(move |engine| engine.redrive(queue, group, &ids)).await??;
        }
        Ok(Redriven { moved, stayed: walk.examined - moved })
    }

    /// Runs the queue's unmatched messages that match `filter` through its groups' filters again.
    pub async fn rematch(&self, queue: QueueId, filter: Filter) -> Result<Redriven, CallError> {
        let scope = Scope::Backlog(Source { queue, group: queue.primary(), side: Side::Unmatched });
        let mut walk = Walk::begin(self, scope, filter).await?;
        let mut moved = 0;
        // Smaller slices, since each message may go to many groups.
        while let Some(ids) = walk.next_slice(SLICE / 4) {
            let candidates = walk.matching(ids, Candidate::new).await?;
            moved += self.run(move |engine| engine.rematch(queue, &candidates)).await??;
        }
        Ok(Redriven { moved, stayed: walk.examined - moved })
    }
}
