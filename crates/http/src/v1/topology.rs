//! The routes of the whole server's topology.

use fanq_broker::Cell;
use fanq_client::types::{ApplyTopology, Nothing, TopologyChange, TopologyFile, TopologyPlan};
use fanq_cluster::Cluster;
use fanq_service::{Applier, Error, ErrorKind, Service};
use fanq_topology::{ApplyError, Topology, export_cell, join_exports};
use tokio::task::spawn_blocking;

use crate::forward::{Diverted, ScatterGather};
use crate::server::call::Call;
use crate::server::error::Handled;

/// Room for some hundred thousand groups.
pub(crate) const MAX_TOPOLOGY_BYTES: usize = 16 << 20;

/// A file that lacks a cell would pass for a whole one, so that is an error.
pub(super) async fn export(call: &Call, _: Nothing, _: Nothing) -> Handled<TopologyFile> {
    Service::authorize_export(&call.caller)?;
    let defaults = &call.service().broker().config().defaults;
    let share = async |cells| {
        let catalogs = call.service().catalogs(&call.caller, cells).await;
        catalogs.map(|(cell, catalog)| {
            (cell.name().to_owned(), export_cell(cell.name(), catalog, defaults))
        })
    };
    Ok(TopologyFile { toml: join_exports(call.scatter().list(None, share).await?.whole()?) })
}

pub(super) async fn apply(call: &Call, _: Nothing, asked: ApplyTopology) -> Handled<TopologyPlan> {
    let by = Applier::of(&call.caller, asked.confirm.unwrap_or_default())?;
    let (service, scatter, dry_run) =
        (call.service().clone(), call.scatter(), asked.dry_run.unwrap_or_default());
    let (config, rules) = (service.broker().config().clone(), service.rules());
    let topology = spawn_blocking(move || Topology::read(&asked.toml, &config, rules))
        .await?
        .map_err(failure)?;
    // A task of its own, so that a client that hangs up does not leave it half done.
    let task = tokio::spawn(async move {
        let mut changes = carry_out(&topology, &by, service.cluster(), &scatter, dry_run).await?;
        changes.sort_by_cached_key(|change| topology.position_of(&change.cell));
        Ok(TopologyPlan { dry_run, changes })
    });
    task.await?
}

/// Every owner plans its cells before any changes one.
async fn carry_out(
    topology: &Topology,
    by: &Applier,
    cluster: &Cluster,
    scatter: &ScatterGather,
    dry_run: bool,
) -> Result<Vec<TopologyChange>, Diverted> {
    let is_wanted = |cell: &Cell| topology.position_of(cell.name()).is_some();
    let mut made = Vec::new();
    if scatter.step_asked() != Some("apply") {
        let plan = |cells: Vec<_>| async move {
            Ok(topology.plan(by, &cells, dry_run).await.map_err(failure)?.into())
        };
        let planned = scatter.gather("plan", is_wanted, plan).await?.whole()?;
        let missing = topology.plan_missing(cluster.broker()).map_err(failure)?;
        if dry_run {
            return Ok([planned, missing].concat());
        }
        made = Topology::create_missing(by, cluster, missing).await.map_err(failure)?;
    }
    let apply = |cells: Vec<_>| async move {
        Ok(topology.apply(by, &cells).await.map_err(failure)?.into())
    };
    Ok([made, scatter.gather("apply", is_wanted, apply).await?.whole()?].concat())
}

fn failure(error: impl Into<ApplyError>) -> Error {
    match error.into() {
        ApplyError::Mistake(mistake) => ErrorKind::Invalid.because(mistake),
        ApplyError::Service(error) => error,
    }
}
