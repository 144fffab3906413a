//! Makes a server hold what a file asks for.
//!
//! Invariant: a cell changes in one batch. Callers plan every cell before they change any.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_broker::{Broker, Cell};
use fanq_client::types::TopologyChange;
use fanq_cluster::Cluster;
use fanq_engine::Catalog;
use fanq_service::{Applier, CatalogStep, ErrorKind};

use crate::mistake::Mistake;
use crate::plan::change;
use crate::read::Topology;

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Nothing has changed.
    #[error(transparent)]
    Mistake(#[from] Mistake),
    #[error(transparent)]
    Service(#[from] fanq_service::Error),
}

/// The action of a change that is only reported.
pub(crate) const KEEP: &str = "keep";

pub(crate) type Planned = (Vec<CatalogStep>, Vec<TopologyChange>);

/// What a file of either kind asks of one cell.
pub(crate) trait Part: Send + Sync {
    fn cell(&self) -> &str;

    /// Whether the file can have the cell made, beside so many others.
    fn check_new(&self, others: usize) -> Result<(), Mistake>;

    /// The engine must refuse none of the steps.
    fn plan(&self, has: &Catalog) -> Result<Planned, Mistake>;
}

impl Topology {
    /// The place of a cell in the file, if it is there.
    pub fn position_of(&self, cell: &str) -> Option<usize> {
        self.cells.iter().position(|wanted| wanted.cell() == cell)
    }

    fn wanted_among<'a>(&'a self, cells: &'a [Cell]) -> Vec<(&'a Arc<dyn Part>, &'a Cell)> {
        let found = |wanted: &'a Arc<dyn Part>| {
            Some((wanted, cells.iter().find(|cell| cell.name() == wanted.cell())?))
        };
        self.cells.iter().filter_map(found).collect()
    }

    /// What it takes to make and fill the cells that the broker lacks.
    pub fn plan_missing(&self, broker: &Broker) -> Result<Vec<TopologyChange>, Mistake> {
        let mut changes = Vec::new();
        let missing = self.cells.iter().filter(|wanted| broker.cell_named(wanted.cell()).is_none());
        for (others, wanted) in (broker.cells().len()..).zip(missing) {
            wanted.check_new(others)?;
            changes.push(change("create", "cell", wanted.cell(), wanted.cell().into()));
            changes.extend(wanted.plan(&Catalog::of_new_cell())?.1);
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
            let (steps, mut changes) = wanted.plan(&by.catalog(cell).await?)?;
            let mut notes = by.foresee(cell, steps, is_dry_run).await?;
            for change in changes.iter_mut().filter(|change| change.action != KEEP) {
                let key = match change.kind.as_str() {
                    "queue" => &change.name,
                    "queue-policy" | "operator-policy" => "",
                    _ => continue,
                };
                change.notes = notes.remove(key).unwrap_or_default();
            }
            all.extend(changes);
        }
        Ok(all)
    }

    /// Makes the cells of `plan_missing`, empty, and returns those that it made.
    pub async fn create_missing(
        by: &Applier,
        cluster: &Cluster,
        planned: Vec<TopologyChange>,
    ) -> Result<Vec<TopologyChange>, ApplyError> {
        let mut made = Vec::new();
        for change in
            planned.into_iter().filter(|change| change.kind == "cell" && change.action == "create")
        {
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
            let own = planned.iter().filter(|change| change.cell == wanted.cell());
            let notes = BTreeMap::from_iter(own.map(|it| ((&it.kind, &it.name), &it.notes)));
            if notes.is_empty() {
                continue;
            }
            let wanted = Arc::clone(wanted);
            // Plans again, since only there can no other client come between the plan and its steps.
            let plan = move |catalog: &Catalog| {
                wanted.plan(catalog).map_err(|mistake| {
                    ErrorKind::Conflict.because(format!(
                        "the cell {:?} changed meanwhile ({mistake}), so only a part was applied; apply again",
                        wanted.cell()
                    ))
                })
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
    if action != KEEP {
        by.log(&format!("{action}_{prefix}{kind}").to_uppercase().replace('-', "_"), cell, name);
    }
}
