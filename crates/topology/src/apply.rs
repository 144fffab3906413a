//! Makes a server hold what a file asks for.
//!
//! Invariant: a cell changes in one batch. Callers plan every cell before they change any.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_broker::{Broker, Cell};
use fanq_client::types::TopologyChange;
use fanq_cluster::Cluster;
use fanq_engine::Catalog;
use fanq_service::{Applier, ErrorKind};

use crate::mistake::Mistake;
use crate::plan::{Plan, change};
use crate::read::{Topology, WantedCell};

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Nothing has changed.
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(transparent)]
    Service(#[from] fanq_service::Error),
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
    pub fn plan_missing(&self, broker: &Broker) -> Result<Vec<TopologyChange>, Mistake> {
        let mut changes = Vec::new();
        let missing = self.cells.iter().filter(|wanted| broker.cell_named(&wanted.name).is_none());
        for (others, wanted) in (broker.cells().len()..).zip(missing) {
            Broker::check_new_cell(&wanted.name, others)
                .map_err(|cause| wanted.place.flaw(cause.to_string()).locate(&self.text))?;
            changes.push(change("create", "cell", &wanted.name, wanted.name.clone()));
            changes.extend(self.plan_for(wanted, &Catalog::of_new_cell())?.changes);
        }
        Ok(changes)
    }

    /// What `apply` would change. Unless it is a dry run, it refuses what `apply` would.
    pub async fn plan(
        &self,
        by: &Applier,
        cells: &[Cell],
        is_dry_run: bool,
    ) -> Result<Vec<TopologyChange>, ApplyError> {
        let mut all = Vec::new();
        for (wanted, cell) in self.wanted_among(cells) {
            let Plan { steps, mut changes, .. } =
                self.plan_for(wanted, &by.catalog(cell).await?)?;
            let mut notes = by.foresee(cell, steps, is_dry_run).await?;
            for change in changes.iter_mut().filter(|change| change.kind == "queue") {
                change.notes = notes.remove(&change.name).unwrap_or_default();
            }
            all.extend(changes);
        }
        Ok(all)
    }

    fn plan_for<'a>(&self, wanted: &'a WantedCell, catalog: &Catalog) -> Result<Plan<'a>, Mistake> {
        Plan::make(wanted, catalog, &self.limits).map_err(|flaw| flaw.locate(&self.text))
    }

    /// Makes the cells of `plan_missing`, empty, and returns those that it made.
    pub async fn create_missing(
        by: &Applier,
        cluster: &Cluster,
        planned: Vec<TopologyChange>,
    ) -> Result<Vec<TopologyChange>, ApplyError> {
        let mut made = Vec::new();
        for change in planned.into_iter().filter(|change| change.kind == "cell") {
            if by.create_cell(cluster, &change.cell).await? {
                log(by, made.push_mut(change));
            }
        }
        Ok(made)
    }

    /// Returns what it changed in `cells`, once that is durable.
    pub async fn apply(
        &self,
        by: &Applier,
        cells: &[Cell],
    ) -> Result<Vec<TopologyChange>, ApplyError> {
        let (planned, mut changes) = (self.plan(by, cells, false).await?, Vec::new());
        for (wanted, cell) in self.wanted_among(cells) {
            let own = planned.iter().filter(|change| change.cell == wanted.name);
            let notes = BTreeMap::from_iter(own.map(|it| ((&it.kind, &it.name), &it.notes)));
            if notes.is_empty() {
                continue;
            }
            let (wanted, limits) = (Arc::clone(wanted), self.limits.clone());
            // Plans again, since only there can no other client come between the plan and its steps.
            let plan = move |catalog: &Catalog| match Plan::make(&wanted, catalog, &limits) {
                Ok(Plan { steps, changes, .. }) => Ok((steps, changes)),
                Err(flaw) => Err(ErrorKind::Conflict.because(format!(
                    "the cell {:?} changed meanwhile ({}), so only a part was applied; apply again",
                    wanted.name, flaw.message
                ))),
            };
            for change in by.change(cell, plan).await? {
                log(by, &change);
                let notes =
                    notes.get(&(&change.kind, &change.name)).map_or(Vec::new(), |it| it.to_vec());
                changes.push(TopologyChange { notes, ..change });
            }
        }
        Ok(changes)
    }
}

fn log(by: &Applier, TopologyChange { action, kind, cell, name, .. }: &TopologyChange) {
    // The names that the same changes have when the API makes them.
    let prefix = if kind == "group" { "consumer_" } else { "" };
    by.log(&format!("{action}_{prefix}{kind}").to_uppercase(), cell, name);
}
