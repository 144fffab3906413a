//! Makes a server hold what a file asks for.
//!
//! Invariant: a cell changes in one batch. Callers plan every cell before they change any.

use std::sync::Arc;

use fanq_broker::{Broker, Cell, CellError, Unavailable};
use fanq_cluster::{Cluster, ClusterError};
use fanq_engine::{Catalog, Engine, Limits, Refusal};

use crate::mistake::Mistake;
use crate::plan::{Action, Change, Kind, Plan, Step};
use crate::read::{Topology, WantedCell};

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Nothing has changed.
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(
        "the cell {cell:?} changed meanwhile ({cause}), so only a part was applied; apply again"
    )]
    Overtaken { cell: String, cause: String },
    #[error(transparent)]
    Cell(#[from] ClusterError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Topology {
    /// The place of a cell in the file, if it is there.
    pub fn position_of(&self, cell: &str) -> Option<usize> {
        self.cells.iter().position(|wanted| wanted.name == cell)
    }

    fn wanted_among<'a>(&'a self, cells: &'a [Cell]) -> Vec<(&'a Arc<WantedCell>, &'a Cell)> {
        let found = |wanted: &'a Arc<WantedCell>| {
            Some((wanted, cells.iter().find(|cell| cell.name() == wanted.name)?))
        };
        self.cells.iter().filter_map(found).collect()
    }

    /// What it takes to make and fill the cells that the broker lacks.
    pub fn plan_missing(&self, broker: &Broker) -> Result<Vec<Change>, Mistake> {
        let mut changes = Vec::new();
        let missing = self.cells.iter().filter(|wanted| broker.cell_named(&wanted.name).is_none());
        for (others, wanted) in (broker.cells().len()..).zip(missing) {
            Broker::check_new_cell(&wanted.name, others)
                .map_err(|cause| wanted.place.flaw(cause.to_string()).locate(&self.text))?;
            changes.push(new_cell(&wanted.name));
            changes.extend(self.changes(wanted, &Catalog::of_new_cell())?);
        }
        Ok(changes)
    }

    /// What `apply` would change.
    pub async fn plan(&self, cells: &[Cell]) -> Result<Vec<Change>, ApplyError> {
        let mut changes = Vec::new();
        for (wanted, cell) in self.wanted_among(cells) {
            changes.extend(self.changes(wanted, &cell.run(|engine| engine.catalog()).await?)?);
        }
        Ok(changes)
    }

    fn changes(&self, wanted: &WantedCell, catalog: &Catalog) -> Result<Vec<Change>, Mistake> {
        let plan = Plan::make(wanted, catalog, &self.rules.limits);
        Ok(plan.map_err(|flaw| flaw.locate(&self.text))?.changes)
    }

    /// Makes the cells of `plan_missing`, empty, and returns those that it made.
    pub async fn create_missing(
        cluster: &Cluster,
        mut planned: Vec<Change>,
        user: Option<&str>,
    ) -> Result<Vec<Change>, ApplyError> {
        planned.retain(|change| change.kind == Kind::Cell);
        let mut made = Vec::new();
        for change in planned {
            match cluster.create_cell(&change.cell, None).await {
                Ok(()) => log(user, made.push_mut(change)),
                // Nodes that start together have the same file.
                Err(ClusterError::Cell(CellError::Exists(_))) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(made)
    }

    /// Returns what it changed in `cells`, once that is durable. `user` is for the log.
    pub async fn apply(
        &self,
        cells: &[Cell],
        user: Option<&str>,
    ) -> Result<Vec<Change>, ApplyError> {
        let (planned, mut changes) = (self.plan(cells).await?, Vec::new());
        for (wanted, cell) in self.wanted_among(cells) {
            if !planned.iter().any(|change| change.cell == wanted.name) {
                continue;
            }
            let (wanted, limits) = (Arc::clone(wanted), self.rules.limits.clone());
            let done = cell.run(move |engine| change_cell(engine, &wanted, &limits)).await?;
            let done =
                done.map_err(|cause| ApplyError::Overtaken { cell: cell.name().into(), cause })?;
            done.iter().for_each(|change| log(user, change));
            changes.extend(done);
        }
        Ok(changes)
    }
}

fn new_cell(name: &str) -> Change {
    let (cell, name) = (name.to_owned(), name.to_owned());
    Change { action: Action::Create, kind: Kind::Cell, cell, name, settings: Vec::new() }
}

/// Plans again, since only here can no other client come between the plan and its steps.
fn change_cell(
    engine: &mut Engine,
    wanted: &WantedCell,
    limits: &Limits,
) -> Result<Vec<Change>, String> {
    let plan = Plan::make(wanted, &engine.catalog(), limits).map_err(|flaw| flaw.message)?;
    for step in plan.steps {
        take(engine, step).map_err(|cause| cause.to_string())?;
    }
    Ok(plan.changes)
}

fn take(engine: &mut Engine, step: Step<'_>) -> Result<(), Box<dyn std::error::Error>> {
    let id_of =
        |engine: &Engine, name| engine.queue_named(name).map(|it| it.id).ok_or(Refusal::NoQueue);
    match step {
        Step::CreateQueue { name, settings } => engine.create_named_queue(name, *settings)?,
        Step::UpdateQueue { name, settings } => {
            engine.update_queue(id_of(engine, name)?, *settings)?
        }
        Step::SetPrimary { queue, settings } => {
            // Adding or removing the queue's capability may have done it already.
            let id = id_of(engine, queue)?.primary();
            if engine.group(id)?.settings != settings {
                engine.update_group(id, settings)?;
            }
        }
        Step::CreateGroup { queue, settings } => {
            engine.create_group(id_of(engine, queue)?, settings.clone())?;
        }
        Step::UpdateGroup { id, settings } => engine.update_group(id, settings)?,
        Step::CreateExchange(info) => {
            engine.ensure_exchange(info.clone()).map_err(|it| it.detail)?
        }
        Step::Bind(bind) => engine.ensure_binding(bind.clone()).map_err(|it| it.detail)?,
    }
    Ok(())
}

fn log(user: Option<&str>, Change { action, kind, cell, name, .. }: &Change) {
    // The names that the same changes have when the API makes them.
    let prefix = if *kind == Kind::Group { "consumer_" } else { "" };
    let operation = format!("{action}_{prefix}{kind}").to_uppercase();
    tracing::info!(user, operation, ?cell, ?name, "administrative change");
}
