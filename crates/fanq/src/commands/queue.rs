//! `fanq queue`: creates, lists, shows, updates, deletes and purges queues.

use anyhow::{Result, bail, ensure};
use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use clap::{Args, Subcommand};
use fanq_engine::TagMatch;
use serde_json::json;

use super::queue_name::QueueName;
use super::{describe, hints};
use crate::client::{Client, DEFAULT_COMPARTMENT, Purge, QueueFields, Search};
use crate::output::{Format, note};
use crate::units::{Seconds, Size};

/// Create, list, show, update, delete and purge queues
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq queue create orders
  fanq queue show orders")]
pub(crate) enum Command {
    /// Create a queue
    #[command(after_help = "Examples:
  fanq queue create orders
  fanq queue create orders --retention 7d --visibility 2m --max-deliveries 5
  fanq queue create jobs --cell staging --tag-header tag")]
    Create {
        /// The new queue's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The compartment that OCI's clients find it in
        #[arg(long, value_name = "ID", default_value = DEFAULT_COMPARTMENT)]
        compartment: String,
        /// The cell (virtual host) to create it in, whose name becomes its compartment
        #[arg(long, value_name = "NAME", conflicts_with = "compartment")]
        cell: Option<String>,
        /// How long a message is kept, or `forever`; it cannot be changed later
        #[arg(long, value_name = "DURATION", value_parser = retention, default_value = "forever")]
        retention: Seconds,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the queues, with the messages in their primary groups
    #[command(after_help = "Examples:
  fanq queue list
  fanq queue list --json | jq -r '.[].id'")]
    List {
        /// Only those in this compartment
        #[arg(long, value_name = "ID")]
        compartment: Option<String>,
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
    },
    /// Show a queue's settings, groups and message counts, and which tags are waiting
    #[command(after_help = "Examples:
  fanq queue show orders")]
    Show {
        #[command(flatten)]
        queue: QueueName,
    },
    /// Change the settings that are given, and no others
    #[command(after_help = "Examples:
  fanq queue update orders --visibility 5m --max-deliveries 3
  fanq queue update orders --keep-unmatched --ordered --dedup-window 1h")]
    Update {
        #[command(flatten)]
        queue: QueueName,
        /// A new name
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        settings: Settings,
    },
    /// Delete a queue with its groups and messages, without asking
    #[command(after_help = "Examples:
  fanq queue delete orders")]
    Delete {
        #[command(flatten)]
        queue: QueueName,
    },
    /// Remove the messages of one group, or of all, without asking
    #[command(after_help = "Examples:
  fanq queue purge orders
  fanq queue purge orders --group europe --dead
  fanq queue purge orders --all-groups --channel tenant-7")]
    Purge(PurgeCommand),
}

#[derive(Args)]
pub(crate) struct Settings {
    /// How long a received message stays hidden from others; 30s in a new queue
    #[arg(long, value_name = "DURATION")]
    visibility: Option<Seconds>,
    /// Deliveries before a message becomes a dead letter; 0, as in a new queue, is no maximum
    #[arg(long, value_name = "N")]
    max_deliveries: Option<u32>,
    /// How long a receive waits if its client does not say; 30s in a new queue
    #[arg(long, value_name = "DURATION")]
    poll_timeout: Option<Seconds>,
    /// The share of the server's --max-queue-bytes that one channel may fill; 100 in a new queue
    #[arg(long, value_name = "PERCENT")]
    channel_limit: Option<u32>,
    /// The attribute that holds each later message's tag, or '' for none; the server's
    /// --tag-header in a new queue
    #[arg(long, value_name = "NAME")]
    tag_header: Option<String>,
    /// How an AMQP consumer tag names the tags that it takes; the server's --tag-match in a new
    /// queue
    #[arg(long, value_name = "HOW", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(TagMatch::ALL.map(TagMatch::name)))]
    tag_match: Option<String>,
    /// Keep the messages that no group takes, for a redrive or a backfill
    #[arg(long, overrides_with = "no_keep_unmatched")]
    keep_unmatched: bool,
    /// Drop later messages that no group takes, as a new queue does
    #[arg(long)]
    no_keep_unmatched: bool,
    /// The size past which the oldest unmatched messages are dropped; 1GiB in a new queue
    #[arg(long, value_name = "SIZE")]
    max_unmatched_bytes: Option<Size>,
    /// How long a dedup id is remembered, or 0 for no de-duplication; 5m in a new queue
    #[arg(long, value_name = "DURATION")]
    dedup_window: Option<Seconds>,
    /// Give out one message of a channel at a time, in each group
    #[arg(long, overrides_with = "no_ordered")]
    ordered: bool,
    /// Give out any number of a channel's messages at once, as a new queue does
    #[arg(long)]
    no_ordered: bool,
}

#[derive(Args)]
pub(crate) struct PurgeCommand {
    #[command(flatten)]
    queue: QueueName,
    /// The group's name or OCID [default: the primary group]
    #[arg(long)]
    group: Option<String>,
    /// Every group of the queue
    #[arg(long, conflicts_with = "group")]
    all_groups: bool,
    /// The dead letters, instead of the waiting and in-flight messages
    #[arg(long)]
    dead: bool,
    /// Only this channel; may be repeated
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    channel: Vec<String>,
}

impl Command {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        match self {
            Self::Create { name, compartment, cell, retention, settings } => {
                // This also refuses a cell that does not exist, whose queue would go to the default.
                let place = match cell.as_deref() {
                    None => in_compartment(&compartment),
                    cell => Search { cell, ..Search::default() },
                };
                check_name_is_free(client, place, &name).await?;
                let fields = QueueFields {
                    display_name: Some(name),
                    compartment_id: Some(cell.unwrap_or(compartment)),
                    retention_in_seconds: (retention.0 > 0).then_some(retention),
                    keep_forever: Some(retention.0 == 0),
                    ..settings.into()
                };
                let id = client.create_queue(&fields).await?;
                let queue = client.queue(&id).await?;
                describe::queue(client, format, queue).await
            }
            Self::List { compartment, cell } => {
                let (cell, compartment) = (cell.as_deref(), compartment.as_deref());
                let queues = client.search_queues(Search { cell, compartment, name: None }).await?;
                describe::queues(client, format, &queues).await?;
                if format == Format::Table {
                    hints::beyond_primary_groups(client, &queues).await;
                }
                Ok(())
            }
            Self::Show { queue } => {
                let queue = queue.find(client).await?;
                describe::queue(client, format, queue).await
            }
            Self::Update { queue, name, settings } => {
                let fields = QueueFields { display_name: name, ..settings.into() };
                ensure!(
                    fields != QueueFields::default(),
                    "nothing to change; `fanq queue update --help` lists the settings"
                );
                let queue = queue.find(client).await?;
                if let Some(name) =
                    fields.display_name.as_ref().filter(|n| **n != queue.display_name)
                {
                    check_name_is_free(client, in_compartment(&queue.compartment_id), name).await?;
                }
                client.update_queue(&queue.id, &fields).await?;
                let queue = client.queue(&queue.id).await?;
                describe::queue(client, format, queue).await
            }
            Self::Delete { queue } => {
                let queue = queue.find(client).await?;
                client.delete_queue(&queue.id).await?;
                let done = format!("Deleted the queue {:?}.", queue.display_name);
                format.confirm(&json!({ "id": queue.id, "displayName": queue.display_name }), &done)
            }
            Self::Purge(purge) => purge.run(client, format).await,
        }
    }
}

