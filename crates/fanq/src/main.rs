//! The `fanq` binary: the server, and the commands that talk to one.

mod bench;
mod cli;
mod commands;
mod connection;
mod data;
mod output;
mod password;
mod serve;
mod signals;
mod table;
mod terminal;
mod units;

use std::process::ExitCode;

use fanq_client::ClientError;
use fanq_client::types::ErrorBody;
use fanq_filter::ParseError;

use crate::output::OutputError;

/// Messages are made on one thread and freed on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    abort_on_panic();
    let Err(error) = cli::run() else {
        return ExitCode::SUCCESS;
    };
    // The reader has all that it wanted, as with `fanq queue list | head -1`.
    if let Some(OutputError::Closed) = error.downcast_ref() {
        return ExitCode::SUCCESS;
    }
    match error.downcast_ref::<ParseError>() {
        Some(bad_filter) => bad_filter.render().lines().for_each(output::note),
        None => match error.downcast_ref() {
            Some(ClientError::Refused {
                body: ErrorBody { setting: Some(name), message, .. },
                ..
            }) => {
                // The field's name says in which unit the server counts.
                let flag =
                    if name.ends_with("name") { String::new() } else { format!("--{name}: ") };
                output::note(format_args!("error: {flag}{message}"));
            }
            _ => output::note(format_args!("error: {error}")),
        },
    }
    ExitCode::FAILURE
}

/// A published crate loses the workspace's profile, and a broken invariant must stop every thread.
fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort()
    }));
}
