//! `fanq group`: creates, lists, updates and deletes a queue's consumer groups.

use anyhow::Result;
use clap::Subcommand;
use fanq_client::types::Nothing;
use fanq_client::{Client, routes};
use fanq_model::GroupSettings;

use super::queue_name::QueueName;
use super::{describe, hints};
use crate::commands::settings::SettingFlags;
use crate::output::Format;
use crate::terminal::Consent;

/// Create, list, update and delete consumer groups
#[derive(Subcommand)]
#[command(after_help = r#"Examples:
  fanq group create orders europe --filter ':region = "eu"'
  fanq group list orders"#)]
pub(crate) enum Command {
    /// Create a group, which gets its own copy of each later message that its filter matches
    #[command(after_help = r#"Examples:
  fanq group create orders audit --backfill
  fanq group create orders europe --filter ':region = "eu" AND :amount > 100'"#)]
    Create {
        #[command(flatten)]
        queue: QueueName,
        /// The new group's name
        name: String,
        /// Also take the matching messages that the queue still holds, also in its history
        #[arg(long)]
        backfill: bool,
        #[command(flatten)]
        settings: SettingFlags<GroupSettings, true>,
    },
    /// List a queue's groups, with their filters and message counts
    #[command(after_help = "Examples:
  fanq group list orders")]
    List {
        #[command(flatten)]
        queue: QueueName,
    },
    /// Change the settings that are given; messages already published stay where they are
    #[command(after_help = r#"Examples:
  fanq group update orders europe --filter ':region IN ("eu", "uk")'
  fanq group update orders europe --backoff 1s..5m
  fanq group update orders europe --pause
  fanq group update orders primary --disable"#)]
    Update {
        #[command(flatten)]
        queue: QueueName,
        /// The group's name or OCID, or `primary`
        group: String,
        #[command(flatten)]
        settings: SettingFlags<GroupSettings, false>,
    },
    /// Delete a group with its messages; on a terminal it asks first
    #[command(after_help = "Examples:
  fanq group delete orders europe")]
    Delete {
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        queue: QueueName,
        /// The group's name or OCID
        group: String,
    },
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        match self {
            Self::Create { queue, name, backfill, settings } => {
                let settings = (&settings.named(Some(name))?).into();
                let new = fanq_client::types::NewGroup {
                    queue_id: None,
                    backfill: Some(backfill),
                    settings,
                };
                describe::group(format, &queue.call(client, &routes::CREATE_GROUP, &new).await?)
            }
            Self::List { queue } => describe::groups(
                format,
                queue.call(client, &routes::LIST_GROUPS, &Nothing {}).await?,
            ),
            Self::Update { queue, group, settings } => {
                let change = settings.change("group")?;
                let changed = client
                    .call(
                        &routes::CHANGE_GROUP,
                        &[&queue.queue, &group],
                        &queue.in_cell(),
                        &(&change).into(),
                    )
                    .await?;
                describe::group(format, &changed)?;
                if change.get("filter").is_some() && format == Format::Table {
                    hints::filter_changed(client, &queue).await;
                }
                Ok(())
            }
            Self::Delete { queue, group, consent } => {
                let what = |name: &str, amounts| {
                    format!("the group {name:?} of {:?}, with {amounts}", queue.queue)
                };
                let call = async |id: Option<&str>, query| {
                    client
                        .untimed()
                        .ask(&routes::DELETE_GROUP, &[&queue.queue, id.unwrap_or(&group)], &query)
                        .await
                };
                super::removal::remove(
                    format,
                    (&consent, &queue.cell),
                    ["Delete", "Deleted"],
                    what,
                    call,
                )
                .await
            }
        }
    }
}
