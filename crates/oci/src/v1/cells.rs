//! The operations on cells.
//!
//! A change runs in a task of its own, so that it is logged even if its client hangs up.

use std::sync::Arc;

use axum::http::StatusCode;
use fanq_access::{Operation, Target};
use fanq_broker::Cell;
use fanq_engine::QueueInfo;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

#[derive(Serialize, ToSchema)]
struct CellList {
    items: Vec<CellSummary>,
}

#[derive(Deserialize, Serialize, ToSchema)]
struct CellSummary {
    name: String,
    /// How many it has.
    queues: usize,
}

#[derive(Serialize, ToSchema)]
struct NewCell {
    name: String,
    /// In a cluster: the URL of a PostgreSQL database for its journal, in place of the cluster's.
    /// It must have no password: each node takes that from its password file.
    database: Option<String>,
}

/// List the cells
///
/// Not paged, since the broker caps the number of cells.
#[utoipa::path(get, path = "/v1/cells", operation_id = "ListCells", tag = "cells",
    responses((status = 200, description = "In the order of their names", body = CellList)))]
pub(super) async fn list(call: &Call<'_>) -> Result<Reply, ApiError> {
    Ok(Reply::of_all(call.spread().gather(|cells| summarise(call, cells)).await?, |mut items| {
        items.sort_by(|one, other| one.name.cmp(&other.name));
        Reply::json(&CellList { items })
    }))
}

async fn summarise(call: &Call<'_>, mut cells: Vec<Cell>) -> Result<Vec<CellSummary>, ApiError> {
    let broker = call.api.broker();
    cells.retain(|cell| call.caller.may_enter(broker, cell));
    let cells =
        broker.ask_each(cells, |engine| engine.queues().cloned().collect::<Vec<_>>()).await?;
    let summaries = cells.iter().map(|(cell, queues)| {
        let is_visible = |queue: &&Arc<QueueInfo>| {
            call.caller.may(Operation::ListQueues, &Target::of(cell, queue))
        };
        CellSummary { name: cell.name().into(), queues: queues.iter().filter(is_visible).count() }
    });
    Ok(summaries.collect())
}

/// Create a cell
#[utoipa::path(post, path = "/v1/cells", operation_id = "CreateCell", tag = "cells",
    request_body = NewCell,
    responses((status = 200, description = "The new cell", body = CellSummary)))]
pub(super) async fn create(call: &Call<'_>) -> Result<Reply, ApiError> {
    let name = call.required_text("name")?;
    let (cluster, user, database) =
        (call.api.cluster.clone(), call.user(), call.text_field("database")?);
    let task = tokio::spawn(async move {
        cluster.create_cell(&name, database.as_deref()).await?;
        log(user, "CREATE_CELL", &name);
        Ok::<_, ApiError>(CellSummary { name, queues: 0 })
    });
    Ok(Reply::json(&task.await??))
}

/// Delete a cell with its queues, exchanges and messages
#[utoipa::path(delete, path = "/v1/cells/{name}", operation_id = "DeleteCell", tag = "cells",
    params(("name" = String, Path, description = "The cell's name")),
    responses((status = 204, description = "It is gone")))]
pub(super) async fn delete(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cluster, name) = (call.api.cluster.clone(), call.name().to_owned());
    let cell = cluster.broker().cell_named(&name);
    let user = call.user();
    let task = tokio::spawn(async move {
        cluster.delete_cell(&name).await.inspect(|()| log(user, "DELETE_CELL", &name))
    });
    task.await??;
    cell.inspect(|cell| call.api.traffic.forget_cell(cell.id()));
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

pub(super) fn log(user: Option<String>, operation: &str, cell: &str) {
    tracing::info!(user, operation, cell = ?cell, "administrative change");
}
