//! Sending, receiving and settling messages, and counting those of one backlog.

use std::sync::Arc;
use std::time::Duration;

use fanq_access::{Caller, Operation as Need};
use fanq_broker::{Cell, Load, Received};
use fanq_engine::{Engine, Poll, Published, Refusal, Stats};
use fanq_message::Draft;
use fanq_model::{Lease, Side, Source, Timestamp};

use crate::address::Located;
use crate::claims::check_claims;
use crate::{Address, Found, Result, Service};

/// One side of one group, for the operations that have the permission with which it was opened.
pub struct Backlog {
    located: Located,
    pub source: Source,
    /// `None` where nobody is checked.
    allowed: Option<Found>,
}

impl Service {
    pub async fn backlog(
        &self,
        caller: &Caller,
        need: Need,
        at: Address<'_>,
        side: Side,
    ) -> Result<Backlog> {
        let located = self.locate(caller, need, at).await?;
        if let Some(source) = located.unchecked(side) {
            return Ok(Backlog { located, source, allowed: None });
        }
        let found = located.authorize_now().await?;
        Ok(Backlog { located, source: found.source(side), allowed: Some(found) })
    }
}

impl Backlog {
    pub fn cell(&self) -> &Cell {
        &self.located.cell
    }

    fn cell_for(&self, need: Need) -> &Cell {
        assert_eq!(
            self.located.need.permission(),
            need.permission(),
            "opened for another operation"
        );
        self.cell()
    }

    /// Fails if its queue does not exist.
    pub async fn check_exists(&self) -> Result<()> {
        let queue = self.source.queue;
        Ok(self.cell().run(move |engine| engine.queue(queue).map(drop)).await??)
    }

    /// All of `drafts` or none.
    pub async fn publish(&self, drafts: Vec<Draft>) -> Result<Vec<Published>> {
        if let Some(allowed) = &self.allowed {
            check_claims(&self.located.caller, allowed, &drafts)?;
        }
        Ok(self.cell_for(Need::PutMessages).publish(self.source.queue, drafts).await?)
    }

    /// Ends as soon as the caller loses the permission. Dropping the future costs no delivery.
    pub async fn receive(&self, poll: Poll) -> Result<Received> {
        let (cell, poll) = (self.cell_for(Need::GetMessages), Poll { source: self.source, ..poll });
        let Some(allowed) = &self.allowed else { return Ok(cell.receive(poll).await?) };
        let Located { caller, need, .. } = &self.located;
        let revoked = caller.revoked(|caller| caller.may(*need, &self.located.target(allowed)));
        // While the poll waited, its queue may have moved or its group been renamed.
        let is_still_allowed = async { self.located.authorize_now().await.map(drop) };
        tokio::select! {
            biased;
            () = Box::pin(revoked) => Err(caller.denial(*need).into()),
            received = Box::pin(cell.receive_if(poll, is_still_allowed)) => Ok(received??),
        }
    }

    pub async fn delete(&self, leases: Vec<Lease>) -> Result<Vec<Result<(), Refusal>>> {
        let source = self.source;
        Ok(self
            .cell_for(Need::DeleteMessages)
            .run_on(Load::of(leases.len()), move |engine| engine.delete(source, &leases))
            .await??)
    }

    /// Gives each lease with its new end.
    pub async fn extend(
        &self,
        updates: Vec<(Lease, Duration)>,
    ) -> Result<Vec<Result<(Lease, Timestamp), Refusal>>> {
        let (source, load) = (self.source, Load::of(updates.len()));
        let extend = move |engine: &mut Engine| (engine.extend(source, &updates), updates);
        let (ends, updates) = self.cell_for(Need::UpdateMessages).run_on(load, extend).await?;
        Ok(ends?.into_iter().zip(updates).map(|(end, (lease, _))| Ok((lease, end?))).collect())
    }

    /// Its own counts, and those of its dead letters.
    pub async fn stats(&self, channel: Option<String>) -> Result<[Stats; 2]> {
        let source = self.source;
        let count = move |engine: &mut Engine| {
            let of = |side| engine.stats(Source { side, ..source }, channel.as_deref());
            // Nothing is dead-lettered twice.
            let dead = if source.side == Side::Live { of(Side::Dead)? } else { Stats::default() };
            Ok([of(source.side)?, dead])
        };
        self.cell_for(Need::GetStats).run(count).await?
    }

    /// The named channels that hold messages, in order, each with how many.
    pub async fn channels(
        &self,
        after: Option<String>,
        limit: usize,
    ) -> Result<Vec<(Arc<str>, u64)>> {
        let source = self.source;
        let list = move |engine: &mut Engine| {
            let names = engine.channels(source, after.as_deref(), limit)?.into_iter();
            names
                .map(|name| Ok((Arc::clone(&name), engine.stats(source, Some(&name))?.held())))
                .collect()
        };
        self.cell_for(Need::ListChannels).run(list).await?
    }
}
