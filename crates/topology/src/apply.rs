//! Makes a server hold what a file asks for.
//!
//! Invariant: every cell is planned before any changes, and each then changes in one batch.

use std::sync::Arc;

use fanq_broker::{Broker, CellError, Unavailable};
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
    Cell(#[from] CellError),
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Topology {
    /// What `apply` would change.
    pub async fn plan(&self, broker: &Broker) -> Result<Vec<Change>, ApplyError> {
        let (mut changes, mut cells) = (Vec::new(), broker.cells().len());
        for wanted in &self.cells {
            let catalog = match broker.cell_named(&wanted.name) {
                Some(cell) => cell.run(|engine| engine.catalog()).await?,
                None => {
                    Broker::check_new_cell(&wanted.name, cells)
                        .map_err(|cause| wanted.place.flaw(cause.to_string()).locate(&self.text))?;
                    cells += 1;
                    changes.push(new_cell(&wanted.name));
                    Catalog::of_new_cell()
                }
            };
            let plan = Plan::make(wanted, &catalog, &self.rules.limits);
            changes.extend(plan.map_err(|flaw| flaw.locate(&self.text))?.changes);
        }
        Ok(changes)
    }

    /// Returns what it changed, once that is durable. `user` is for the log.
    pub async fn apply(
        &self,
        broker: &Broker,
        user: Option<&str>,
    ) -> Result<Vec<Change>, ApplyError> {
        let planned = self.plan(broker).await?;
        let mut changes = Vec::new();
        for wanted in self.cells.iter().filter(|cell| planned.iter().any(|it| it.cell == cell.name))
        {
            let (name, logged) = (&wanted.name, changes.len());
            let cell = match broker.cell_named(name) {
                Some(cell) => cell,
                None => broker.create_cell(name).await.inspect(|_| changes.push(new_cell(name)))?,
            };
            let (wanted, limits) = (Arc::clone(wanted), self.rules.limits.clone());
            let done = cell.run(move |engine| change_cell(engine, &wanted, &limits)).await?;
            changes
                .extend(done.map_err(|cause| ApplyError::Overtaken { cell: name.clone(), cause })?);
            changes[logged..].iter().for_each(|change| log(user, change));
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
            if engine.group(id)?.settings != *settings {
                engine.update_group(id, settings.clone())?;
            }
        }
        Step::CreateGroup { queue, settings } => {
            engine.create_group(id_of(engine, queue)?, settings.clone())?;
        }
        Step::UpdateGroup { id, settings } => engine.update_group(id, settings.clone())?,
        Step::CreateExchange(info) => {
            engine.ensure_exchange(info.clone()).map_err(|it| it.detail)?
        }
        Step::Bind(bind) => engine.ensure_binding(bind.clone()).map_err(|it| it.detail)?,
    }
    Ok(())
}

fn log(user: Option<&str>, Change { action, kind, cell, name, .. }: &Change) {
    let operation = format!("{action}_{kind}").to_uppercase();
    tracing::info!(user, operation, ?cell, ?name, "administrative change");
}
