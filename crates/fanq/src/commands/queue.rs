//! `fanq queue`: creates, lists, shows, updates, deletes and purges queues.

use anyhow::{Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use serde_json::json;

use super::describe;
use crate::client::{Client, DEFAULT_COMPARTMENT, Purge, QueueFields};
use crate::output::{Format, note};
use crate::units::Seconds;

/// Create, list, show, update, delete and purge queues
#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a queue
    #[command(after_help = "Examples:
  fanq queue create orders
  fanq queue create orders --retention 7d --visibility 2m --max-deliveries 5")]
    Create {
        /// The new queue's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The compartment that OCI's clients find it in
        #[arg(long, value_name = "ID", default_value = DEFAULT_COMPARTMENT)]
        compartment: String,
        /// How long a message is kept; it cannot be changed later [default: 1d]
        #[arg(long, value_name = "DURATION")]
        retention: Option<Seconds>,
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
    },
    /// Show a queue's settings, groups and message counts
    #[command(after_help = "Examples:
  fanq queue show orders")]
    Show {
        /// The queue's name or OCID
        queue: String,
    },
    /// Change the settings that are given, and no others
    #[command(after_help = "Examples:
  fanq queue update orders --visibility 5m --max-deliveries 3")]
    Update {
        /// The queue's name or OCID
        queue: String,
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
        /// The queue's name or OCID
        queue: String,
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
}

#[derive(Args)]
pub(crate) struct PurgeCommand {
    /// The queue's name or OCID
    queue: String,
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
            Self::Create { name, compartment, retention, settings } => {
                check_name_is_free(client, &compartment, &name).await?;
                let fields = QueueFields {
                    display_name: Some(name),
                    compartment_id: Some(compartment),
                    retention_in_seconds: retention,
                    ..settings.into()
                };
                let id = client.create_queue(&fields).await?;
                let queue = client.queue(&id).await?;
                describe::queue(client, format, queue).await
            }
            Self::List { compartment } => {
                let queues = client.queues(compartment.as_deref(), None).await?;
                describe::queues(client, format, queues).await
            }
            Self::Show { queue } => {
                let queue = client.find_queue(&queue).await?;
                describe::queue(client, format, queue).await
            }
            Self::Update { queue, name, settings } => {
                let fields = QueueFields { display_name: name, ..settings.into() };
                ensure!(
                    fields != QueueFields::default(),
                    "nothing to change; `fanq queue update --help` lists the settings"
                );
                let queue = client.find_queue(&queue).await?;
                if let Some(name) =
                    fields.display_name.as_ref().filter(|n| **n != queue.display_name)
                {
                    check_name_is_free(client, &queue.compartment_id, name).await?;
                }
                client.update_queue(&queue.id, &fields).await?;
                let queue = client.queue(&queue.id).await?;
                describe::queue(client, format, queue).await
            }
            Self::Delete { queue } => {
                let queue = client.find_queue(&queue).await?;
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
        let queue = client.find_queue(&self.queue).await?;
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
            ..Self::default()
        }
    }
}

/// The API allows namesakes, but a script that runs twice would then break every later command.
async fn check_name_is_free(client: &mut Client, compartment: &str, name: &str) -> Result<()> {
    let queues = client.queues(Some(compartment), Some(name)).await?;
    if let Some(queue) = queues.iter().find(|queue| queue.display_name == name) {
        bail!("the queue {name:?} already exists, as {}; choose another name", queue.id);
    }
    Ok(())
}
