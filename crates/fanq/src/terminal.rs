//! Asks the person at a terminal, and shows them that work goes on. A script sees neither.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use fanq_client::ClientError;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::timeout;

use crate::output::printable;

/// Shorter work shows nothing.
const SPINNER_DELAY: Duration = Duration::from_secs(1);

#[derive(Args)]
pub(crate) struct Consent {
    /// Do not ask before removing messages
    #[arg(short, long, display_order = 98)]
    pub(crate) yes: bool,
}

impl Consent {
    pub(crate) fn is_to_be_asked(&self) -> bool {
        !self.yes && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Makes a change that the server refuses if it would remove messages, unless it is confirmed.
    pub(crate) async fn confirmed<T>(
        &self,
        change: impl AsyncFn(bool) -> Result<T, ClientError>,
    ) -> Result<T> {
        match change(self.yes).await {
            Err(ClientError::Refused { body, .. }) if body.code == "ConfirmationRequired" => {
                let reason = body.reason.unwrap_or(body.message);
                ensure!(self.is_to_be_asked(), "{reason}; add --yes to make it all the same");
                ask(&format!("So far {reason}. Make it all the same?"))?;
                Ok(change(true).await?)
            }
            outcome => Ok(outcome?),
        }
    }
}

/// Fails unless the answer is yes.
pub(crate) fn ask(question: &str) -> Result<()> {
    write!(io::stderr(), "{} [y/N] ", printable(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "stopped; nothing was changed"
    );
    Ok(())
}

pub(crate) async fn with_spinner<T>(doing: &'static str, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    if let Ok(done) = timeout(SPINNER_DELAY, &mut work).await {
        return done;
    }
    let style =
        ProgressStyle::with_template("{spinner} {msg} ({elapsed})").expect("a valid template");
    let spinner =
        ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    let spinner = spinner.with_message(doing).with_elapsed(SPINNER_DELAY);
    spinner.enable_steady_tick(Duration::from_millis(100));
    work.await
}
