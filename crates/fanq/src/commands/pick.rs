//! The arguments with which `peek`, `redrive` and `move` say which messages they mean.

use clap::Args;
use fanq_client::Client;

use super::hints;
use super::queue_name::QueueName;

#[derive(Args)]
pub(super) struct Which {
    #[command(flatten)]
    pub(super) queue: QueueName,
    /// The group's name or OCID [default: the primary group]
    #[arg(long)]
    pub(super) group: Option<String>,
    /// Only the messages that match
    #[arg(long, value_name = "EXPR")]
    pub(super) filter: Option<String>,
    /// The messages that no group took, which a queue with --keep-unmatched keeps
    #[arg(long, conflicts_with = "group")]
    pub(super) unmatched: bool,
}

/// The API's word for which messages are meant.
pub(super) fn side(unmatched: bool, dead: bool) -> String {
    match (unmatched, dead) {
        (true, _) => "unmatched",
        (false, true) => "dead",
        (false, false) => "live",
    }
    .into()
}

impl Which {
    /// For when nothing was found.
    pub(super) async fn hint(&self, client: &Client, dead: bool) {
        if self.unmatched {
            hints::unmatched_are_dropped(client, &self.queue).await;
        } else if self.group.is_none() {
            hints::other_groups(client, &self.queue, dead).await;
        }
    }
}
