//! `fanq bench`: measures a server, and verifies every message on the way.
//!
//! Only a driver, such as `rest`, knows a protocol. It reports to a [`Run`].

mod amqp;
mod bodies;
mod ledger;
mod report;
mod rest;
mod timings;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Id, ValueEnum, value_parser};
use fanq_client::Client;
use fanq_model::Limits;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tokio::task::JoinSet;

use self::bodies::{Alphabet, Bodies};
use self::ledger::{Faults, Ledger};
use self::report::Report;
use self::timings::Timings;
use crate::output::Format;
use crate::signals::Stop;
use crate::units::Size;

const EXAMPLES: &str = "Examples:
  fanq bench
  fanq bench rest --messages 200000 --size 4KiB --batch 20 --connections 32 --json
  fanq bench amqp --scenario tags
  fanq bench amqp --amqp amqp://me:secret@rabbit.example --queue-type quorum --rate 5000
  fanq bench amqp --publish-only --queue backlog --messages 10000000";

/// Measure a server's throughput and latency, and verify every message
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    /// The protocol to drive
    #[arg(default_value = "rest")]
    protocol: Protocol,
    #[command(flatten)]
    workload: Workload,
    /// With --publish-only or --drain: use this queue, created if need be, and keep it
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    queue: Option<String>,
    #[command(flatten)]
    rest: rest::Options,
    #[command(flatten)]
    amqp: amqp::Options,
}

#[derive(Clone, Copy, ValueEnum)]
enum Protocol {
    Rest,
    Amqp,
}

#[derive(Serialize)]
#[serde(tag = "protocol", rename_all = "lowercase")]
enum Driver {
    Rest(rest::Options),
    Amqp(amqp::Options),
}

#[derive(Args, Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
struct Workload {
    /// How many messages to send
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    #[arg(value_parser = value_parser!(u64).range(1..=4_000_000_000))]
    messages: u64,
    /// The size of each body
    #[arg(long, default_value = "256", value_parser = body_size)]
    size: u64,
    /// Receive nothing
    #[arg(long)]
    publish_only: bool,
}

impl Command {
    /// Refuses an option that the chosen protocol would ignore.
    pub(crate) fn check(&self, given: &ArgMatches) -> Result<()> {
        let (other, group) = match self.protocol {
            Protocol::Rest => ("amqp", "amqp-options"),
            Protocol::Amqp => ("rest", "rest-options"),
        };
        let typed = |id: &&Id| given.value_source(id.as_str()) == Some(ValueSource::CommandLine);
        match given.get_many::<Id>(group).into_iter().flatten().find(typed) {
            Some(id) => bail!("--{} is for `fanq bench {other}`", id.as_str().replace('_', "-")),
            None => Ok(()),
        }
    }

    pub(crate) async fn run(self, client: &Client, format: Format) -> Result<()> {
        let Self { protocol, workload, queue, rest, amqp } = self;
        let kept = queue.as_deref();
        ensure!(
            kept.is_none() || workload.publish_only || amqp.drain,
            "--queue goes with --publish-only or --drain; other runs make a queue of their own"
        );
        let (run, driver) = match protocol {
            Protocol::Rest => (rest::run(client, workload, rest, kept).await?, Driver::Rest(rest)),
            Protocol::Amqp => (amqp::run(client, workload, &amqp, kept).await?, Driver::Amqp(amqp)),
        };
        let report = Report::new(driver, &run);
        let printed = format.print(&report, Report::to_string);
        // A closed pipe must not hide the verdict.
        match report.faults {
            Some(faults) if faults != Faults::default() => bail!("verification failed: {faults}"),
            _ => printed,
        }
    }
}

/// What the tasks of one run share.
struct Run {
    workload: Workload,
    bodies: Bodies,
    ledger: Ledger,
    timings: Timings,
}

impl Run {
    /// Each message is due to arrive `copies` times.
    fn start(
        workload: Workload,
        copies: u64,
        alphabet: Alphabet,
        operations: &[&'static str],
    ) -> Arc<Self> {
        let bodies = Bodies::new(workload.size as usize, alphabet);
        let ledger = Ledger::new(workload.messages, copies);
        Arc::new(Self { workload, bodies, ledger, timings: Timings::start(operations) })
    }

    /// Waits for the tasks, with a progress bar if standard error is a terminal. The first failure
    /// or a signal ends them all.
    async fn finish(&self, mut tasks: JoinSet<Result<()>>, stop: &mut Stop) -> Result<()> {
        let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len}, {eta} left")?;
        let progress = ProgressBar::new(self.workload.messages)
            .with_style(style)
            .with_finish(ProgressFinish::AndClear);
        let mut redraw = tokio::time::interval(Duration::from_millis(200));
        loop {
            tokio::select! {
                ended = tasks.join_next() => match ended {
                    Some(outcome) => outcome??,
                    None => return Ok(()),
                },
                _ = redraw.tick() => progress.set_position(self.done()),
                () = stop.requested() => bail!("interrupted after {} messages", self.done()),
            }
        }
    }

    fn done(&self) -> u64 {
        let Self { workload, ledger, .. } = self;
        if workload.publish_only { ledger.confirmed() } else { ledger.deleted() / ledger.copies() }
    }
}

fn scratch_name() -> String {
    format!("fanq-bench-{:08x}", fastrand::u32(..))
}

fn body_size(text: &str) -> Result<u64, String> {
    let (least, most) = (bodies::NUMBER_DIGITS as u64, Limits::MESSAGE_BYTES_CEILING.into());
    Size::parse_within(text, least, most).map(|size| size.0)
}
