//! Finds the node that serves a cell.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fanq_broker::Cell;
use fanq_model::CellId;
use tokio::time::timeout;

use crate::Cluster;
use crate::error::Unserved;
use crate::member::Member;
use crate::owner::Owner;
use crate::view::View;

/// A client waits so long for a cell that is being handed over.
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(1);
/// And so long for a reading of the registry.
pub(crate) const READING_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Http,
    Amqp,
    Stomp,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Http, Self::Amqp, Self::Stomp];

    /// As in the flag of its listener.
    pub fn key(self) -> &'static str {
        ["http", "amqp", "stomp"][self as usize]
    }
}

/// What a client has named a cell by.
#[derive(Clone, Copy, Debug)]
pub enum Key<'a> {
    Id(CellId),
    Name(&'a str),
    /// The cell for its new queues.
    Compartment(&'a str),
}

impl Cluster {
    /// Makes the broker's list of cells hold all that exist by now.
    pub async fn catch_up(&self) -> Result<(), Unserved> {
        match &self.member {
            Some(member) => member.catch_up().await.map(drop),
            None => Ok(()),
        }
    }

    /// By what this node knows so far, and wherever it runs.
    pub fn cell(&self, key: Key<'_>) -> Option<Cell> {
        match key {
            Key::Id(id) => self.broker.cell(id),
            Key::Name(name) => self.broker.cell_named(name),
            Key::Compartment(id) => Some(self.broker.cell_for_compartment(id)),
        }
    }

    /// `None` if this node is to answer: the cell is here, or there is no such cell. A client that
    /// `is_relayed` has made its one hop.
    pub async fn owner_of(
        &self,
        key: Key<'_>,
        is_relayed: bool,
    ) -> Result<Option<Owner>, Unserved> {
        let Some(member) = &self.member else { return Ok(None) };
        // Another node may have just made the cell, or assigned the compartment.
        let mut cell = self.cell(key).filter(|_| !matches!(key, Key::Compartment(_)));
        if cell.is_none() {
            member.catch_up().await?;
            cell = self.cell(key);
        }
        match cell {
            Some(cell) => member.locate(&cell, is_relayed).await,
            None => Ok(None),
        }
    }
}

impl Member {
    pub(crate) fn turn_away(&self, why: impl Into<Unserved>) -> Unserved {
        self.counts.unserved.fetch_add(1, Relaxed);
        why.into()
    }

    /// `refresh` for a client, which must get a prompt answer.
    pub(crate) async fn catch_up(&self) -> Result<Arc<View>, Unserved> {
        match timeout(READING_TIMEOUT, self.refresh()).await {
            Ok(read) => read.map_err(|error| self.turn_away(error)),
            Err(_) => Err(self.turn_away(Unserved::NoRegistry)),
        }
    }

    pub(crate) async fn locate(
        self: &Arc<Self>,
        cell: &Cell,
        is_relayed: bool,
    ) -> Result<Option<Owner>, Unserved> {
        let id = cell.id();
        if !cell.is_serving() && !is_relayed && self.view.borrow().is_on_its_way(id) {
            self.sees(HANDOVER_TIMEOUT, |view| !view.is_on_its_way(id)).await;
        }
        if cell.is_serving() {
            return Ok(None);
        }
        let (view, me) = (self.view(), self.term());
        match view.server_of(id).filter(|node| !node.is_silent() && node.entry.id != me.id) {
            Some(node) if !is_relayed => {
                Ok(Some(Owner { member: Arc::clone(self), node: Arc::clone(&node.entry) }))
            }
            _ if !me.lease.is_held() => Err(self.turn_away(Unserved::NoRegistry)),
            _ => Err(self.turn_away(Unserved::NoOwner(cell.name().into()))),
        }
    }
}
