//! `fanq erase`: removes messages from every part of a queue, and their bytes from the storage.

use anyhow::{Result, ensure};
use clap::Args;
use fanq_client::types::Erase;
use fanq_client::{Client, routes};
use fanq_model::text::counted;

use super::filter::check_syntax;
use super::queue_name::QueueName;
use crate::output::{Format, note};
use crate::terminal::{Consent, ask};

const EXAMPLES: &str = r#"Examples:
  fanq erase orders --filter ':customer = "acme"' --dry-run
  fanq erase orders --filter ':customer = "acme"'
  fanq erase orders 17 18"#;

/// Remove messages from every group and the history, and their bytes from the storage; on a terminal it asks first
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "fanq erase [OPTIONS] <QUEUE> <ID... | --filter <EXPR>>")]
pub(crate) struct Command {
    #[command(flatten)]
    queue: QueueName,
    /// The messages' ids
    #[arg(value_name = "ID", required_unless_present = "filter", conflicts_with = "filter")]
    ids: Vec<u64>,
    /// The messages that match
    #[arg(long, value_name = "EXPR")]
    filter: Option<String>,
    /// Only count them
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { mut queue, mut ids, filter, dry_run, consent } = self;
        check_syntax(filter.as_deref())?;
        ids.sort_unstable();
        ids.dedup();
        let (name, given) = (queue.queue.clone(), ids.len() as u64);
        let erase = Erase { ids: filter.is_none().then_some(ids), filter };
        if consent.is_to_be_asked() && !dry_run {
            let found = queue.work(client, &routes::ERASE, &erase, true).await?;
            ask(&format!("Erase {} from {name:?} for good?", counted(found.erased, "message")))?;
            // While the person thought, the name may have passed to another queue.
            queue.queue = found.queue_id;
        }
        let done = queue.work(client, &routes::ERASE, &erase, dry_run).await?;
        let (verb, count) =
            (if dry_run { "Would erase" } else { "Erased" }, counted(done.erased, "message"));
        format.report(&done, &format!("{verb} {count} from {name:?}."), &done.notes)?;
        if done.erased < given {
            note(format_args!("The queue has no message for {} of the ids.", given - done.erased));
        }
        ensure!(
            dry_run || done.is_scrubbed,
            "the messages are out of the queue, but not yet off the disk"
        );
        Ok(())
    }
}
