//! `fanq queue-policy`: RabbitMQ's policies, which give settings to queues by their names.

use anyhow::Result;
use clap::{Args, Subcommand};
use fanq_client::types::{ChangeQuery, Changed, InCell, PolicyRemovalQuery, QueuePolicyView};
use fanq_client::{Client, routes};

use super::describe;
use crate::output::{Format, note};
use crate::table::Table;
use crate::terminal::Consent;

/// Give settings to all queues or exchanges whose names match, as RabbitMQ's policies do
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq queue-policy set retries '^orders' message-ttl=1h dead-letter-exchange=failed
  fanq queue-policy list")]
pub(crate) enum Command {
    /// Create or replace a policy; it reaches the queues that exist at once
    #[command(after_help = "Examples:
  fanq queue-policy set tenants '^jobs' tag-header=tenant
  fanq queue-policy set cap '.*' max-length=1000000 overflow=reject-publish --operator")]
    Set {
        #[command(flatten)]
        policy: PolicyName,
        /// A regular expression that is searched for in each name
        pattern: String,
        /// A setting, named as its flag of `fanq queue update` is, or alternate-exchange
        #[arg(value_name = "SETTING=VALUE", required = true, value_parser = setting)]
        settings: Vec<(String, String)>,
        /// Only for queues, classic_queues, quorum_queues or exchanges [default: all]
        #[arg(long, value_name = "KIND")]
        apply_to: Option<String>,
        /// Of the policies that match, only the one with the highest priority applies
        #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
        priority: i64,
        /// Say what it would do to stored messages, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// List the policies
    #[command(after_help = "Examples:
  fanq queue-policy list")]
    List {
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
    },
    /// Delete a policy; the next that matches then applies
    #[command(after_help = "Examples:
  fanq queue-policy delete retries")]
    Delete(PolicyName),
}

#[derive(Args)]
pub(crate) struct PolicyName {
    /// The policy's name
    name: String,
    /// An operator policy, which is laid over the others and over a queue's own settings
    #[arg(long)]
    operator: bool,
    /// The cell (virtual host) that the policy is in [default: /]
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write SETTING=VALUE, such as message-ttl=5m")?;
    Ok((key.trim().to_ascii_lowercase().replace('_', "-"), value.into()))
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (changed, done) = match self {
            Self::List { cell } => {
                return describe::list(
                    format,
                    &client.ask(&routes::LIST_POLICIES, &[], &InCell { cell }).await?,
                    table,
                );
            }
            Self::Set {
                policy: PolicyName { name, operator, cell, consent },
                pattern,
                settings,
                apply_to,
                priority,
                dry_run,
            } => {
                let settings =
                    settings.into_iter().map(|(key, value)| (key, value.into())).collect();
                let policy = QueuePolicyView {
                    name,
                    cell,
                    is_operator_policy: operator,
                    pattern,
                    apply_to,
                    priority,
                    settings,
                };
                let save = async |confirm| {
                    let query =
                        ChangeQuery { cell: None, dry_run: Some(dry_run), confirm: Some(confirm) };
                    client.call(&routes::SAVE_POLICY, &[], &query, &policy).await
                };
                let changed: Changed = consent.confirmed(save).await?;
                let done = format!(
                    "The policy {:?} {} {}.",
                    policy.name,
                    if dry_run { "would be" } else { "is" },
                    changed.effect
                );
                (changed, done)
            }
            Self::Delete(PolicyName { name, operator, cell, consent }) => {
                let delete = async |confirm| {
                    let query = PolicyRemovalQuery {
                        cell: cell.clone(),
                        is_operator_policy: Some(operator),
                        confirm: Some(confirm),
                    };
                    client.ask(&routes::DELETE_POLICY, &[&name], &query).await
                };
                (consent.confirmed(delete).await?, format!("Deleted the policy {name:?}."))
            }
        };
        format.confirm(&changed, &done)?;
        changed.notes.iter().for_each(note);
        Ok(())
    }
}

fn table(policies: &[QueuePolicyView]) -> Table<7> {
    let row = |it: &QueuePolicyView| {
        let spell = |(key, value): (&String, &serde_json::Value)| {
            format!("{key}={}", value.as_str().map_or(value.to_string(), Into::into))
        };
        [
            it.name.clone(),
            if it.is_operator_policy { "operator" } else { "plain" }.into(),
            it.pattern.clone(),
            it.apply_to.clone().unwrap_or_default(),
            it.priority.to_string(),
            Vec::from_iter(it.settings.iter().map(spell)).join(" "),
            it.cell.clone().unwrap_or_default(),
        ]
    };
    Table::new(
        ["NAME", "KIND", "PATTERN", "APPLY-TO", "PRIORITY", "SETTINGS", "CELL"],
        policies.iter().map(row),
    )
}
