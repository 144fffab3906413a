//! Explains a message to a queue. Every filter is evaluated, so that is done off the writer loop.

use fanq_engine::Forecast;
use fanq_message::Draft;
use fanq_model::QueueId;

use crate::error::{CallError, Unavailable};
use crate::handle::cell::Cell;

impl Cell {
    /// What the queue's groups would make of `draft` now. Nothing is stored.
    pub async fn explain(&self, queue: QueueId, draft: Draft) -> Result<Forecast, CallError> {
        let audience = self.run(move |engine| engine.audience(queue)).await??;
        let judge = move || audience.explain(&draft.payload.head().attributes());
        Ok(tokio::task::spawn_blocking(judge).await.map_err(|_| Unavailable)?)
    }
}
