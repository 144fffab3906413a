//! `fanq peek`: prints stored messages without taking them.

use anyhow::Result;
use clap::Args;
use fanq_client::types::{Message, PeekQuery};
use fanq_client::{Client, routes};

use super::pick::Which;
use super::{attributes, hints};
use crate::commands::filter::check_syntax;
use crate::commands::paging::Paging;
use crate::commands::pick::side;
use crate::output::{Format, note};
use crate::table::or_dash;
use crate::terminal::with_spinner;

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
    /// The queue's history: every recent message, also those that were consumed
    #[arg(long, conflicts_with_all = ["unmatched", "dead", "group"])]
    history: bool,
    #[command(flatten)]
    paging: Paging,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (which, untimed) = (&self.which, client.untimed());
        check_syntax(which.filter.as_deref())?;
        let from = if self.history { "history".into() } else { side(which.unmatched, self.dead) };
        let fetch = async |after, limit| {
            let query = PeekQuery {
                cell: which.queue.cell.clone(),
                consumer_group_id: which.group.clone(),
                from: Some(from.clone()),
                filter: which.filter.clone(),
                after,
                limit: Some(limit),
            };
            let names = [which.queue.queue.as_str()];
            let page =
                with_spinner("searching", untimed.ask(&routes::PEEK, &names, &query)).await?;
            Ok((page.items, page.next))
        };
        let total = self.paging.print(format, HEADER, fetch, |message| vec![row(message)]).await?;
        if total == 0 && format == Format::Table {
            note("No messages.");
            match self.history {
                true => hints::history_is_off(client, &which.queue).await,
                false => which.hint(client, self.dead).await,
            }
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
        or_dash(&message.delivery_count.map(|count| count.to_string()).unwrap_or_default()),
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
