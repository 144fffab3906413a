//! `fanq replay`: gives a group the messages of a span of time once more.

use anyhow::Result;
use clap::Args;
use fanq_client::types::Replay;
use fanq_client::{Client, routes};
use fanq_model::text::counted;
use fanq_model::units::Moment;

use super::filter::check_syntax;
use super::queue_name::QueueName;
use crate::output::Format;

const EXAMPLES: &str = r#"Examples:
  fanq replay orders --group billing --since 2h --dry-run
  fanq replay orders --group billing --since 2027-01-02T09:00:00Z --until 2027-01-02T09:30:00Z
  fanq replay orders --group billing --since 7d --filter ':order = 17'"#;

/// Give a group the messages that its queue still has anywhere, and that the group has not
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The group's name or OCID [default: the primary group]
    #[arg(long)]
    group: Option<String>,
    /// The earliest publish: a time in RFC 3339, or a duration ago such as 2h
    #[arg(long, value_name = "TIME", value_parser = checked_time, allow_hyphen_values = true)]
    since: String,
    /// The latest publish [default: now]
    #[arg(long, value_name = "TIME", value_parser = checked_time, allow_hyphen_values = true)]
    until: Option<String>,
    /// Only the messages that match this as well as the group's own filter
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
}

/// It stays text, since a duration counts back from the server's clock.
fn checked_time(text: &str) -> Result<String, String> {
    Moment::parse(text).map(|_| text.into()).map_err(|why| format!("it {why}"))
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { queue, group, since, until, filter, dry_run } = self;
        check_syntax(filter.as_deref())?;
        let replay = Replay { consumer_group_id: group, since, until, filter };
        let done = queue.work(client, &routes::REPLAY, &replay, dry_run).await?;
        let (verb, count) =
            (if dry_run { "Would replay" } else { "Replayed" }, counted(done.replayed, "message"));
        let sentence = format!("{verb} {count} published from {} to {}.", done.since, done.until);
        format.report(&done, &sentence, &done.notes)
    }
}
