//! `fanq export` and `fanq apply`: carry a topology file to and from the server, which judges it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use fanq_client::types::{ApplyTopology, Nothing, SettingChange, TopologyChange};
use fanq_client::{Client, ClientError, routes};
use fanq_model::DEFAULT_CELL;
use fanq_model::text::{read_text, read_text_from};
use http::StatusCode;

use crate::output::{self, Format, printable};
use crate::terminal::{Consent, with_spinner};

/// Print the cells, queues, groups, exchanges and bindings as TOML
#[derive(Args)]
#[command(after_help = "Examples:
  fanq export > topology.toml
  fanq export | fanq apply - --url http://localhost:8080")]
pub(crate) struct Export {}

impl Export {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let file = with_spinner("exporting", client.ask(&routes::EXPORT, &[], &Nothing {})).await?;
        if file.toml.is_empty() && format == Format::Table {
            output::note("There is nothing to export.");
        }
        format.print(&file, |file| file.toml.clone())
    }
}

/// Create and update what a TOML file describes; nothing is deleted
#[derive(Args)]
#[command(after_help = "Examples:
  fanq apply topology.toml --dry-run
  fanq apply topology.toml")]
pub(crate) struct Apply {
    /// A file such as `fanq export` prints, or - for standard input
    file: PathBuf,

    /// Check the file and print the plan, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    consent: Consent,
}

impl Apply {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (name, text) = match self.file == Path::new("-") {
            true => ("standard input".to_owned(), read_text_from(io::stdin())),
            false => (self.file.display().to_string(), read_text(&self.file)),
        };
        let (text, client) =
            (text.map_err(|cause| anyhow!("cannot read {name}: {cause}"))?, client.untimed());
        let apply = async |confirm| {
            let asked = ApplyTopology {
                toml: text.clone(),
                dry_run: Some(self.dry_run),
                confirm: Some(confirm),
            };
            with_spinner("applying", client.call(&routes::APPLY, &[], &Nothing {}, &asked)).await
        };
        let plan = match self.consent.confirmed(apply).await {
            Err(mistake)
                if mistake
                    .downcast_ref()
                    .is_some_and(|it: &ClientError| it.has_status(StatusCode::BAD_REQUEST)) =>
            {
                bail!("{name}, {mistake}")
            }
            plan => plan?,
        };
        format.print(&plan, |plan| plan.changes.iter().map(show).collect::<String>())?;
        if text.trim().is_empty() {
            // As a failed export leaves it, which must not pass for a server that is up to date.
            output::note(format_args!("Nothing to apply: {name} is empty."));
        } else if format == Format::Table {
            output::note(summary(plan.changes.len(), self.dry_run));
        }
        Ok(())
    }
}

fn show(TopologyChange { action, kind, cell, name, settings, notes }: &TopologyChange) -> String {
    let mut heading = format!("{action} {kind} {name}");
    if kind != "cell" && cell != DEFAULT_CELL {
        heading += &format!(" in cell {cell}");
    }
    let detail = |SettingChange { key, from, to }: &SettingChange| {
        let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("unset"));
        match action.as_str() {
            "create" => format!("  {key} = {to}"),
            _ => format!("  {key}: {from} -> {to}"),
        }
    };
    let lines = [heading]
        .into_iter()
        .chain(settings.iter().map(detail))
        .chain(notes.iter().map(|it| format!("  {it}")));
    lines.map(|line| printable(&line).into_owned() + "\n").collect()
}

fn summary(count: usize, dry_run: bool) -> String {
    let changes = if count == 1 { "1 change".to_owned() } else { format!("{count} changes") };
    match (count, dry_run) {
        (0, _) => "Nothing to change: the server has all that the file describes.".to_owned(),
        (_, true) => format!("Would make {changes}. Nothing was changed."),
        (_, false) => format!("Made {changes}."),
    }
}
