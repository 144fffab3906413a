//! `fanq bench`: measures a server, and verifies every message on the way.
//!
//! Only a driver, such as `rest`, knows a protocol. It reports to a [`Run`].

mod bodies;
mod ledger;
mod report;
mod rest;
mod timings;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum, value_parser};
use fanq_engine::Limits;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tokio::task::JoinSet;

use self::bodies::Bodies;
use self::ledger::{Faults, Ledger};
use self::report::Report;
use self::timings::Timings;
use crate::client::Client;
use crate::output::Format;
use crate::signals::Stop;
use crate::units::Size;

/// Each connection builds a whole batch in memory.
const LARGEST_BATCH: Size = Size(256 << 20);

const EXAMPLES: &str = "Examples:
  fanq bench
  fanq bench rest --messages 200000 --size 4KiB --batch 20 --connections 32 --json
  fanq bench --publish-only --queue backlog --messages 10000000";

/// Measure a server's throughput and latency, and verify every message
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Command {
    /// The protocol to drive
    #[arg(default_value = "rest")]
    protocol: Protocol,
    #[command(flatten)]
    workload: Workload,
    /// With --publish-only: fill this queue, created if need be, and keep it
    #[arg(long, value_name = "NAME", requires = "publish_only")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    queue: Option<String>,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    Rest,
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
    /// Messages in each call
    #[arg(long, value_name = "N", default_value_t = 100)]
    #[arg(value_parser = value_parser!(u64).range(1..=100_000))]
    batch: u64,
    /// Connections in all; a third of them publish and the rest consume
    #[arg(long, value_name = "N", default_value_t = 24)]
    #[arg(value_parser = value_parser!(u64).range(1..=10_000))]
    connections: u64,
    /// Publish on every connection, and receive nothing
    #[arg(long)]
    publish_only: bool,
}

impl Command {
    pub(crate) async fn run(self, client: &mut Client, format: Format) -> Result<()> {
        let Self { protocol, workload, queue } = self;
        ensure!(
            workload.publish_only || workload.connections > 1,
            "--connections must be at least 2: one to publish and one to consume"
        );
        ensure!(
            workload.batch.min(workload.messages) * workload.size <= LARGEST_BATCH.0,
            "a batch would be over {LARGEST_BATCH}; lower --batch or --size"
        );
        let run = match protocol {
            Protocol::Rest => rest::run(client, workload, queue.as_deref()).await?,
        };
        let report = Report::new(protocol, &run);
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
    fn start(workload: Workload, operations: &[&'static str]) -> Arc<Self> {
        let bodies = Bodies::new(workload.messages, workload.size as usize);
        let ledger = Ledger::new(workload.messages);
        Arc::new(Self { workload, bodies, ledger, timings: Timings::start(operations) })
    }

    /// Waits for the tasks, with a progress bar if standard error is a terminal. The first failure
    /// or a signal ends them all.
    async fn finish(&self, mut tasks: JoinSet<Result<()>>, mut stop: Stop) -> Result<()> {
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
        if self.workload.publish_only { self.ledger.confirmed() } else { self.ledger.deleted() }
    }
}

fn body_size(text: &str) -> Result<u64, String> {
    let (least, most) = (bodies::NUMBER_DIGITS as u64, Limits::MESSAGE_BYTES_CEILING.into());
    Size::parse_within(text, least, most).map(|size| size.0)
}
