//! `fanq move`: moves a group's messages to another queue.

use anyhow::{Result, ensure};
use clap::Args;
use fanq_client::types::Move;
use fanq_client::{Client, routes};
use fanq_model::text::counted;

use super::filter::check_syntax;
use super::pick::{Which, side};
use crate::output::Format;

const EXAMPLES: &str = r#"Examples:
  fanq move orders orders-v2
  fanq move orders parked --group billing --dead
  fanq move orders slow --filter ':customer = "acme"' --dry-run"#;

/// Move a group's messages to another queue of the same cell, each atomically and whole
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    which: Which,
    /// The other queue's name or OCID
    to: String,
    /// The group's dead letters
    #[arg(long, conflicts_with = "unmatched")]
    dead: bool,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { which, to, dead, dry_run } = self;
        check_syntax(which.filter.as_deref())?;
        let asked = Move {
            to,
            consumer_group_id: which.group.clone(),
            from: Some(side(which.unmatched, dead)),
            filter: which.filter.clone(),
        };
        let done = which.queue.work(client, &routes::MOVE, &asked, dry_run).await?;
        let (verb, count) =
            (if dry_run { "Would move" } else { "Moved" }, counted(done.moved, "message"));
        format.report(&done, &format!("{verb} {count} to {:?}.", asked.to), &done.notes)?;
        ensure!(dry_run || !done.is_stopped, "the move stopped early; make room, and run it again");
        if done.moved + done.stayed == 0 && format == Format::Table {
            which.hint(client, dead).await;
        }
        Ok(())
    }
}
