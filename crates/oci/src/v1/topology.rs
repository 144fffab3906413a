//! The operations on the whole server's topology, which travels as TOML inside JSON.

use fanq_topology::{ApplyError, Change, Rules, Topology};
use serde::Serialize;
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::{ApiError, Code};
use crate::reply::Reply;

/// Room for some hundred thousand groups.
pub(crate) const MAX_BODY_BYTES: usize = 16 << 20;

#[derive(Serialize, ToSchema)]
struct TopologyFile {
    /// Cells, queues, groups, exchanges and bindings.
    toml: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopologyToApply {
    toml: String,
    /// Only plan. False unless given.
    dry_run: Option<bool>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TopologyPlan {
    dry_run: bool,
    changes: Vec<TopologyChange>,
}

#[derive(Serialize, ToSchema)]
struct TopologyChange {
    /// `create` or `update`.
    action: String,
    /// `cell`, `queue`, `group`, `exchange` or `binding`.
    kind: String,
    cell: String,
    /// A group's is `QUEUE/GROUP`, and a binding's is `SOURCE -> DESTINATION`.
    name: String,
    /// What an update changes, or a new binding's key and arguments.
    settings: Vec<SettingChange>,
}

/// The values are TOML, and null where the setting is not given.
#[derive(Serialize, ToSchema)]
struct SettingChange {
    key: &'static str,
    from: Option<String>,
    to: Option<String>,
}

/// Export the topology
#[utoipa::path(get, path = "/v1/topology", operation_id = "ExportTopology", tag = "topology",
    responses((status = 200, description = "All that outlives a restart", body = TopologyFile)))]
pub(super) async fn export(call: &Call<'_>) -> Result<Reply, ApiError> {
    Ok(Reply::of(&TopologyFile { toml: fanq_topology::export(&call.api.broker).await? }))
}

/// Create and update what a topology describes
///
/// Nothing is deleted. A mistake is answered with 400 and its line, and changes nothing.
#[utoipa::path(post, path = "/v1/topology", operation_id = "ApplyTopology", tag = "topology",
    request_body = TopologyToApply,
    responses((status = 200, description = "What changed, or would", body = TopologyPlan)))]
pub(super) async fn apply(call: &Call<'_>) -> Result<Reply, ApiError> {
    let document = call.json()?;
    let body = document.object()?;
    let text = body.required("toml")?.text()?.to_owned();
    let dry_run = body.optional("dryRun", |field| field.flag())?.unwrap_or_default();
    let broker = call.api.broker.clone();
    let rules = Rules::new(broker.config(), call.api.rules.syntax.max_chars);
    let topology = tokio::task::spawn_blocking(move || Topology::read(&text, rules)).await?;
    let topology = topology.map_err(ApplyError::from)?;
    let user = call.user();
    // A task of its own, so that a client that hangs up does not leave it half done.
    let task = tokio::spawn(async move {
        if dry_run {
            topology.plan(&broker).await
        } else {
            topology.apply(&broker, user.as_deref()).await
        }
    });
    let changes = task.await??.into_iter().map(show).collect();
    Ok(Reply::of(&TopologyPlan { dry_run, changes }))
}

fn show(Change { action, kind, cell, name, settings }: Change) -> TopologyChange {
    let settings =
        settings.into_iter().map(|it| SettingChange { key: it.key, from: it.from, to: it.to });
    let (action, kind) = (action.to_string(), kind.to_string());
    TopologyChange { action, kind, cell, name, settings: settings.collect() }
}

impl From<ApplyError> for ApiError {
    fn from(error: ApplyError) -> Self {
        match error {
            ApplyError::Mistake(_) => Code::InvalidParameter.because(error.to_string()),
            ApplyError::Overtaken { .. } => Code::Conflict.because(error.to_string()),
            ApplyError::Cell(cause) => cause.into(),
            ApplyError::Unavailable(cause) => cause.into(),
        }
    }
}
