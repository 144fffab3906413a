//! States what a run did and measured.

use std::fmt;

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde::Serialize;

use super::ledger::Faults;
use super::timings::Latency;
use super::{Driver, Run, Workload};
use crate::table::Table;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    #[serde(flatten)]
    driver: Driver,
    #[serde(flatten)]
    workload: Workload,
    deliveries: u64,
    seconds: f64,
    messages_per_second: u64,
    deliveries_per_second: u64,
    bytes_per_second: u64,
    client_cpu_seconds: f64,
    /// Absent when nothing was received, and so nothing was verified.
    #[serde(flatten)]
    pub(super) faults: Option<Faults>,
    latencies: Vec<Latency>,
}

impl Report {
    pub(super) fn new(driver: Driver, run: &Run) -> Self {
        let workload = run.workload;
        let seconds = run.timings.elapsed().as_secs_f64();
        let rate = workload.messages as f64 / seconds;
        let (deliveries, faults) = (run.ledger.deleted(), run.ledger.faults());
        Self {
            driver,
            workload,
            deliveries,
            seconds,
            messages_per_second: rate as u64,
            deliveries_per_second: (deliveries as f64 / seconds) as u64,
            bytes_per_second: (rate * workload.size as f64) as u64,
            client_cpu_seconds: run.timings.cpu().as_secs_f64(),
            faults: (!workload.publish_only).then_some(faults),
            latencies: run.timings.latencies(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Workload { messages, size, publish_only } = self.workload;
        let work = match &self.driver {
            Driver::Amqp(options) if options.has_rounds() => "each one round of the scenario",
            _ if publish_only => "published",
            Driver::Rest(_) => "published, received and deleted",
            Driver::Amqp(options) if options.drain => "received and acknowledged",
            Driver::Amqp(_) => "published, received and acknowledged",
        };
        let method = match &self.driver {
            Driver::Rest(options) => ("Calls", options.summary()),
            Driver::Amqp(options) => ("Scenario", options.summary()),
        };
        let fanned_out = if self.deliveries > messages {
            format!(", {} deliveries/s", HumanCount(self.deliveries_per_second))
        } else {
            String::new()
        };
        let (rate, bytes) = (HumanCount(self.messages_per_second), ByteSize(self.bytes_per_second));
        let cpu = self.client_cpu_seconds * 1e6 / messages as f64;
        let summary = [
            ("Messages", format!("{} of {size} bytes, {work}", HumanCount(messages))),
            method,
            ("Time", format!("{:.3} s", self.seconds)),
            ("Rate", format!("{rate} messages/s, {bytes}/s{fanned_out}")),
            ("Client CPU", format!("{cpu:.2} µs a message")),
        ];
        let verdict = self.faults.as_ref().map(|faults| ("Verified", faults.to_string()));
        let latencies = self.latencies.iter().map(|latency| {
            let [p50, p99, max] =
                [latency.p50_ms, latency.p99_ms, latency.max_ms].map(|ms| format!("{ms:.2} ms"));
            [latency.operation.to_owned(), latency.calls.to_string(), p50, p99, max]
        });
        write!(f, "{}", Table::properties(summary.into_iter().chain(verdict)))?;
        if self.latencies.is_empty() {
            return Ok(());
        }
        write!(f, "\n{}", Table::new(["OPERATION", "TIMED", "P50", "P99", "MAX"], latencies))
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lost, duplicated, corrupted, misdelivered } = self;
        write!(
            f,
            "{lost} lost, {duplicated} duplicated, {corrupted} corrupted, \
             {misdelivered} misdelivered"
        )
    }
}
