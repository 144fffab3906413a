//! Creating, changing, deleting and moving cells, and assigning compartments to them.

use std::time::Duration;

use fanq_broker::{Broker, CellError, journal_name};
use fanq_model::{CellId, DEFAULT_CELL};
use fanq_postgres::{DatabaseUrl, NewCell, NodeId};

use crate::Cluster;
use crate::error::{ClusterError, Unserved};
use crate::member::{Member, random};
use crate::view::{View, cell_id};

/// For a change to take effect. It stands even if this passes.
const CHANGE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_COMPARTMENT_BYTES: usize = 255;

impl Cluster {
    /// Answers once the cell is served. `database` is the URL of one for its journal.
    pub async fn create_cell(
        &self,
        name: &str,
        database: Option<&str>,
    ) -> Result<(), ClusterError> {
        if self.is_embedded() && database.is_none() {
            return Ok(self.broker.create_cell(name).await.map(drop)?);
        }
        let member = self.member()?;
        database.map(DatabaseUrl::check_storable).transpose()?;
        Broker::check_new_cell(name, member.catch_up().await?.cells.len())?;
        if database.is_some() {
            let own = member.database(database)?;
            own.create_schema().await.map_err(ClusterError::BadDatabase)?;
        }
        let (id, database) = (random(), database.map(Into::into));
        let journal = journal_name(cell_id(id));
        let cell = NewCell { id, name: name.into(), journal, database };
        if !member.registry.add_cell(&cell).await? {
            return Err(CellError::Exists(name.into()).into());
        }
        member.await_service(name, cell_id(id), None).await
    }

    /// Has the cell reach its own database by another URL, and answers once it is served so.
    pub async fn change_database(&self, name: &str, url: &str) -> Result<(), ClusterError> {
        let member = self.member()?;
        DatabaseUrl::check_storable(url)?;
        let (id, view) = (member.cell_named(name).await?, member.view());
        let entry = view.cells.get(&id).filter(|entry| entry.database.is_some());
        let entry = entry.ok_or_else(|| ClusterError::NoOwnDatabase(name.into()))?;
        let (old, new) = (member.database(entry.database.as_deref()), member.database(Some(url))?);
        let checked = new.check_replaces(old.as_ref().ok(), &entry.journal).await;
        checked.map_err(ClusterError::BadDatabase)?;
        member.registry.set_database(entry.id, url).await?;
        member.await_service(name, id, None).await
    }

    /// With all its queues and messages. It answers once no node serves the cell.
    pub async fn delete_cell(&self, name: &str) -> Result<(), ClusterError> {
        let Some(member) = &self.member else { return Ok(self.broker.delete_cell(name).await?) };
        if name == DEFAULT_CELL {
            return Err(CellError::IsDefault.into());
        }
        let id = member.cell_named(name).await?.0.cast_signed();
        if !member.registry.mark_deleted(id).await? {
            return Err(CellError::Missing(name.into()).into());
        }
        member.catch_up().await?;
        let is_let_go =
            |view: &View| view.deleted.iter().all(|it| it.id != id || it.owner.is_none());
        member.sees(CHANGE_TIMEOUT, is_let_go).await;
        Ok(())
    }

    /// Answers once `node` serves the cell, which then stays for as long as that process runs.
    pub async fn move_cell(&self, name: &str, node: &str) -> Result<(), ClusterError> {
        let member = self.member()?;
        let (id, view) = (member.cell_named(name).await?, member.view());
        let named = view.nodes.iter().filter(|it| it.entry.name == node && it.takes_cells());
        // A process that has just died may still be listed beside its successor.
        let heir =
            named.min_by_key(|it| it.silence()).ok_or_else(|| ClusterError::NoNode(node.into()))?;
        member.registry.pin(id.0.cast_signed(), heir.entry.id).await?;
        member.await_service(name, id, Some(heir.entry.id)).await
    }

    /// New queues of the compartment go to the cell from now on.
    pub async fn assign(&self, compartment: &str, name: &str) -> Result<(), ClusterError> {
        let member = self.member()?;
        if !(1..=MAX_COMPARTMENT_BYTES).contains(&compartment.len())
            || compartment.contains(char::is_control)
        {
            return Err(ClusterError::BadCompartment);
        }
        let id = member.cell_named(name).await?;
        if self.broker.cell_named(compartment).is_some_and(|namesake| namesake.id() != id) {
            return Err(ClusterError::CellsOwnCompartment(compartment.into()));
        }
        if !member.registry.assign(compartment, id.0.cast_signed()).await? {
            return Err(CellError::Missing(name.into()).into());
        }
        Ok(member.catch_up().await.map(drop)?)
    }
}

impl Member {
    async fn cell_named(&self, name: &str) -> Result<CellId, ClusterError> {
        self.catch_up().await?;
        Ok(self.broker.cell_named(name).ok_or_else(|| CellError::Missing(name.into()))?.id())
    }

    async fn await_service(
        &self,
        name: &str,
        id: CellId,
        by: Option<NodeId>,
    ) -> Result<(), ClusterError> {
        self.catch_up().await?;
        let is_served = |view: &View| {
            view.server_of(id).is_some_and(|node| by.is_none_or(|by| by == node.entry.id))
        };
        if self.sees(CHANGE_TIMEOUT, is_served).await {
            return Ok(());
        }
        Err(match self.view().cells.get(&id).and_then(|cell| cell.problem.clone()) {
            Some(problem) => ClusterError::Failing { cell: name.into(), problem },
            None => Unserved::NoOwner(name.into()).into(),
        })
    }
}
