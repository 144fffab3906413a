//! `fanq peek`: prints stored messages without taking them.

use std::io::{self, IsTerminal};

use anyhow::Result;
use clap::{Args, value_parser};
use fanq_client::types::{Message, PeekQuery};
use fanq_client::{Client, routes};

use super::attributes;
use super::pick::Which;
use crate::commands::filter::check_syntax;
use crate::commands::pick::side;
use crate::output::{Format, note, print};
use crate::table::{Columns, or_dash};
use crate::terminal::with_spinner;

const PAGE: u64 = 1000;
const SCREENFUL: u64 = 20;
const HEADER: [&str; 6] = ["ID", "STATE", "DELIVERIES", "CHANNEL", "ATTRIBUTES", "CONTENT"];

const EXAMPLES: &str = r#"Examples:
  fanq peek orders
  fanq peek orders --group europe --dead
  fanq peek orders --filter ':amount > 100' --limit 5 --after 1200
  fanq peek orders --unmatched --json > unmatched.jsonl"#;

/// Print messages without taking them: no lease, and no delivery counted
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    which: Which,
    /// The group's dead letters, with why and when each died
    #[arg(long, conflicts_with = "unmatched")]
    dead: bool,
    /// Stop after this many messages [default: all, or 20 in a table on a terminal]
    #[arg(short = 'n', long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Begin after the message with this id
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (which, untimed) = (&self.which, client.untimed());
        check_syntax(which.filter.as_deref())?;
        let is_watched = format == Format::Table && io::stdout().is_terminal();
        let limit = self.limit.unwrap_or(if is_watched { SCREENFUL } else { u64::MAX });
        let (mut columns, mut after, mut total) = (Columns::new(), self.after, 0);
        columns.fit(&HEADER);
        while total < limit {
            let query = PeekQuery {
                cell: which.queue.cell.clone(),
                consumer_group_id: which.group.clone(),
                from: Some(side(which.unmatched, self.dead)),
                filter: which.filter.clone(),
                after,
                limit: Some(PAGE.min(limit - total) as u32),
            };
            let page = with_spinner(
                "searching",
                untimed.ask(&routes::PEEK, &[&which.queue.queue], &query),
            )
            .await?;
            let mut text = String::new();
            if format == Format::Json {
                for message in &page.items {
                    text += &(serde_json::to_string(message)? + "\n");
                }
            } else {
                let rows: Vec<_> = page.items.iter().map(row).collect();
                rows.iter().for_each(|row| columns.fit(row));
                if total == 0 && !rows.is_empty() {
                    text = columns.line(&HEADER);
                }
                text.extend(rows.iter().map(|row| columns.line(row)));
            }
            print(&text)?;
            total += page.items.len() as u64;
            after = page.next;
            if after.is_none() {
                break;
            }
        }
        if let Some(id) = after {
            note(format_args!("There are more; continue with --after {id}."));
        } else if total == 0 && format == Format::Table {
            note("No messages.");
            self.which.hint(client, self.dead).await;
        }
        Ok(())
    }
}

pub(super) fn row(message: &Message) -> [String; 6] {
    let state = message.state.as_deref().unwrap_or_default().replace("inFlight", "in flight");
    let state = match (&message.death, &message.visible_after) {
        (Some(death), _) => format!("died {} ({})", death.time, death.reason),
        (None, Some(time)) => format!("{state} until {time}"),
        (None, None) => or_dash(&state),
    };
    [
        message.id.to_string(),
        state,
        message.delivery_count.unwrap_or_default().to_string(),
        or_dash(message.channel_id.as_deref().unwrap_or_default()),
        attributes::show_with_properties(message),
        content(message),
    ]
}

pub(super) fn content(message: &Message) -> String {
    let content = message.content.as_deref().unwrap_or_default();
    match (&message.unreadable, &message.content_encoding) {
        (Some(cause), _) => format!("(unreadable) {cause}"),
        (None, Some(encoding)) => format!("({encoding}) {content}"),
        (None, None) => content.to_owned(),
    }
}
