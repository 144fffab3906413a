//! `fanq exchange`: creates, lists, updates and deletes exchanges.

use anyhow::Result;
use clap::{Args, Subcommand};
use fanq_client::types::{ExchangeView, InCell, NewExchange};
use fanq_client::{Client, routes};
use fanq_model::ExchangeInfo;

use super::describe;
use crate::commands::settings::SettingFlags;
use crate::output::Format;
use crate::table::{Table, or_dash};
use crate::terminal::Consent;

/// Create, list, update and delete exchanges, which route what AMQP clients publish
#[derive(Subcommand)]
#[command(after_help = "Examples:
  fanq exchange create events --type topic
  fanq exchange list")]
pub(crate) enum Command {
    /// Create a durable exchange
    #[command(after_help = "Examples:
  fanq exchange create events --type topic")]
    Create {
        #[command(flatten)]
        exchange: ExchangeName,
        #[command(flatten)]
        settings: SettingFlags<ExchangeInfo, true>,
    },
    /// List the exchanges
    #[command(after_help = "Examples:
  fanq exchange list")]
    List {
        /// Only those in this cell (virtual host)
        #[arg(long, value_name = "NAME")]
        cell: Option<String>,
    },
    /// Change where a message goes that matches no binding
    #[command(after_help = "Examples:
  fanq exchange update events --alternate-exchange unrouted")]
    Update {
        #[command(flatten)]
        exchange: ExchangeName,
        #[command(flatten)]
        settings: SettingFlags<ExchangeInfo, false>,
    },
    /// Delete an exchange with its bindings; on a terminal it asks first
    #[command(after_help = "Examples:
  fanq exchange delete events")]
    Delete {
        #[command(flatten)]
        exchange: ExchangeName,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub(crate) struct ExchangeName {
    /// The exchange's name
    exchange: String,
    /// The cell (virtual host) that the exchange is in [default: /]
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
}

impl Command {
    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let exchange = match self {
            Self::Create { exchange: ExchangeName { exchange: name, cell }, settings } => {
                let new = NewExchange { name, settings: (&settings.named(None)?).into() };
                client.call(&routes::CREATE_EXCHANGE, &[], &InCell { cell }, &new).await?
            }
            Self::List { cell } => {
                return describe::list(
                    format,
                    &client.ask(&routes::LIST_EXCHANGES, &[], &InCell { cell }).await?,
                    table,
                );
            }
            Self::Update { exchange: ExchangeName { exchange, cell }, settings } => {
                let fields = (&settings.change("exchange")?).into();
                client
                    .call(&routes::CHANGE_EXCHANGE, &[&exchange], &InCell { cell }, &fields)
                    .await?
            }
            Self::Delete { exchange: ExchangeName { exchange, cell }, consent } => {
                let query = InCell { cell };
                if consent.is_to_be_asked() {
                    client.ask(&routes::SHOW_EXCHANGE, &[&exchange], &query).await?;
                    crate::terminal::ask(&format!(
                        "Delete the exchange {exchange:?} with its bindings? No message goes."
                    ))?;
                }
                let deleted = client.ask(&routes::DELETE_EXCHANGE, &[&exchange], &query).await?;
                return format.confirm(&deleted, &format!("Deleted the exchange {exchange:?}."));
            }
        };
        format.print(&exchange, |it| table(std::slice::from_ref(it)))
    }
}

fn table(exchanges: &[ExchangeView]) -> Table<5> {
    let row = |ExchangeView { name, cell, durable, settings }: &ExchangeView| {
        let flags =
            ["auto-delete", "internal"].into_iter().filter(|flag| settings.spell(flag) == "true");
        let flags = Vec::from_iter(
            [if *durable { "durable" } else { "transient" }].into_iter().chain(flags),
        );
        let alternate = or_dash(settings.get("alternate-exchange").as_text().unwrap_or_default());
        [or_dash(name), settings.spell("type"), flags.join(","), alternate, cell.clone()]
    };
    Table::new(["NAME", "TYPE", "FLAGS", "ALTERNATE", "CELL"], exchanges.iter().map(row))
}
