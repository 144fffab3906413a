//! The top of the command line: picks the command and runs it.

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::client::{Client, Endpoint};
use crate::commands::completions;
use crate::commands::{
    cell, explain, filter, group, peek, queue, receive, redrive, send, top, topology,
};
use crate::output::Format;
use crate::{bench, serve};

const EXAMPLES: &str = r#"Examples:
  fanq demo
  fanq serve
  fanq queue create orders
  fanq group create orders europe --filter ':region = "eu"'
  fanq send orders 'order 17' -a region=eu
  fanq receive orders --group europe"#;

/// A durable message queue in which the broker decides who gets each message
#[derive(Parser)]
#[command(name = "fanq", version, after_help = EXAMPLES, args_override_self = true)]
#[command(max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The server to talk to [default: $FANQ_URL, else http://127.0.0.1:7780]
    #[arg(long, global = true, display_order = 100)]
    url: Option<String>,

    /// Print JSON instead of a table
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Serve(Box<serve::Settings>),
    Demo(serve::demo::Command),
    #[command(flatten)]
    Client(ClientCommand),
    Completions(completions::Command),
}

#[derive(Subcommand)]
enum ClientCommand {
    #[command(subcommand)]
    Queue(queue::Command),
    #[command(subcommand)]
    Group(group::Command),
    #[command(subcommand)]
    Cell(cell::Command),
    Send(send::Command),
    Receive(receive::Command),
    Export(topology::Export),
    Apply(topology::Apply),
    Peek(peek::Command),
    Explain(explain::Command),
    #[command(subcommand)]
    Filter(filter::Command),
    Redrive(redrive::Command),
    Top(top::Command),
    Bench(bench::Command),
}

pub(crate) fn run() -> Result<()> {
    // Hidden namesakes keep the client's global options out of the server's help.
    let command = Cli::command().mut_subcommand("serve", |serve| {
        serve
            .arg(Arg::new("url").long("url").hide(true))
            .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).hide(true))
    });
    let matches = command.get_matches();
    let Cli { command, url, json } = Cli::from_arg_matches(&matches)?;
    match (command, matches.subcommand()) {
        (Command::Serve(_), Some((_, flags))) => {
            ensure!(url.is_none(), "--url is for clients; the server listens where --http says");
            ensure!(!json, "--json is for clients; for logs in JSON use --log-format json");
            serve::run(serve::Settings::gather(flags)?)
        }
        (Command::Client(command), given) => {
            if let (ClientCommand::Bench(bench), Some((_, flags))) = (&command, given) {
                bench.check(flags)?;
            }
            let client = Client::new(Endpoint::choose(url)?);
            let format = if json { Format::Json } else { Format::Table };
            // The worker hears signals while this thread is blocked on a full pipe.
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?;
            runtime.block_on(command.run(client, format))
        }
        (Command::Demo(demo), _) => demo.run(),
        (Command::Completions(completions), _) => completions.run(Cli::command()),
        (Command::Serve(_), None) => bail!("name a command; `fanq --help` lists them"),
    }
}

impl ClientCommand {
    async fn run(self, mut client: Client, format: Format) -> Result<()> {
        match self {
            Self::Queue(command) => command.run(&mut client, format).await,
            Self::Group(command) => command.run(&mut client, format).await,
            Self::Cell(command) => command.run(&mut client, format).await,
            Self::Send(command) => command.run(&mut client, format).await,
            Self::Receive(command) => command.run(&mut client, format).await,
            Self::Export(command) => command.run(&mut client, format).await,
            Self::Apply(command) => command.run(&mut client, format).await,
            Self::Peek(command) => command.run(&mut client, format).await,
            Self::Explain(command) => command.run(&mut client, format).await,
            Self::Filter(command) => command.run(&mut client, format).await,
            Self::Redrive(command) => command.run(&mut client, format).await,
            Self::Top(command) => command.run(&mut client, format).await,
            Self::Bench(command) => command.run(&mut client, format).await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_options_of_any_command_collide() {
        Cli::command().debug_assert();
    }
}
