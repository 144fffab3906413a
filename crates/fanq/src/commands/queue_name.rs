//! The arguments with which every command names an existing queue.

use anyhow::Result;
use clap::Args;
use fanq_client::types::InCell;
use fanq_client::{Client, ClientError, routes};
use serde::Serialize;
use serde::de::DeserializeOwned;

use fanq_model::text::shell_word;

#[derive(Args, Clone)]
pub(crate) struct QueueName {
    /// The queue's name or OCID
    pub(super) queue: String,
    /// The cell (virtual host) that the queue is in [default: any]
    #[arg(long, value_name = "NAME", display_order = 99)]
    pub(super) cell: Option<String>,
}

impl QueueName {
    pub(super) fn in_cell(&self) -> InCell {
        InCell { cell: self.cell.clone() }
    }

    /// For a route whose path has this queue alone.
    pub(super) async fn call<B: Serialize, A: DeserializeOwned>(
        &self,
        client: &Client,
        route: &routes::Route<InCell, B, A>,
        body: &B,
    ) -> Result<A, ClientError> {
        client.call(route, &[&self.queue], &self.in_cell(), body).await
    }

    /// As it must be typed, so that a hint can be pasted.
    pub(super) fn words(&self) -> String {
        let cell = self.cell.as_deref().map(|cell| format!(" --cell {}", shell_word(cell)));
        shell_word(&self.queue) + &cell.unwrap_or_default()
    }
}
