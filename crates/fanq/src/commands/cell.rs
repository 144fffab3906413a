//! `fanq cell`: creates, lists and deletes cells.

use anyhow::Result;
use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use serde_json::json;

use crate::client::Client;
use crate::output::Format;
use crate::table::Table;

/// Create, list and delete cells, which are AMQP's virtual hosts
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
            Self::Create { name } => {
                let cell = client.create_cell(&name).await?;
                format.confirm(&cell, &format!("Created the cell {name:?}."))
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
