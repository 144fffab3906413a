//! The arguments with which every command names an existing queue.

use anyhow::Result;
use clap::Args;

use crate::client::{Client, Queue};

#[derive(Args)]
pub(crate) struct QueueName {
    /// The queue's name or OCID
    queue: String,
    /// The cell (virtual host) that the queue is in [default: any]
    #[arg(long, value_name = "NAME", display_order = 99)]
    cell: Option<String>,
}

impl QueueName {
    pub(super) async fn find(&self, client: &mut Client) -> Result<Queue> {
        client.find_queue_in(self.cell.as_deref(), &self.queue).await
    }

    pub(super) async fn find_id(&self, client: &mut Client) -> Result<String> {
        client.find_queue_id(self.cell.as_deref(), &self.queue).await
    }
}
