//! The routes of the whole server's topology.

use fanq_broker::Cell;
use fanq_client::types::{
    ApplyTopology, ImportDefinitions, Nothing, TopologyChange, TopologyFile, TopologyPlan,
};
use fanq_cluster::Cluster;
use fanq_service::{Applier, Error, ErrorKind, Service};
use fanq_topology::rabbitmq::Definitions;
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
        Ok(TopologyPlan { dry_run, changes, notes: Vec::new() })
    });
    task.await?
}

pub(super) async fn import(
    call: &Call,
    _: Nothing,
    asked: ImportDefinitions,
) -> Handled<TopologyPlan> {
    Ok(take_in(call, asked).await?)
}

pub(crate) async fn take_in(
    call: &Call,
    asked: ImportDefinitions,
) -> Result<TopologyPlan, Diverted> {
    let [dry_run, skips, confirm] =
        [asked.dry_run, asked.skip_unsupported, asked.confirm].map(Option::unwrap_or_default);
    let (by, caller) = (Applier::of(&call.caller, confirm)?, call.caller.clone());
    let (service, reader, scatter) =
        (call.service().clone(), call.service().clone(), call.scatter());
    let reading =
        spawn_blocking(move || Definitions::read(&asked.json, asked.cell.as_deref(), &reader));
    let Definitions { topology, mut users, mut notes, unsupported } =
        reading.await?.map_err(failure)?;
    if !unsupported.is_empty() && !skips {
        let why = format!(
            "fanq cannot honour {}; nothing was changed, and `fanq import --skip-unsupported` goes on without",
            unsupported.join(", ")
        );
        return Err(ErrorKind::Invalid.because(why).into());
    }
    notes.extend(
        unsupported.iter().map(|it| format!("Left out, since fanq cannot honour it: {it}.")),
    );
    // The users are for the node that the client asked.
    users.retain(|_| scatter.step_asked().is_none());
    let task = tokio::spawn(async move {
        let in_file = |error: Error| {
            if error.kind() == ErrorKind::NotFound {
                ErrorKind::Invalid.because(error)
            } else {
                error
            }
        };
        let mut effects = Vec::new();
        if !users.is_empty() {
            users = service.with_hashes(&caller, users).await?;
            effects = service.change_users(&caller, users.clone(), true).await.map_err(in_file)?;
        }
        let mut changes = carry_out(&topology, &by, service.cluster(), &scatter, dry_run).await?;
        changes.sort_by_cached_key(|change| topology.position_of(&change.cell));
        if !users.is_empty() && !dry_run {
            effects = service.change_users(&caller, users.clone(), false).await?;
        }
        changes.extend(Definitions::describe(&users, &effects));
        Ok(TopologyPlan { dry_run, changes, notes })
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
