//! `fanq explain`: says which groups would get a message, and why.

use anyhow::{Context, Result};
use clap::Args;
use fanq_client::types::Outcome;
use fanq_client::types::{AmqpProperties, ByteString, Explain, GroupExplanation};
use fanq_client::{Client, routes};
use fanq_filter::Property;
use fanq_model::PRIMARY;

use super::queue_name::QueueName;
use super::{attributes, hints};
use crate::output::{Format, note};
use crate::table::Table;

const EXAMPLES: &str = "Examples:
  fanq explain orders -a region=eu -a amount=250
  fanq explain orders --property routing-key=eu.paid --property priority=5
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
    /// What a filter reads as @NAME, such as routing-key or channel; may be repeated
    #[arg(long = "property", value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(Property, String)>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let mut explain = with_properties(self.properties)?;
        explain.attributes = attributes::as_json(self.attributes)?;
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

fn property(text: &str) -> Result<(Property, String), String> {
    let known = text.split_once('=').and_then(|(name, value)| {
        Some((Property::named(&format!("@{}", name.trim_start_matches('@')))?, value.into()))
    });
    known.ok_or_else(|| {
        let names = Property::ALL.map(|it| &it.name()[1..]).join(", ");
        format!("write NAME=VALUE, with one of the names {names}")
    })
}

fn with_properties(given: Vec<(Property, String)>) -> Result<Explain> {
    let (mut explain, mut properties) = (Explain::default(), AmqpProperties::default());
    for (property, text) in given {
        match property {
            Property::MessageId => properties.message_id = Some(ByteString::Text(text)),
            Property::CorrelationId => properties.correlation_id = Some(ByteString::Text(text)),
            Property::Type => properties.kind = Some(ByteString::Text(text)),
            Property::ContentType => properties.content_type = Some(ByteString::Text(text)),
            Property::Priority => {
                let priority = text.parse().context("a priority is a whole number from 0 to 255");
                properties.priority = Some(priority?);
            }
            Property::RoutingKey => explain.routing_key = Some(text),
            Property::Channel => explain.channel_id = Some(text),
        }
    }
    explain.properties = (properties != AmqpProperties::default()).then(|| properties.into());
    Ok(explain)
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
