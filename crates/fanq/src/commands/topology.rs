//! `fanq export` and `fanq apply`: carry a topology file to and from the server, which judges it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use fanq_broker::DEFAULT_CELL;
use hyper::StatusCode;

use crate::client::Client;
use crate::client::topology::{Change, Setting};
use crate::output::{self, Format, printable};

/// Print the cells, queues, groups, exchanges and bindings as TOML
#[derive(Args)]
#[command(after_help = "Examples:
  fanq export > topology.toml
  fanq export | fanq apply - --url http://localhost:8080")]
pub(crate) struct Export {}

impl Export {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let file = client.export().await?;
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
}

impl Apply {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let (name, text) = match self.file == Path::new("-") {
            true => ("standard input".to_owned(), io::read_to_string(io::stdin())),
            false => (self.file.display().to_string(), fs::read_to_string(&self.file)),
        };
        let text = text.map_err(|cause| match cause.kind() {
            io::ErrorKind::InvalidData => anyhow!("{name} is not UTF-8; save it as that"),
            _ => anyhow!("cannot read {name}: {cause}"),
        })?;
        let plan = match client.apply(&text, self.dry_run).await {
            Err(mistake) if mistake.has_status(StatusCode::BAD_REQUEST) => {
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

fn show(Change { action, kind, cell, name, settings }: &Change) -> String {
    let mut heading = format!("{action} {kind} {name}");
    if kind != "cell" && cell != DEFAULT_CELL {
        heading += &format!(" in cell {cell}");
    }
    let detail = |Setting { key, from, to }: &Setting| {
        let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("unset"));
        match action.as_str() {
            "create" => format!("  {key} = {to}"),
            _ => format!("  {key}: {from} -> {to}"),
        }
    };
    let lines = [heading].into_iter().chain(settings.iter().map(detail));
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
