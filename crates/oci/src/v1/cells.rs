//! The operations on cells.
//!
//! A change runs in a task of its own, so that it is logged even if its client hangs up.

use axum::http::StatusCode;
use fanq_broker::{Cell, CellError};
use serde_json::{Value, json};

use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

/// Not paged, since the broker caps the number of cells.
pub(super) async fn list(call: &Call<'_>) -> Result<Reply, ApiError> {
    let mut cells = call.api.ask_every_cell(|engine| engine.queues().count()).await?;
    cells.sort_by(|(one, _), (other, _)| one.name().cmp(other.name()));
    let items: Value = cells.iter().map(|(cell, queues)| show(cell, *queues)).collect();
    Ok(Reply::json(&json!({ "items": items })))
}

pub(super) async fn create(call: &Call<'_>) -> Result<Reply, ApiError> {
    let name = call.json()?.object()?.required("name")?.text()?.to_owned();
    let broker = call.api.broker.clone();
    let task = tokio::spawn(async move {
        broker.create_cell(&name).await.inspect(|_| log("CREATE_CELL", &name))
    });
    Ok(Reply::json(&show(&task.await??, 0)))
}

pub(super) async fn delete(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (broker, name) = (call.api.broker.clone(), call.name().to_owned());
    let cell = broker.cell_named(&name).ok_or_else(|| CellError::Missing(name.clone()))?;
    let task = tokio::spawn(async move {
        broker.delete_cell(&name).await.inspect(|()| log("DELETE_CELL", &name))
    });
    task.await??;
    call.api.traffic.forget_cell(cell.id());
    Ok(Reply::empty(StatusCode::NO_CONTENT))
}

fn show(cell: &Cell, queues: usize) -> Value {
    json!({ "name": cell.name(), "queues": queues })
}

fn log(operation: &str, cell: &str) {
    tracing::info!(operation, cell = ?cell, "administrative change");
}
