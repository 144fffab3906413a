//! `fanq cluster`: shows the nodes, and which of them serves each cell.

use anyhow::Result;
use clap::Subcommand;
use fanq_client::types::Nothing;
use fanq_client::{Client, routes};
use fanq_cluster::{CellStatus, GoneNode, NodeStatus, STORED_PASSWORD_ADVICE, Status};

use crate::output::{self, Format};
use crate::table::Table;

/// Look at a cluster of nodes on PostgreSQL
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq cluster status")]
pub(crate) enum Command {
    /// Show the nodes, and which of them serves each cell
    #[command(after_help = "Examples:
  fanq cluster status
  fanq cluster status --json")]
    Status,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let status = client.ask(&routes::CLUSTER, &[], &Nothing {}).await?;
        format.print(&status, |Status { nodes, gone_nodes, cells, .. }| {
            let nodes = nodes.iter().map(node_row).chain(gone_nodes.iter().map(gone_row));
            let nodes = Table::new(["NODE", "STATE", "CELLS", "VERSION"], nodes);
            let headings = ["CELL", "STATE", "NODE", "DATABASE", "COMPARTMENTS"];
            let cells = Table::new(headings, cells.iter().map(|cell| cell_row(cell, &status)));
            format!("{nodes}\n{cells}")
        })?;
        if format == Format::Table {
            for CellStatus { name, problem, has_stored_password, .. } in &status.cells {
                let advice = has_stored_password.then_some(STORED_PASSWORD_ADVICE);
                for remark in problem.as_deref().into_iter().chain(advice) {
                    output::note(format_args!("The cell {name:?}: {remark}"));
                }
            }
            if status.failover_can_lose_data {
                output::note(
                    "The database has no synchronous standby, so a failover can lose messages.",
                );
            }
        }
        Ok(())
    }
}

fn node_row(node: &NodeStatus) -> [String; 4] {
    [node.name.clone(), node.state.word().into(), node.cells.to_string(), node.version.clone()]
}

fn gone_row(node: &GoneNode) -> [String; 4] {
    [node.name.clone(), "gone".into(), "0".into(), node.version.clone()]
}

fn cell_row(cell: &CellStatus, status: &Status) -> [String; 5] {
    let pin = if cell.is_pinned { " (pinned)" } else { "" };
    [
        cell.name.clone(),
        cell.state.word().into(),
        format!("{}{pin}", cell.node.as_deref().unwrap_or("-")),
        cell.database.as_ref().unwrap_or(&status.database).clone(),
        cell.compartments.join(", "),
    ]
}
