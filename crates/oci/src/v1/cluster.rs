//! The operations on a cluster. Any node answers them.

use axum::http::StatusCode;
use fanq_cluster::Status;
use serde::Serialize;
use utoipa::ToSchema;

use super::cells::log;
use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

#[derive(Serialize, ToSchema)]
struct CellChange {
    /// Another URL of the database that holds its journal, without a password.
    database: String,
}

#[derive(Serialize, ToSchema)]
struct Move {
    /// A node's name, as in the cluster's status.
    node: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct Assignment {
    compartment_id: String,
}

/// Show the nodes, and which of them serves each cell
#[utoipa::path(get, path = "/v1/cluster", operation_id = "GetCluster", tag = "cluster",
    responses((status = 200, description = "As the database has it now", body = Status)))]
pub(super) async fn status(call: &Call<'_>) -> Result<Reply, ApiError> {
    Ok(Reply::json(&call.api.cluster.status().await?))
}

/// Change how a cell's own database is reached
///
/// Nothing is copied. To its clients it is a restart.
#[utoipa::path(patch, path = "/v1/cells/{name}", operation_id = "ChangeCell", tag = "cluster",
    params(("name" = String, Path, description = "The cell's name")), request_body = CellChange,
    responses((status = 204, description = "It is served by that URL")))]
pub(super) async fn change_cell(call: &Call<'_>) -> Result<Reply, ApiError> {
    let url = call.required_text("database")?;
    let (cluster, name, user) = (call.api.cluster.clone(), call.name().to_owned(), call.user());
    let task = tokio::spawn(async move {
        cluster.change_database(&name, &url).await.inspect(|()| log(user, "CHANGE_CELL", &name))
    });
    task.await??;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

/// Move a cell to another node
///
/// It stays there until that node stops.
#[utoipa::path(post, path = "/v1/cells/{name}/actions/move", operation_id = "MoveCell", tag = "cluster",
    params(("name" = String, Path, description = "The cell's name")), request_body = Move,
    responses((status = 204, description = "The node serves it")))]
pub(super) async fn move_cell(call: &Call<'_>) -> Result<Reply, ApiError> {
    let node = call.required_text("node")?;
    let (cluster, name, user) = (call.api.cluster.clone(), call.name().to_owned(), call.user());
    let task = tokio::spawn(async move {
        cluster.move_cell(&name, &node).await.inspect(|()| {
            tracing::info!(
                user, operation = "MOVE_CELL", cell = ?name, ?node, "administrative change"
            );
        })
    });
    task.await??;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

/// Have a compartment's new queues made in this cell
///
/// The queues that it has stay where they are.
#[utoipa::path(post, path = "/v1/cells/{name}/actions/assign", operation_id = "AssignCompartment",
    tag = "cluster", params(("name" = String, Path, description = "The cell's name")),
    request_body = Assignment, responses((status = 204, description = "It is assigned")))]
pub(super) async fn assign(call: &Call<'_>) -> Result<Reply, ApiError> {
    let compartment = call.required_text("compartmentId")?;
    let (cluster, name, user) = (call.api.cluster.clone(), call.name().to_owned(), call.user());
    let task = tokio::spawn(async move {
        cluster.assign(&compartment, &name).await.inspect(|()| {
            tracing::info!(
                user, operation = "ASSIGN_COMPARTMENT", cell = ?name, ?compartment,
                "administrative change"
            );
        })
    });
    task.await??;
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}
