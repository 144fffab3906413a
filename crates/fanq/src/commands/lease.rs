//! `fanq ack` and `fanq extend`: end or prolong the leases that `fanq receive --no-ack` took.

use anyhow::{Result, bail};
use clap::Args;
use fanq_client::types::{InCell, Receipts, Settled};
use fanq_client::{Client, routes};
use fanq_model::text::counted;

use super::pick::side;
use super::queue_name::QueueName;
use crate::output::{Format, note};
use crate::units::Seconds;

/// Delete messages that `receive --no-ack` took, by their receipts
#[derive(Args)]
#[command(after_help = r#"Examples:
  receipt=$(fanq receive orders --no-ack --limit 1 --json | jq -r .receipt)
  fanq ack orders "$receipt"
  fanq ack orders --group europe "$first" "$second""#)]
pub(crate) struct Ack {
    #[command(flatten)]
    leases: Leases,
}

/// Keep messages that `receive --no-ack` took for longer, or hand them back
#[derive(Args)]
#[command(after_help = r#"Examples:
  fanq extend orders "$receipt" --visibility 5m
  fanq extend orders --group europe "$receipt" --visibility 0"#)]
pub(crate) struct Extend {
    #[command(flatten)]
    leases: Leases,
    /// How long from now they stay hidden from others; 0 hands them back
    #[arg(long, value_name = "DURATION")]
    visibility: Seconds,
}

#[derive(Args)]
struct Leases {
    #[command(flatten)]
    queue: QueueName,
    /// As `receive --no-ack` printed them
    #[arg(value_name = "RECEIPT", required = true)]
    receipts: Vec<String>,
    /// The group that they were received from [default: the primary group]
    #[arg(long)]
    group: Option<String>,
    /// They were received from the group's dead letters
    #[arg(long)]
    dead: bool,
}

impl Ack {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        self.leases.settle(client, format, &routes::DELETE, None).await
    }
}

impl Extend {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        self.leases.settle(client, format, &routes::EXTEND, Some(self.visibility)).await
    }
}

impl Leases {
    /// A bad receipt fails the command, but does not hold back the others.
    async fn settle(
        &self,
        client: &Client,
        format: Format,
        route: &routes::Route<InCell, Receipts, Settled>,
        visibility: Option<Seconds>,
    ) -> Result<()> {
        let given = Receipts {
            consumer_group_id: self.group.clone(),
            from: Some(side(false, self.dead)),
            receipts: self.receipts.clone(),
            visibility_in_seconds: visibility.map(|seconds| seconds.0),
        };
        let settled = self.queue.call(client, route, &given).await?;
        let entries = self.receipts.iter().zip(&settled.entries);
        let refused = Vec::from_iter(entries.filter_map(|(it, of)| Some((it, of.error.as_ref()?))));
        format.print(&settled, |_| summary(self.receipts.len() - refused.len(), visibility))?;
        match refused[..] {
            [] => Ok(()),
            [(_, why)] if self.receipts.len() == 1 => bail!("{why}"),
            _ => {
                refused.iter().for_each(|(receipt, why)| note(format_args!("{receipt}: {why}")));
                bail!("{} of {} receipts failed", refused.len(), self.receipts.len())
            }
        }
    }
}

fn summary(count: usize, visibility: Option<Seconds>) -> String {
    let messages = counted(count as u64, "message");
    match visibility {
        _ if count == 0 => String::new(),
        None => format!("Deleted {messages}.\n"),
        Some(Seconds(0)) => format!("Handed back {messages}.\n"),
        Some(time) => format!("Leased {messages} for {time} from now.\n"),
    }
}
