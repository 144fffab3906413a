//! `fanq queue`: creates, lists, shows, updates, deletes and purges queues.

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, Subcommand};
use fanq_client::types::{ChangeQuery, InCell, Nothing, Purge, QueueQuery};
use fanq_client::{Client, routes};
use fanq_model::QueueSettings;

use super::describe;
use super::pick::side;
use super::queue_name::QueueName;
use super::removal::remove;
use crate::commands::settings::SettingFlags;
use crate::output::{Format, note};
use crate::terminal::{Consent, with_spinner};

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
  fanq queue create jobs --cell staging --tag-header tag
  fanq queue create mail --max-length 1000 --message-ttl 1h --dead-letter-exchange failed")]
    Create {
        /// The new queue's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The cell (virtual host) to create it in, whose name becomes its compartment
        #[arg(long, value_name = "NAME", conflicts_with = "compartment")]
        cell: Option<String>,
        #[command(flatten)]
        settings: SettingFlags<QueueSettings, true>,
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
  fanq queue update orders --keep-unmatched --ordered --dedup-window 1h
  fanq queue update orders --retention 1d --max-length none --yes")]
    Update {
        #[command(flatten)]
        queue: QueueName,
        /// Say what the change would do to stored messages, and make none
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        settings: SettingFlags<QueueSettings, false>,
    },
    /// Delete a queue with its groups and messages; on a terminal it asks first
    #[command(after_help = "Examples:
  fanq queue delete orders")]
    Delete {
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        queue: QueueName,
    },
    /// Remove the messages of one group, or of all; on a terminal it asks first
    #[command(after_help = "Examples:
  fanq queue purge orders
  fanq queue purge orders --group europe --dead
  fanq queue purge orders --all-groups --channel tenant-7
  fanq queue purge orders --unmatched")]
    Purge(PurgeCommand),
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
    /// The messages that no group took, instead
    #[arg(long, conflicts_with_all = ["group", "all_groups", "dead"])]
    unmatched: bool,
    #[command(flatten)]
    consent: Consent,
    /// Only this channel; may be repeated
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    channel: Vec<String>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        match self {
            Self::Create { name, cell, settings } => {
                let fields = (&settings.named(Some(name))?).into();
                describe::queue(
                    format,
                    client.call(&routes::CREATE_QUEUE, &[], &InCell { cell }, &fields).await?,
                )
            }
            Self::List { compartment, cell } => {
                let query = QueueQuery { cell, compartment_id: compartment, display_name: None };
                describe::queues(format, &client.ask(&routes::LIST_QUEUES, &[], &query).await?)
            }
            Self::Show { queue } => {
                describe::queue(format, queue.call(client, &routes::SHOW_QUEUE, &Nothing {}).await?)
            }
            Self::Update { queue, dry_run, consent, settings } => {
                let (fields, client) = ((&settings.change("queue")?).into(), client.untimed());
                let change = async |confirm| {
                    let query = ChangeQuery {
                        cell: queue.cell.clone(),
                        dry_run: Some(dry_run),
                        confirm: Some(confirm),
                    };
                    with_spinner(
                        "changing",
                        client.call(&routes::CHANGE_QUEUE, &[&queue.queue], &query, &fields),
                    )
                    .await
                };
                describe::queue(format, consent.confirmed(change).await?)?;
                if dry_run {
                    note("Nothing was changed.");
                }
                Ok(())
            }
            Self::Delete { queue, consent } => {
                let what = |name: &str, amounts| format!("the queue {name:?}, with {amounts}");
                let call = async |id: Option<&str>, query| {
                    client
                        .untimed()
                        .ask(&routes::DELETE_QUEUE, &[id.unwrap_or(&queue.queue)], &query)
                        .await
                };
                remove(format, (&consent, &queue.cell), ["Delete", "Deleted"], what, call).await
            }
            Self::Purge(purge) => purge.run(&client.untimed(), format).await,
        }
    }
}

impl PurgeCommand {
    async fn run(self, client: &Client, format: Format) -> Result<()> {
        let whose = match &self.group {
            Some(name) => format!("group {name:?} of "),
            None if self.all_groups => "every group of ".into(),
            None if self.unmatched => String::new(),
            None => "the primary group of ".into(),
        };
        let purge = Purge {
            consumer_group_id: self.group,
            all_groups: Some(self.all_groups),
            from: Some(vec![side(self.unmatched, self.dead)]),
            channel_ids: (!self.channel.is_empty()).then_some(self.channel),
        };
        let only = if purge.channel_ids.is_some() { "those channels of " } else { "" };
        let what = |name: &str, amounts| format!("{amounts} from {only}{whose}{name:?}");
        let call = async |id: Option<&str>, query| {
            client.call(&routes::PURGE, &[id.unwrap_or(&self.queue.queue)], &query, &purge).await
        };
        remove(format, (&self.consent, &self.queue.cell), ["Purge", "Purged"], what, call).await
    }
}
