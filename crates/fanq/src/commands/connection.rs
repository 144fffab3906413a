//! `fanq connection`: lists and closes the connections of AMQP and STOMP clients.

use anyhow::{Result, ensure};
use clap::{ArgGroup, Subcommand};
use fanq_client::types::{CloseConnections, ConnectionView, InCell};
use fanq_client::{Client, routes};

use super::describe;
use crate::output::Format;
use crate::table::{Table, or_dash};

/// List and close the connections of AMQP and STOMP clients
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq connection list
  fanq connection close 10.0.0.7:51234")]
pub(crate) enum Command {
    /// List the connections, the oldest first
    #[command(after_help = "Examples:
  fanq connection list")]
    List {
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
    },
    /// Close a connection, or all of a user's; their unacknowledged messages return
    #[command(group = ArgGroup::new("which").required(true).multiple(true), after_help = "Examples:
  fanq connection close 10.0.0.7:51234
  fanq connection close --of-user billing --reason 'bad deploy'")]
    Close {
        /// The client's address and port, as the list shows them
        #[arg(group = "which")]
        address: Option<String>,
        /// Those that this user has opened
        #[arg(long, value_name = "NAME", group = "which")]
        of_user: Option<String>,
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
        /// What the clients are told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let connections = match self {
            Self::List { cell } => {
                client.ask(&routes::LIST_CONNECTIONS, &[], &InCell { cell }).await?
            }
            Self::Close { address, of_user: user, cell, reason } => {
                let which = CloseConnections { address, user, reason };
                let closed =
                    client.call(&routes::CLOSE_CONNECTIONS, &[], &InCell { cell }, &which).await?;
                ensure!(
                    !closed.items.is_empty(),
                    "there is no such connection; `fanq connection list` shows those that are open"
                );
                closed
            }
        };
        describe::list(format, &connections, table)
    }
}

fn table(connections: &[ConnectionView]) -> Table<9> {
    let row = |it: &ConnectionView| {
        [
            it.address.clone(),
            format!("{}{}", it.protocol, if it.has_tls { ", TLS" } else { "" }),
            or_dash(&it.user),
            it.cell.clone(),
            it.channels.to_string(),
            it.consumers.to_string(),
            it.unacknowledged_messages.to_string(),
            it.time_connected.clone(),
            or_dash(&it.client),
        ]
    };
    let heading = [
        "ADDRESS",
        "PROTOCOL",
        "USER",
        "CELL",
        "CHANNELS",
        "CONSUMERS",
        "UNACKED",
        "SINCE",
        "CLIENT",
    ];
    Table::new(heading, connections.iter().map(row))
}
