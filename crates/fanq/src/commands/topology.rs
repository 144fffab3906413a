//! `fanq export`, `apply` and `import`: carry a file to and from the server, which judges it.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use clap::Args;
use fanq_client::types::{
    ApplyTopology, ImportDefinitions, Nothing, SettingChange, TopologyChange, TopologyPlan,
};
use fanq_client::{Client, ClientError, routes};
use fanq_model::DEFAULT_CELL;
use fanq_model::text::{read_text, read_text_from};
use http::StatusCode;

use crate::output::{self, Format, printable};
use crate::terminal::{Consent, with_spinner};

/// Print the cells, queue policies, queues, groups, exchanges and bindings as TOML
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
        let ((name, text), client) = (read(&self.file)?, client.untimed());
        let apply = async |confirm| {
            let asked = ApplyTopology {
                toml: text.clone(),
                dry_run: Some(self.dry_run),
                confirm: Some(confirm),
            };
            with_spinner("applying", client.call(&routes::APPLY, &[], &Nothing {}, &asked)).await
        };
        let plan = print_plan(&name, self.consent.confirmed(apply).await, format)?;
        if text.trim().is_empty() {
            // As a failed export leaves it, which must not pass for a server that is up to date.
            output::note(format_args!("Nothing to apply: {name} is empty."));
        } else if format == Format::Table {
            output::note(summary(&plan));
        }
        Ok(())
    }
}

/// Create the virtual hosts, users, policies, queues, exchanges and bindings of RabbitMQ's definitions
#[derive(Args)]
#[command(after_help = "Examples:
  fanq import definitions.json --dry-run
  fanq import definitions.json --skip-unsupported")]
pub(crate) struct Import {
    /// A file such as `rabbitmqctl export_definitions` writes, or - for standard input
    file: PathBuf,
    /// Check the file and print the plan, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on without what fanq cannot honour, such as streams, shovels and federation
    #[arg(long)]
    skip_unsupported: bool,
    /// For the file of one virtual host: the cell that it goes to
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Import {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let ((name, json), client) = (read(&self.file)?, client.untimed());
        let import = async |confirm| {
            let asked = ImportDefinitions {
                json: json.clone(),
                cell: self.cell.clone(),
                dry_run: Some(self.dry_run),
                skip_unsupported: Some(self.skip_unsupported),
                confirm: Some(confirm),
            };
            with_spinner("importing", client.call(&routes::IMPORT, &[], &Nothing {}, &asked)).await
        };
        let plan = print_plan(&name, self.consent.confirmed(import).await, format)?;
        plan.notes.iter().for_each(output::note);
        if format == Format::Table {
            output::note(summary(&plan));
        }
        Ok(())
    }
}

/// Its name and its text.
fn read(file: &Path) -> Result<(String, String)> {
    let (name, text) = match file == Path::new("-") {
        true => ("standard input".to_owned(), read_text_from(io::stdin())),
        false => (file.display().to_string(), read_text(file)),
    };
    let text = text.map_err(|cause| anyhow!("cannot read {name}: {cause}"))?;
    Ok((name, text))
}

fn print_plan(file: &str, answer: Result<TopologyPlan>, format: Format) -> Result<TopologyPlan> {
    let is_in_file = |it: &ClientError| it.has_status(StatusCode::BAD_REQUEST);
    let plan = match answer {
        Err(mistake) if mistake.downcast_ref().is_some_and(is_in_file) => {
            bail!("{file}, {mistake}")
        }
        plan => plan?,
    };
    format.print(&plan, |plan| plan.changes.iter().map(show).collect::<String>())?;
    Ok(plan)
}

fn show(TopologyChange { action, kind, cell, name, settings, notes }: &TopologyChange) -> String {
    let mut heading = format!("{action} {kind} {name}");
    if kind != "cell" && ![DEFAULT_CELL, ""].contains(&cell.as_str()) {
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

fn summary(plan: &TopologyPlan) -> String {
    let (count, dry_run) =
        (plan.changes.iter().filter(|it| it.action != "keep").count(), plan.dry_run);
    let changes = if count == 1 { "1 change".to_owned() } else { format!("{count} changes") };
    match (count, dry_run) {
        (0, _) => "Nothing to change: the server has all that the file describes.".to_owned(),
        (_, true) => format!("Would make {changes}. Nothing was changed."),
        (_, false) => format!("Made {changes}."),
    }
}
