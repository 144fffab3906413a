//! The operations on cells.
//!
//! A change runs in a task of its own, so that it is logged even if its client hangs up.

use std::sync::Arc;

use axum::http::StatusCode;
use fanq_access::{Operation, Target};
use fanq_broker::{Cell, CellError};
use fanq_engine::QueueInfo;
use serde::Serialize;
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

#[derive(Serialize, ToSchema)]
struct CellList {
    items: Vec<CellSummary>,
}

#[derive(Serialize, ToSchema)]
struct CellSummary {
    name: String,
    /// How many it has.
    queues: usize,
}

#[derive(Serialize, ToSchema)]
struct NewCell {
    name: String,
}

/// List the cells
///
/// Not paged, since the broker caps the number of cells.
#[utoipa::path(get, path = "/v1/cells", operation_id = "ListCells", tag = "cells",
    responses((status = 200, description = "In the order of their names", body = CellList)))]
pub(super) async fn list(call: &Call<'_>) -> Result<Reply, ApiError> {
    let broker = &call.api.broker;
    let mut cells =
        broker.ask_every_cell(|engine| engine.queues().cloned().collect::<Vec<_>>()).await?;
    cells.retain(|(cell, _)| call.caller.may_enter(broker, cell));
    cells.sort_by(|(one, _), (other, _)| one.name().cmp(other.name()));
    let items = cells.iter().map(|(cell, queues)| {
        let is_visible = |queue: &&Arc<QueueInfo>| {
            call.caller.may(Operation::ListQueues, &Target::of(cell, queue))
        };
        show(cell, queues.iter().filter(is_visible).count())
    });
    let items = items.collect();
    Ok(Reply::of(&CellList { items }))
}

/// Create a cell
#[utoipa::path(post, path = "/v1/cells", operation_id = "CreateCell", tag = "cells",
    request_body = NewCell,
    responses((status = 200, description = "The new cell", body = CellSummary)))]
pub(super) async fn create(call: &Call<'_>) -> Result<Reply, ApiError> {
    let name = call.json()?.object()?.required("name")?.text()?.to_owned();
    let broker = call.api.broker.clone();
    let user = call.user();
    let task = tokio::spawn(async move {
        broker.create_cell(&name).await.inspect(|_| log(user, "CREATE_CELL", &name))
    });
    Ok(Reply::of(&show(&task.await??, 0)))
}

/// Delete a cell with its queues, exchanges and messages
#[utoipa::path(delete, path = "/v1/cells/{name}", operation_id = "DeleteCell", tag = "cells",
    params(("name" = String, Path, description = "The cell's name")),
    responses((status = 204, description = "It is gone")))]
pub(super) async fn delete(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (broker, name) = (call.api.broker.clone(), call.name().to_owned());
    let cell = broker.cell_named(&name).ok_or_else(|| CellError::Missing(name.clone()))?;
    let user = call.user();
    let task = tokio::spawn(async move {
        broker.delete_cell(&name).await.inspect(|()| log(user, "DELETE_CELL", &name))
    });
    task.await??;
    call.api.traffic.forget_cell(cell.id());
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

fn show(cell: &Cell, queues: usize) -> CellSummary {
    CellSummary { name: cell.name().to_owned(), queues }
}

fn log(user: Option<String>, operation: &str, cell: &str) {
    tracing::info!(user, operation, cell = ?cell, "administrative change");
}
