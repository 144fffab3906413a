//! `fanq trace`: says where some messages are in each group, or how they left it.

use std::collections::BTreeSet;

use anyhow::Result;
use clap::Args;
use fanq_client::types::{GroupTrace, Trace, TraceQuery};
use fanq_client::{Client, routes};
use fanq_model::{DEFAULT_PRIMARY_NAME, PRIMARY};

use super::filter::check_syntax;
use super::paging::Paging;
use super::queue_name::QueueName;
use crate::output::{Format, note};
use crate::table::or_dash;

const HEADER: [&str; 7] = ["ID", "PUBLISHED", "GROUP", "STATE", "DELIVERIES", "WHEN", "WHY"];

const EXAMPLES: &str = r#"Examples:
  fanq trace orders 1041
  fanq trace orders --filter ':order = 17'
  fanq trace orders --filter '@message-id = "a1b2"' --json"#;

/// Say where a message is in each group and, with a history, how and when it left
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "fanq trace [OPTIONS] <QUEUE> <ID | --filter <EXPR>>")]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The message's id, as `send` and `peek` print it
    #[arg(required_unless_present = "filter", conflicts_with_all = ["filter", "after"], value_parser = message_id)]
    id: Option<u64>,
    /// The messages that match
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,
    /// Only this group's line
    #[arg(long)]
    group: Option<String>,
    #[command(flatten)]
    paging: Paging,
}

fn message_id(text: &str) -> Result<u64, &'static str> {
    text.parse().or(Err(r#"fanq's ids are numbers; for AMQP's, use --filter '@message-id = "…"'"#))
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { queue, id, filter, group, paging } = self;
        check_syntax(filter.as_deref())?;
        let mut notes = BTreeSet::new();
        let fetch = async |after, limit| {
            let ask = async |progress| {
                let (cell, filter) = (queue.cell.clone(), filter.clone());
                let query = TraceQuery {
                    cell,
                    consumer_group_id: group.clone(),
                    id,
                    filter,
                    after,
                    limit: Some(limit),
                    progress,
                };
                client.untimed().ask(&routes::TRACE, &[&queue.queue], &query).await
            };
            let page = queue.watch(client, ask).await?;
            notes.extend(page.notes);
            Ok((page.items, page.next))
        };
        if paging.print(format, HEADER, fetch, rows).await? == 0 && format == Format::Table {
            note("No messages.");
        }
        notes.iter().for_each(note);
        Ok(())
    }
}

fn rows(trace: &Trace) -> Vec<[String; 7]> {
    let row = |[group, state, deliveries, when, why]: [&str; 5]| {
        [&trace.id.to_string(), &trace.message.created_at, group, state, deliveries, when, why]
            .map(or_dash)
    };
    let of_group = |it: &GroupTrace| {
        let words = it
            .state
            .chars()
            .flat_map(|c| c.is_uppercase().then_some(' ').into_iter().chain(c.to_lowercase()));
        let when = match (it.state.as_str(), &it.time) {
            ("inFlight" | "delayed", Some(time)) => format!("until {time}"),
            (_, time) => time.clone().unwrap_or_default(),
        };
        let (deliveries, why) =
            (it.delivery_count.to_string(), it.reason.as_deref().unwrap_or_default());
        row([
            if it.group_name == DEFAULT_PRIMARY_NAME { PRIMARY } else { &it.group_name },
            &String::from_iter(words),
            &deliveries,
            &when,
            why,
        ])
    };
    let unmatched = trace
        .is_unmatched
        .then(|| row(["", "unmatched", "0", "", "no group took it, and it is kept"]));
    trace.groups.iter().map(of_group).chain(unmatched).collect()
}
