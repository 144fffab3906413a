//! `fanq filter`: tries a filter before it is saved.

use anyhow::{Result, bail};
use clap::{Subcommand, value_parser};
use fanq_client::types::{CheckFilter, FilterCheck, InCell};
use fanq_client::{Client, routes};
use fanq_filter::{Filter, Syntax};

use super::attributes;
use super::peek::content;
use crate::output::{Format, note};
use crate::table::Table;
use crate::terminal::with_spinner;

/// Try a filter before it is saved
#[derive(Subcommand)]
#[command(after_help = r#"Examples:
  fanq filter check ':region = "eu"'"#)]
pub(crate) enum Command {
    /// Check a filter's syntax and sense, and count the stored messages that it matches
    #[command(after_help = r#"Examples:
  fanq filter check ':region = "eu" AND :amount > 100'
  fanq filter check ':region = "eu"' --queue orders"#)]
    Check {
        /// The filter
        #[arg(value_name = "EXPR")]
        filter: String,
        /// Try it on the messages that this queue holds, by name or OCID
        #[arg(long)]
        queue: Option<String>,
        /// The cell (virtual host) that the queue is in [default: any]
        #[arg(long, value_name = "NAME", requires = "queue")]
        cell: Option<String>,
        /// How many of the matching messages to show [default: 5]
        #[arg(short = 'n', long, value_name = "N", requires = "queue")]
        #[arg(value_parser = value_parser!(u32).range(..=100))]
        limit: Option<u32>,
    },
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self::Check { filter, queue, cell, limit } = self;
        if format == Format::Table {
            check_syntax(Some(&filter))?;
        }
        let (asked, client) = (CheckFilter { filter, queue_id: queue, limit }, client.untimed());
        let check = with_spinner(
            "trying the filter",
            client.call(&routes::CHECK_FILTER, &[], &InCell { cell }, &asked),
        )
        .await?;
        format.print(&check, report)?;
        if let Some(error) = check.error {
            bail!(error.message);
        }
        if format == Format::Table {
            check.warnings.iter().for_each(|it| note(format_args!("warning: {}", it.message)));
        }
        Ok(())
    }
}

/// The server has the last word, but its answer has no room for a caret.
pub(super) fn check_syntax(filter: Option<&str>) -> Result<()> {
    Filter::parse(filter.unwrap_or_default(), Syntax::WIDEST)?;
    Ok(())
}

fn report(check: &FilterCheck) -> String {
    if check.error.is_some() {
        return String::new();
    }
    let mut text = "The filter is valid.\n".to_owned();
    if let Some(trial) = &check.messages {
        text += &format!("It matches {} of {} stored messages.\n", trial.matched, trial.examined);
        if !trial.items.is_empty() {
            let rows = trial
                .items
                .iter()
                .map(|it| [it.id.to_string(), attributes::show_with_properties(it), content(it)]);
            text += &format!("\n{}", Table::new(["ID", "ATTRIBUTES", "CONTENT"], rows));
        }
    }
    text
}
