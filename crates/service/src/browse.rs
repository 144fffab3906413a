//! Looking at stored messages, trying filters and messages out, and redriving.

use fanq_access::{Caller, Operation as Need};
use fanq_broker::{Page, Redriven, Search};
use fanq_engine::{Forecast, Scope};
use fanq_filter::Filter;
use fanq_message::Draft;
use fanq_model::Side;

use crate::change::{Work, detached};
use crate::{Address, ErrorKind, Found, Result, Service};

pub(crate) const NO_GROUP_OF_UNMATCHED: &str =
    "unmatched messages are in no group; leave consumerGroupId out";

impl Service {
    pub(crate) async fn find_side(
        &self,
        caller: &Caller,
        need: Need,
        at: Address<'_>,
        side: Side,
    ) -> Result<Found> {
        if side != Side::Unmatched {
            return self.find(caller, need, at).await;
        }
        let found = self.find_whole_queue(caller, need, at.group(None)).await?;
        if at.names_a_group() {
            Err(ErrorKind::Invalid.because(NO_GROUP_OF_UNMATCHED))
        } else {
            Ok(found)
        }
    }

    /// Takes no lease and counts no delivery.
    pub async fn peek(
        &self,
        caller: &Caller,
        at: Address<'_>,
        side: Side,
        search: Search,
    ) -> Result<Page> {
        let found = self.find_side(caller, Need::PeekMessages, at, side).await?;
        Ok(found.cell.peek(Scope::Backlog(found.source(side)), search).await?)
    }

    /// The messages of the queue's history, whatever has become of them in the groups.
    pub async fn peek_history(
        &self,
        caller: &Caller,
        at: Address<'_>,
        search: Search,
    ) -> Result<Page> {
        let found = self.find_whole_queue(caller, Need::PeekMessages, at.group(None)).await?;
        if at.names_a_group() {
            return Err(ErrorKind::Invalid
                .because("the history is the whole queue's; leave consumerGroupId out"));
        }
        Ok(found.cell.peek(Scope::History(found.queue.id), search).await?)
    }

    /// Counts the matches among all that the queue holds, and gives the oldest.
    pub async fn try_filter(
        &self,
        caller: &Caller,
        at: Address<'_>,
        search: Search,
    ) -> Result<Page> {
        let found = self.find_whole_queue(caller, Need::PeekMessages, at).await?;
        Ok(found
            .cell
            .peek(Scope::Queue(found.queue.id), Search { counts_all: true, ..search })
            .await?)
    }

    /// What the queue's groups would make of a message. Nothing is stored.
    pub async fn explain(
        &self,
        caller: &Caller,
        at: Address<'_>,
        draft: Draft,
    ) -> Result<(Found, Forecast)> {
        let found = self.find(caller, Need::ExplainMessage, at).await?;
        let forecast = found.cell.explain(found.queue.id, draft).await?;
        Ok((found, forecast))
    }

    /// Returns dead letters to their group, or runs unmatched messages through today's filters.
    pub async fn redrive(
        &self,
        caller: &Caller,
        at: Address<'_>,
        side: Side,
        filter: Filter,
    ) -> Result<Redriven> {
        let need = match side {
            Side::Live => return Err(ErrorKind::Invalid.because("from must be dead or unmatched")),
            Side::Dead => Need::RedriveDeadLetters,
            Side::Unmatched => Need::RedriveUnmatched,
        };
        let found = self.find_side(caller, need, at, side).await?;
        detached(caller, |user| async move {
            let (Found { cell, queue, group }, is_of_a_group) = (&found, side == Side::Dead);
            let done = match is_of_a_group {
                true => cell.redrive(queue.id, group.id, filter).await?,
                false => cell.rematch(queue.id, filter).await?,
            };
            let work = Work {
                operation: "REDRIVE",
                from: Some(side.name()),
                moved: Some(done.moved),
                ..Work::default()
            };
            work.log(user, &found, is_of_a_group);
            Ok(done)
        })
        .await
    }
}

/// An empty variable in a script must not stand for every message.
pub(crate) fn check_not_blank(filter: Option<&Filter>) -> Result<()> {
    match filter.filter(|filter| filter.is_empty()) {
        Some(_) => {
            Err(ErrorKind::Invalid.because("the filter is blank; say which messages are meant"))
        }
        None => Ok(()),
    }
}
