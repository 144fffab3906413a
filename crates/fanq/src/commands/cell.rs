//! `fanq cell`: creates, lists, moves and deletes cells.

use anyhow::Result;
use clap::Subcommand;
use clap::builder::NonEmptyStringValueParser;
use fanq_client::types::List;
use fanq_client::types::{
    ActivityQuery, Assignment, CellChange, CellMove, GroupActivity, NewCell, Nothing,
};
use fanq_client::{Client, routes};
use fanq_model::text::counted;
use serde_json::json;

use crate::output::Format;
use crate::table::Table;
use crate::terminal::{Consent, with_spinner};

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
    /// Change a cell's default queue type, or the URL of its own database
    #[command(group = clap::ArgGroup::new("change").required(true), after_help = "Examples:
  fanq cell update staging --default-queue-type quorum
  fanq cell update staging --database postgres://fanq@db3,db4/staging")]
    Update {
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// The database that holds its journal, since nothing is copied. The password comes from
        /// each node's password file
        #[arg(long, value_name = "URL", group = "change")]
        database: Option<String>,
        /// What an AMQP declare makes if it names no type
        #[arg(long, value_name = "classic|quorum", group = "change")]
        default_queue_type: Option<String>,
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
    /// Delete a cell with its queues, exchanges and messages; on a terminal it asks first
    #[command(after_help = "Examples:
  fanq cell delete staging")]
    Delete {
        #[command(flatten)]
        consent: Consent,
        /// The cell's name
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
    },
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let none = &Nothing {};
        match self {
            Self::Create { name, database } => {
                let cell = with_spinner(
                    "creating",
                    client.call(&routes::CREATE_CELL, &[], none, &NewCell { name, database }),
                )
                .await?;
                format.confirm(&cell, &format!("Created the cell {:?}.", cell.name))
            }
            Self::Update { name, database, default_queue_type } => {
                with_spinner(
                    "changing",
                    client.call(
                        &routes::CHANGE_CELL,
                        &[&name],
                        none,
                        &CellChange { database, default_queue_type },
                    ),
                )
                .await?;
                format.confirm(&json!({ "name": name }), &format!("Updated the cell {name:?}."))
            }
            Self::Move { name, node } => {
                let (done, to) =
                    (format!("The node {node:?} serves the cell {name:?}."), CellMove { node });
                with_spinner("moving", client.call(&routes::MOVE_CELL, &[&name], none, &to))
                    .await?;
                format.confirm(&json!({ "name": name, "node": to.node }), &done)
            }
            Self::Assign { name, compartment } => {
                client
                    .call(
                        &routes::ASSIGN,
                        &[&name],
                        none,
                        &Assignment { compartment_id: compartment.clone() },
                    )
                    .await?;
                let done = format!("New queues of {compartment:?} go to the cell {name:?}.");
                format.confirm(&json!({ "name": name, "compartmentId": compartment }), &done)
            }
            Self::List => super::describe::list(
                format,
                &client.ask(&routes::LIST_CELLS, &[], none).await?,
                |cells| {
                    Table::new(
                        ["NAME", "QUEUES"],
                        cells.iter().map(|cell| [cell.name.clone(), cell.queues.to_string()]),
                    )
                },
            ),
            Self::Delete { name, consent } => {
                let what = format!(
                    "the cell {name:?}{}",
                    contents(client, &name, consent.is_to_be_asked()).await
                );
                if consent.is_to_be_asked() {
                    crate::terminal::ask(&format!("Delete {what}?"))?;
                }
                with_spinner("deleting", client.ask(&routes::DELETE_CELL, &[&name], none)).await?;
                format.confirm(&json!({ "name": name }), &format!("Deleted {what}."))
            }
        }
    }
}

/// Nothing for a cell that cannot be asked, which must still be deletable. A denial is logged, so
/// somebody who signs in is counted for only if it `is_needed`.
async fn contents(client: &Client, cell: &str, is_needed: bool) -> String {
    if client.signs_in() && !is_needed {
        return String::new();
    }
    let query = ActivityQuery { queue_id: None, cell: Some(cell.into()) };
    let Ok(List { items, .. }) = client.ask(&routes::ACTIVITY, &[], &query).await else {
        return String::new();
    };
    let groups = || items.iter().flat_map(|queue| &queue.groups);
    let (live, dead) = (groups().map(GroupActivity::live).sum(), groups().map(|it| it.dead).sum());
    let amounts =
        super::removal::amounts(live, dead, items.iter().map(|queue| queue.unmatched).sum());
    format!(", with {} and {amounts}", counted(items.len() as u64, "queue"))
}
