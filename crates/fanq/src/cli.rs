//! The top of the command line: picks the command and runs it.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};
use fanq_client::Client;

use crate::commands::access::{policy, user};
use crate::commands::{
    binding, cell, cluster, completions, connection, erase, exchange, explain, filter, group,
    lease, man, moving, peek, queue, queue_policy, receive, redrive, replay, send, top, topology,
    trace,
};
use crate::connection::Options;
use crate::output::Format;
use crate::{bench, data, serve};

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

    #[command(flatten)]
    options: Options,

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
    #[command(flatten)]
    Data(data::Command),
    User(user::Command),
    Policy(policy::Command),
    Completions(completions::Command),
}

#[derive(Subcommand)]
enum ClientCommand {
    #[command(subcommand)]
    Queue(queue::Command),
    #[command(subcommand)]
    Group(group::Command),
    #[command(subcommand)]
    Exchange(exchange::Command),
    #[command(subcommand)]
    Binding(binding::Command),
    #[command(subcommand)]
    QueuePolicy(queue_policy::Command),
    #[command(subcommand)]
    Connection(connection::Command),
    #[command(subcommand)]
    Cell(cell::Command),
    #[command(subcommand)]
    Cluster(cluster::Command),
    Send(send::Command),
    Receive(receive::Command),
    Ack(lease::Ack),
    Extend(lease::Extend),
    Export(topology::Export),
    Apply(topology::Apply),
    Import(topology::Import),
    Peek(peek::Command),
    Explain(explain::Command),
    #[command(subcommand)]
    Filter(filter::Command),
    Trace(trace::Command),
    Redrive(redrive::Command),
    Replay(replay::Command),
    Move(moving::Command),
    Erase(erase::Command),
    Top(top::Command),
    Bench(bench::Command),
}

fn definition() -> clap::Command {
    // Hidden namesakes keep the client's global options out of the server's help.
    let hidden = |(id, flag): (&'static str, &'static str)| {
        let arg = Arg::new(id).long(flag).hide(true);
        if matches!(id, "oci_config" | "ca_file") {
            arg.value_parser(value_parser!(PathBuf))
        } else {
            arg
        }
    };
    Cli::command().mut_subcommand("serve", |serve| {
        serve
            .args(Options::SIGN_IN.map(hidden))
            .arg(Arg::new("url").long("url").hide(true))
            .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).hide(true))
    })
}

pub(crate) fn run() -> Result<()> {
    // Apart from the definition, because completions would offer even a hidden command.
    let matches = definition().subcommand(man::Command::command()).get_matches();
    if let Some((man::NAME, flags)) = matches.subcommand() {
        return man::Command::from_arg_matches(flags)?.run(definition());
    }
    let Cli { command, options, json } = Cli::from_arg_matches(&matches)?;
    let format = if json { Format::Json } else { Format::Table };
    match (command, matches.subcommand()) {
        (Command::Serve(_), Some((_, flags))) => {
            for (id, flag) in Options::SIGN_IN {
                ensure!(
                    !flags.contains_id(id),
                    "--{flag} is for clients; the server takes --access and --tls-cert"
                );
            }
            ensure!(
                !options.has_url_flag(),
                "--url is for clients; the server listens where --http says"
            );
            ensure!(!json, "--json is for clients; for logs in JSON use --log-format json");
            serve::run(serve::Settings::gather(flags)?)
        }
        (Command::Client(command), given) => {
            if let (ClientCommand::Bench(bench), Some((_, flags))) = (&command, given) {
                bench.check(flags)?;
            }
            let client = options.client()?;
            runtime()?.block_on(command.run(&client, format))
        }
        (Command::Data(command), _) => {
            ensure!(
                !options.has_url_flag(),
                "this command works on files, not through a server; name the directory with --data"
            );
            command.run(format)
        }
        (Command::User(user), _) => runtime()?.block_on(user.run(&options, format)),
        (Command::Policy(policy), _) => runtime()?.block_on(policy.run(&options, format)),
        (Command::Demo(demo), _) => demo.run(),
        (Command::Completions(completions), _) => completions.run(Cli::command()),
        (Command::Serve(_), None) => bail!("name a command; `fanq --help` lists them"),
    }
}

/// The worker hears signals while the main thread is blocked on a full pipe.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}

impl ClientCommand {
    async fn run(self, client: &Client, format: Format) -> Result<()> {
        match self {
            Self::Queue(command) => command.run(client, format).await,
            Self::Group(command) => command.run(client, format).await,
            Self::Exchange(command) => command.run(client, format).await,
            Self::Binding(command) => command.run(client, format).await,
            Self::QueuePolicy(command) => command.run(client, format).await,
            Self::Connection(command) => command.run(client, format).await,
            Self::Import(command) => command.run(client, format).await,
            Self::Cell(command) => command.run(client, format).await,
            Self::Cluster(command) => command.run(client, format).await,
            Self::Send(command) => command.run(client, format).await,
            Self::Receive(command) => command.run(client, format).await,
            Self::Ack(command) => command.run(client, format).await,
            Self::Extend(command) => command.run(client, format).await,
            Self::Export(command) => command.run(client, format).await,
            Self::Apply(command) => command.run(client, format).await,
            Self::Peek(command) => command.run(client, format).await,
            Self::Explain(command) => command.run(client, format).await,
            Self::Filter(command) => command.run(client, format).await,
            Self::Redrive(command) => command.run(client, format).await,
            Self::Trace(command) => command.run(client, format).await,
            Self::Replay(command) => command.run(client, format).await,
            Self::Move(command) => command.run(client, format).await,
            Self::Erase(command) => command.run(client, format).await,
            Self::Top(command) => command.run(client, format).await,
            Self::Bench(command) => command.run(client, format).await,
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
