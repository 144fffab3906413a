//! `fanq cell`: creates, lists, moves and deletes cells.

use anyhow::Result;
use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use crate::client::Client;
use crate::output::Format;
use crate::table::Table;

/// Create, list, move and delete cells, which are AMQP's virtual hosts
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq cell create staging
  fanq cell list")]
pub(crate) enum Command {
    /// Create a cell: a set of queues and exchanges with a journal of its own
    #[command(after_help = "Examples:
  fanq cell create staging
  fanq queue create orders --cell staging")]
    Create {
        /// The new cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// In a cluster: keep its journal in this PostgreSQL database, not in the cluster's own.
        /// The password comes from each node's password file
        #[arg(long, value_name = "URL")]
        database: Option<String>,
    },
    /// Change the URL of a cell's own database, as for a new host or user
    #[command(after_help = "Examples:
  fanq cell update staging --database postgres://fanq@db3,db4/staging")]
    Update {
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The database that holds its journal, since nothing is copied. The password comes from
        /// each node's password file
        #[arg(long, value_name = "URL")]
        database: String,
    },
    /// Hand a cell to another node of the cluster, where it stays until that node stops
    #[command(after_help = "Examples:
  fanq cell move staging 10.0.0.6:7780")]
    Move {
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The node's name, as `fanq cluster status` shows it
        node: String,
    },
    /// Have a cluster make a compartment's new queues in this cell
    #[command(after_help = "Examples:
  fanq cell assign staging ocid1.compartment.oc1..staging")]
    Assign {
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The compartment's id
        compartment: String,
    },
    /// List the cells, with the number of queues in each
    #[command(after_help = "Examples:
  fanq cell list")]
    List,
    /// Delete a cell with its queues, exchanges and messages, without asking
    #[command(after_help = "Examples:
  fanq cell delete staging")]
    Delete {
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
    },
}

impl Command {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        match self {
            Self::Create { name, database } => {
                let cell = client.create_cell(&name, database.as_deref()).await?;
                format.confirm(&cell, &format!("Created the cell {name:?}."))
            }
            Self::Update { name, database } => {
                client.change_cell(&name, &database).await?;
                format.confirm(&json!({ "name": name }), &format!("Updated the cell {name:?}."))
            }
            Self::Move { name, node } => {
                client.act_on_cell(&name, "move", &json!({ "node": node })).await?;
                let done = format!("The node {node:?} serves the cell {name:?}.");
                format.confirm(&json!({ "name": name, "node": node }), &done)
            }
            Self::Assign { name, compartment } => {
                client
                    .act_on_cell(&name, "assign", &json!({ "compartmentId": compartment }))
                    .await?;
                let done = format!("New queues of {compartment:?} go to the cell {name:?}.");
                format.confirm(&json!({ "name": name, "compartmentId": compartment }), &done)
            }
            Self::List => format.print(&client.cells().await?, |cells| {
                let rows = cells.iter().map(|cell| [cell.name.clone(), cell.queues.to_string()]);
                Table::new(["NAME", "QUEUES"], rows)
            }),
            Self::Delete { name } => {
                client.delete_cell(&name).await?;
                format.confirm(&json!({ "name": name }), &format!("Deleted the cell {name:?}."))
            }
        }
    }
}
