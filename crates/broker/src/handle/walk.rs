//! A walk over stored messages in slices, with the reading and the filter off the writer loop, so that
//! a million messages hold nobody up.

use fanq_engine::{Scope, Selection};
use fanq_filter::Filter;
use fanq_message::Head;
use fanq_model::MessageId;

use crate::error::{CallError, Unavailable};
use crate::handle::cell::Cell;
use crate::handle::progress::{Phase, Progress};

pub(super) const SLICE: usize = 4096;

/// A walk over what a scope held when it began.
pub(super) struct Walk<'a> {
    cell: &'a Cell,
    pub(super) scope: Scope,
    filter: Filter,
    selection: Selection,
    /// The last id that it has come to.
    after: MessageId,
    pub(super) is_newest_first: bool,
    pub(super) examined: u64,
    progress: Option<&'a Progress>,
}

impl<'a> Walk<'a> {
    pub(super) async fn begin(
        cell: &'a Cell,
        scope: Scope,
        filter: Filter,
    ) -> Result<Self, CallError> {
        let selection = cell.run(move |engine| engine.select(scope)).await??;
        Ok(Self::over(cell, scope, filter, selection))
    }

    /// `scope` tells only whether a selected message is still there.
    pub(super) fn over(cell: &'a Cell, scope: Scope, filter: Filter, selection: Selection) -> Self {
        Self {
            cell,
            scope,
            filter,
            selection,
            after: MessageId::default(),
            is_newest_first: false,
            examined: 0,
            progress: None,
        }
    }

    pub(super) fn starting_after(self, after: MessageId) -> Self {
        Self { after, ..self }
    }

    pub(super) fn showing(mut self, phase: Phase, progress: &'a Progress) -> Self {
        progress.begin(phase, self.selection.count());
        Self { progress: Some(progress), ..self }
    }

    /// The last id that it has come to, unless it is at its end.
    pub(super) fn unfinished_at(&mut self) -> Option<MessageId> {
        self.upcoming(1).first().map(|_| self.after)
    }

    fn upcoming(&mut self, count: usize) -> Vec<MessageId> {
        match self.is_newest_first {
            true => self.selection.before(self.after, count),
            false => self.selection.after(self.after, count),
        }
    }

    /// A slice is in order whichever way the walk goes, since that is how the journal is read.
    pub(super) fn next_slice(&mut self, size: usize) -> Option<Vec<MessageId>> {
        let mut ids = self.upcoming(size);
        self.after = *ids.last()?;
        if self.is_newest_first {
            ids.reverse();
        }
        self.progress.inspect(|progress| progress.reach(self.examined));
        self.examined += ids.len() as u64;
        Some(ids)
    }

    /// What `keep` makes of each of `ids` that is still there and matches.
    pub(super) async fn matching<T: Send + 'static>(
        &self,
        ids: Vec<MessageId>,
        keep: impl Fn(MessageId, &Head<'_>) -> T + Send + 'static,
    ) -> Result<Vec<T>, CallError> {
        let (scope, filter) = (self.scope, self.filter.clone());
        let locate = move |engine: &_| {
            Ok(fanq_engine::Engine::heads(engine, scope, &ids)?.into_iter().unzip())
        };
        let (ids, reading): (Vec<MessageId>, _) = self.cell.read(locate).await?;
        let judge = move || {
            let mut ids = ids.into_iter();
            let (judged, failure) = reading.map_heads(|head| {
                let id = ids.next()?;
                filter.matches(&head.attributes()).then(|| keep(id, head))
            });
            reading.check()?;
            match failure {
                Some(why) => Err(CallError::Damaged(why)),
                None => Ok(judged.into_iter().flatten().collect()),
            }
        };
        tokio::task::spawn_blocking(judge).await.map_err(|_| Unavailable)?
    }

    /// The ids of the next slice that match. Without a filter nothing needs to be read.
    pub(super) async fn next_matches(
        &mut self,
        size: usize,
    ) -> Result<Option<Vec<MessageId>>, CallError> {
        match self.next_slice(size) {
            Some(ids) if !self.filter.is_empty() => self.matching(ids, |id, _| id).await.map(Some),
            ids => Ok(ids),
        }
    }
}
