//! `fanq binding`: creates, lists and deletes bindings.

use anyhow::Result;
use clap::{Args, Subcommand};
use fanq_client::types::{Binding, BindingQuery, InCell};
use fanq_client::{Client, routes};
use serde_json::{Map, Value as Json, json};

use super::{attributes, describe};
use crate::output::Format;
use crate::table::{Table, or_dash};

/// Create, list and delete bindings, by which an exchange routes
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq binding create events orders --key 'order.#'
  fanq binding list")]
pub(crate) enum Command {
    /// Bind a queue or another exchange to an exchange
    #[command(after_help = "Examples:
  fanq binding create events orders --key 'order.#'
  fanq binding create by-region orders -a x-match=any -a region=eu
  fanq binding create events audit --to-exchange")]
    Create(Described),
    /// List the bindings
    #[command(after_help = "Examples:
  fanq binding list --exchange events")]
    List {
        /// Only those from this exchange
        #[arg(long, value_name = "NAME")]
        exchange: Option<String>,
        /// Only those to the queue of this AMQP name
        #[arg(long, value_name = "NAME")]
        queue: Option<String>,
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
    },
    /// Delete a binding, given as it was created
    #[command(after_help = "Examples:
  fanq binding delete events orders --key 'order.#'")]
    Delete(Described),
}

#[derive(Args)]
pub(crate) struct Described {
    /// The exchange that routes
    exchange: String,
    /// The queue's name or OCID, or with --to-exchange an exchange's name
    destination: String,
    /// The destination is an exchange
    #[arg(long)]
    to_exchange: bool,
    /// The routing key, or a topic exchange's pattern
    #[arg(long, default_value = "", hide_default_value = true)]
    key: String,
    /// An argument with a text for its value, as for a headers exchange; may be repeated
    #[arg(short, long = "argument", value_name = "KEY=VALUE", value_parser = attributes::parse)]
    arguments: Vec<(String, String)>,
    /// Arguments as a JSON object, for numbers, booleans, and {} for any value
    #[arg(long, value_name = "JSON", value_parser = |json: &str| serde_json::from_str::<Map<String, Json>>(json))]
    arguments_json: Option<Map<String, Json>>,
    /// The cell (virtual host) that both are in [default: /]
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let (route, done, given) = match self {
            Self::Create(given) => (routes::CREATE_BINDING, "Bound", given),
            Self::Delete(given) => (routes::DELETE_BINDING, "Unbound", given),
            Self::List { exchange, queue, cell } => {
                let query = BindingQuery { cell, exchange, queue };
                return describe::list(
                    format,
                    &client.ask(&routes::LIST_BINDINGS, &[], &query).await?,
                    table,
                );
            }
        };
        let sentence = format!("{done} {:?} -> {:?}.", given.exchange, given.destination);
        let mut arguments = given.arguments_json.unwrap_or_default();
        arguments.extend(
            attributes::by_key(given.arguments)?.into_iter().map(|(key, text)| (key, text.into())),
        );
        let binding = Binding {
            cell: given.cell,
            exchange: given.exchange,
            queue: (!given.to_exchange).then(|| given.destination.clone()),
            to_exchange: given.to_exchange.then_some(given.destination),
            key: given.key,
            arguments,
            arguments_base64: None,
        };
        format.confirm(&client.call(&route, &[], &InCell::default(), &binding).await?, &sentence)
    }
}

fn table(bindings: &[Binding]) -> Table<6> {
    let row = |it: &Binding| {
        let arguments = match &it.arguments_base64 {
            Some(encoded) => format!("(base64) {encoded}"),
            None if it.arguments.is_empty() => String::new(),
            None => json!(it.arguments).to_string(),
        };
        let kind = if it.queue.is_some() { "queue" } else { "exchange" };
        let [destination, cell] = [it.queue.as_ref().or(it.to_exchange.as_ref()), it.cell.as_ref()]
            .map(|it| it.map_or("", |it| it));
        [&it.exchange, destination, kind, &it.key, &arguments, cell].map(or_dash)
    };
    Table::new(
        ["EXCHANGE", "DESTINATION", "KIND", "KEY", "ARGUMENTS", "CELL"],
        bindings.iter().map(row),
    )
}
