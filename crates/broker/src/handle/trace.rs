//! Finding messages, and asking where each is in the groups of its queue.

use fanq_engine::{GroupTrace, Scope, Selection};
use fanq_model::{GroupId, MessageId, QueueId};
use tokio::task::spawn_blocking;

use crate::Search;
use crate::error::{CallError, Unavailable};
use crate::handle::browse::Page;
use crate::handle::cell::Cell;
use crate::handle::walk::SLICE;

/// A page has about this many lines at most, one for each message and group.
const PAGE_LINES: usize = 50_000;

pub struct Trace {
    pub queue: QueueId,
    pub groups: Vec<GroupId>,
    /// Whether the messages that none of `groups` has had are found too.
    pub is_whole_queue: bool,
    /// Only this message.
    pub id: Option<MessageId>,
    pub search: Search,
}

pub struct Traced {
    pub is_unmatched: bool,
    pub groups: Vec<GroupTrace>,
}

impl Cell {
    /// The messages, and what is known of each.
    pub async fn trace(&self, trace: Trace) -> Result<(Page, Vec<Traced>), CallError> {
        let Trace { queue, groups, is_whole_queue, id, search } = trace;
        let (scope, own) = (Scope::Queue(queue), groups.clone());
        let select = move |engine: &mut fanq_engine::Engine| match is_whole_queue {
            true => engine.select(scope),
            false => engine.select_in(queue, &own),
        };
        let mut selection = self.run(select).await??;
        let narrow = move || {
            id.inspect(|&id| selection.intersect(&mut Selection::from_iter([id])));
            selection.count();
            selection
        };
        let selection = spawn_blocking(narrow).await.map_err(|_| Unavailable)?;
        let limit = search.limit.min(PAGE_LINES.div_ceil(groups.len().max(1)));
        let page =
            self.page(scope, selection, Search { limit, is_newest_first: false, ..search }).await?;

        let ids = Vec::from_iter(page.messages.iter().map(|(listed, _)| listed.id));
        let mut traced =
            Vec::from_iter(ids.iter().map(|_| Traced { is_unmatched: false, groups: Vec::new() }));
        for some in groups.chunks(SLICE.div_ceil(ids.len().max(1))).filter(|_| !ids.is_empty()) {
            let (some, ids) = (some.to_vec(), ids.clone());
            let traces = self.run(move |engine| engine.trace(queue, &some, ids)).await??;
            let by_message =
                spawn_blocking(|| traces.by_message()).await.map_err(|_| Unavailable)?;
            for (whole, (is_unmatched, groups)) in traced.iter_mut().zip(by_message) {
                whole.is_unmatched = is_unmatched && is_whole_queue;
                whole.groups.extend(groups);
            }
        }
        Ok((page, traced))
    }
}
