//! Peeking and redriving.

use fanq_engine::{Candidate, Listed, Scope};
use fanq_filter::Filter;
use fanq_message::Payload;
use fanq_model::{GroupId, MessageId, QueueId, Side, Source};

use crate::error::CallError;
use crate::handle::cell::Cell;
use crate::handle::walk::{SLICE, Walk};
use crate::memory::Charge;

/// A page ends early once its messages are this large.
const PAGE_BYTES: u64 = 16 * 1024 * 1024;

#[derive(Clone, Debug)]
pub struct Peek {
    pub scope: Scope,
    pub filter: Filter,
    /// Only messages with a higher id.
    pub after: MessageId,
    pub limit: usize,
    /// Go on to the end once the page is full, so that the counts cover the whole scope.
    pub count_all: bool,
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
    pub async fn peek(&self, peek: Peek) -> Result<Page, CallError> {
        self.peek_within(peek, u64::MAX).await
    }

    /// Gives up after about `most_examined` messages, for a caller that must answer promptly.
    pub async fn peek_within(&self, peek: Peek, most_examined: u64) -> Result<Page, CallError> {
        let Peek { scope, filter, after, limit, count_all } = peek;
        let walk = Walk::begin(self, scope, filter, after).await?;
        self.page(walk, (limit, count_all), most_examined).await
    }

    pub(super) async fn page(
        &self,
        mut walk: Walk<'_>,
        (limit, count_all): (usize, bool),
        most_examined: u64,
    ) -> Result<Page, CallError> {
        let scope = walk.scope;
        let (mut ids, mut matched) = (Vec::new(), 0);
        // One more than the page holds, to tell whether another follows.
        let wanted = limit.saturating_add(1);
        while (count_all || ids.len() < wanted)
            && walk.examined < most_examined
            && let Some(found) = walk.next_matches(SLICE).await?
        {
            matched += found.len() as u64;
            ids.extend(found.into_iter().take(wanted - ids.len()));
            tokio::task::yield_now().await;
        }
        let unexamined = walk.unfinished_at();
        let is_partial = unexamined.is_some();
        let mut next =
            ids.split_off(limit.min(ids.len())).first().and(ids.last().copied()).or(unexamined);
        let list = move |engine: &fanq_engine::Engine| {
            let mut listed = engine.list(scope, &ids)?;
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
        let mut walk = Walk::begin(self, scope, filter, MessageId::default()).await?;
        let mut moved = 0;
        while let Some(ids) = walk.next_matches(SLICE).await? {
            moved += self.run(move |engine| engine.redrive(queue, group, &ids)).await??;
        }
        Ok(Redriven { moved, stayed: walk.examined - moved })
    }

    /// Runs the queue's unmatched messages that match `filter` through its groups' filters again.
    pub async fn rematch(&self, queue: QueueId, filter: Filter) -> Result<Redriven, CallError> {
        let scope = Scope::Backlog(Source { queue, group: queue.primary(), side: Side::Unmatched });
        let mut walk = Walk::begin(self, scope, filter, MessageId::default()).await?;
        let mut moved = 0;
        // Smaller slices, since each message may go to many groups.
        while let Some(ids) = walk.next_slice(SLICE / 4) {
            let candidates = walk.matching(ids, Candidate::new).await?;
            moved += self.run(move |engine| engine.rematch(queue, &candidates)).await??;
        }
        Ok(Redriven { moved, stayed: walk.examined - moved })
    }
}
