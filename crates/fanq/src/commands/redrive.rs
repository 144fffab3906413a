//! `fanq redrive`: gives dead letters or unmatched messages another chance.

use anyhow::Result;
use clap::Args;
use fanq_client::types::Redrive;
use fanq_client::{Client, routes};

use super::pick::Which;
use crate::commands::filter::check_syntax;
use crate::commands::pick::side;
use crate::output::{Format, note};
use crate::table::Table;
use crate::terminal::with_spinner;

const EXAMPLES: &str = r#"Examples:
  fanq redrive orders --group europe
  fanq redrive orders --group europe --filter ':customer = "acme"'
  fanq redrive orders --unmatched"#;

/// Return a group's dead letters to it, or run unmatched messages through today's filters
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    which: Which,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (which, untimed) = (&self.which, client.untimed());
        check_syntax(which.filter.as_deref())?;
        let pick = Redrive {
            from: Some(side(which.unmatched, true)),
            consumer_group_id: which.group.clone(),
            filter: which.filter.clone(),
        };
        let done =
            with_spinner("redriving", which.queue.call(&untimed, &routes::REDRIVE, &pick)).await?;
        format.print(&done, |done| {
            Table::new(["MOVED", "STAYED"], [[done.moved.to_string(), done.stayed.to_string()]])
        })?;
        if format == Format::Table {
            if done.stayed > 0 && pick.filter.is_none() {
                if self.which.unmatched {
                    note("Those that still match no group stayed; `fanq explain` says why.");
                }
                note("A message stays if it is past its TTL, or its group at x-max-length.");
            } else if done.moved == 0 {
                self.which.hint(client, true).await;
            }
        }
        Ok(())
    }
}
