//! `fanq explain`: says which groups would get a message, and why.

use anyhow::Result;
use clap::Args;
use fanq_client::types::Outcome;
use fanq_client::types::{Explain, GroupExplanation};
use fanq_client::{Client, routes};
use fanq_model::PRIMARY;

use super::queue_name::QueueName;
use super::{attributes, hints};
use crate::output::{Format, note};
use crate::table::Table;

const EXAMPLES: &str = "Examples:
  fanq explain orders -a region=eu -a amount=250
  fanq explain orders -a region=eu --json";

/// Say which groups would get a message with these attributes, and why; nothing is sent
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// An attribute of the message; may be repeated
    #[arg(short, long = "attribute", value_name = "KEY=VALUE", value_parser = attributes::parse)]
    attributes: Vec<(String, String)>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let explain = Explain { attributes: attributes::as_json(self.attributes)? };
        let explanation = self.queue.call(client, &routes::EXPLAIN, &explain).await?;
        format.print(&explanation, |explanation| {
            let rows =
                explanation.groups.iter().enumerate().flat_map(|(at, group)| rows(group, at == 0));
            Table::new(["GROUP", "GETS-IT", "WHY"], rows)
        })?;
        match (format, explanation.outcome) {
            (Format::Table, Outcome::Kept) => note(format_args!(
                "No group would get it. The queue would keep it for `fanq redrive {} --unmatched`.",
                self.queue.words()
            )),
            (Format::Table, Outcome::Dropped) => note(format_args!(
                "No group would get it, so it would be dropped. {}",
                hints::how_to_keep(&self.queue)
            )),
            _ => {}
        }
        Ok(())
    }
}

/// The verdict, and under it the hints of the clauses that decided.
fn rows(group: &GroupExplanation, is_primary: bool) -> Vec<[String; 3]> {
    let name = if is_primary { PRIMARY } else { &group.display_name };
    let gets = if group.receives { "yes" } else { "no" };
    let mut rows = vec![[name, gets, &group.reason].map(String::from)];
    for clause in group.clauses.iter().filter(|clause| clause.is_decisive) {
        if let Some(hint) = &clause.hint {
            rows.push([String::new(), String::new(), format!("hint for {}: {hint}", clause.key)]);
        }
    }
    rows.dedup();
    rows
}