impl PurgeCommand {
    async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let queue = self.queue.find(client).await?;
        let (group_id, whose) = match &self.group {
            Some(name) => (Some(client.find_group(&queue, name).await?), format!("group {name:?}")),
            None if self.all_groups => (Some("all".to_owned()), "every group".to_owned()),
            None => (None, "the primary group".to_owned()),
        };
        let purge = Purge {
            purge_type: if self.dead { "DLQ" } else { "NORMAL" },
            consumer_group_id: group_id.filter(|_| queue.has_groups()),
            channel_ids: (!self.channel.is_empty()).then_some(self.channel),
        };
        client.purge(&queue.id, &purge).await?;
        let what = if self.dead { "dead letters" } else { "messages" };
        let only = if purge.channel_ids.is_some() { "those channels' " } else { "the " };
        let done = format!("Purged {only}{what} of {whose} of {:?}.", queue.display_name);
        format.confirm(&json!({ "id": queue.id, "displayName": queue.display_name }), &done)?;
        if queue.has_groups() && purge.consumer_group_id.is_none() {
            note("Other groups keep theirs; see --group and --all-groups.");
        }
        Ok(())
    }
}

impl From<Settings> for QueueFields {
    fn from(settings: Settings) -> Self {
        Self {
            visibility_in_seconds: settings.visibility,
            timeout_in_seconds: settings.poll_timeout,
            dead_letter_queue_delivery_count: settings.max_deliveries,
            channel_consumption_limit: settings.channel_limit,
            tag_header: settings.tag_header,
            tag_match: settings.tag_match,
            keep_unmatched: switch(settings.keep_unmatched, settings.no_keep_unmatched),
            max_unmatched_bytes: settings.max_unmatched_bytes.map(|size| size.0),
            dedup_window_in_seconds: settings.dedup_window,
            ordered: switch(settings.ordered, settings.no_ordered),
            ..Self::default()
        }
    }
}

/// Zero stands for `forever`, which nobody who types 0 would expect.
fn retention(text: &str) -> Result<Seconds, &'static str> {
    match text.parse() {
        _ if text.eq_ignore_ascii_case("forever") => Ok(Seconds(0)),
        Ok(Seconds(0)) => Err("use at least 10s, or forever"),
        parsed => parsed,
    }
}

fn switch(on: bool, off: bool) -> Option<bool> {
    (on || off).then_some(on)
}

fn in_compartment(compartment: &str) -> Search<'_> {
    Search { compartment: Some(compartment), ..Search::default() }
}

/// The API allows namesakes, but a script that runs twice would then break every later command.
async fn check_name_is_free(client: &mut Client, place: Search<'_>, name: &str) -> Result<()> {
    let queues = client.search_queues(Search { name: Some(name), ..place }).await?;
    if let Some(queue) = queues.iter().find(|queue| queue.display_name == name) {
        bail!("the queue {name:?} already exists, as {}; choose another name", queue.id);
    }
    Ok(())
}
