//! One message's way through the worker: its command runs, and its exit status settles it.
//!
//! Invariant: a message is deleted only after its command has exited with 0.

use std::pin::pin;

use anyhow::{Error, anyhow};
use fanq_client::types::Message;

use super::lease::Lease;
use super::shell::Shell;
use crate::output::note;
use crate::units::Seconds;

const LONGEST_REST: Seconds = Seconds(300);
/// What a shell exits with for a program that it may not run, or cannot find.
const NOT_RUNNABLE: [i32; 2] = [126, 127];

pub(super) enum Ending {
    Succeeded,
    Failed,
    /// It failed as a mistyped command does.
    NotRunnable(Error),
    /// The next message would fare no better.
    Fatal(Error),
}

pub(super) async fn run(shell: &Shell, message: Message, lease: &Lease) -> Ending {
    let (id, deliveries) = (message.id, message.delivery_count.unwrap_or(1));
    let mut command = pin!(shell.run(message));
    let (status, renewals) = tokio::select! {
        status = &mut command => (status, None),
        refusal = lease.keep(id) => (command.await, Some(refusal)),
    };
    let rest = rest_after(deliveries);
    let (ending, settled) = match status {
        Ok(status) if status.success() => (Ending::Succeeded, lease.delete().await),
        Ok(status) => {
            note(format_args!(
                "warning: message {id} failed on delivery {deliveries} ({status}), and goes back in {rest}"
            ));
            let ending = match status.code().filter(|code| NOT_RUNNABLE.contains(code)) {
                Some(code) => Ending::NotRunnable(anyhow!(
                    "the command exited with {code}, as for a program that is missing or not \
                     executable, so no more messages were taken; check --exec and PATH"
                )),
                None => Ending::Failed,
            };
            (ending, lease.extend(rest).await)
        }
        Err(cause) => (Ending::Fatal(cause), lease.extend(Seconds(0)).await),
    };
    match (settled, renewals) {
        (Err(cause), _) => Ending::Fatal(anyhow!("message {id} will come again: {cause}")),
        (Ok(_), Some(cause)) => Ending::Fatal(anyhow!("cannot extend a lease: {cause}")),
        (Ok(Some(why)), None) if matches!(ending, Ending::Succeeded) => {
            note(format_args!("warning: message {id} was not deleted, and may come again: {why}"));
            ending
        }
        (Ok(_), None) => ending,
    }
}

/// Handed back at once, a message would be first in line, and use up its deliveries in an instant.
fn rest_after(deliveries: u32) -> Seconds {
    Seconds(2u32.saturating_pow(deliveries.saturating_sub(1)).min(LONGEST_REST.0))
}
