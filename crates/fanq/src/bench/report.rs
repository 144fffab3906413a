//! States what a run did and measured.

use std::fmt;

use bytesize::ByteSize;
use indicatif::HumanCount;
use serde::Serialize;

use super::ledger::Faults;
use super::timings::Latency;
use super::{Protocol, Run, Workload};
use crate::table::Table;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Report {
    protocol: Protocol,
    #[serde(flatten)]
    workload: Workload,
    seconds: f64,
    messages_per_second: u64,
    bytes_per_second: u64,
    client_cpu_seconds: f64,
    /// Absent when nothing was received, and so nothing was verified.
    #[serde(flatten)]
    pub(super) faults: Option<Faults>,
    latencies: Vec<Latency>,
}

impl Report {
    pub(super) fn new(protocol: Protocol, run: &Run) -> Self {
        let workload = run.workload;
        let seconds = run.timings.elapsed().as_secs_f64();
        let rate = workload.messages as f64 / seconds;
        Self {
            protocol,
            workload,
            seconds,
            messages_per_second: rate as u64,
            bytes_per_second: (rate * workload.size as f64) as u64,
            client_cpu_seconds: run.timings.cpu().as_secs_f64(),
            faults: (!workload.publish_only).then(|| run.ledger.faults()),
            latencies: run.timings.latencies(),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Workload { messages, size, batch, connections, publish_only } = self.workload;
        let work = if publish_only { "published" } else { "published, received and deleted" };
        let (rate, bytes) = (HumanCount(self.messages_per_second), ByteSize(self.bytes_per_second));
        let cpu = self.client_cpu_seconds * 1e6 / messages as f64;
        let summary = [
            ("Messages", format!("{} of {size} bytes, {work}", HumanCount(messages))),
            ("Calls", format!("batches of {batch} on {connections} connections")),
            ("Time", format!("{:.3} s", self.seconds)),
            ("Rate", format!("{rate} messages/s, {bytes}/s")),
            ("Client CPU", format!("{cpu:.2} µs a message")),
        ];
        let verdict = self.faults.as_ref().map(|faults| ("Verified", faults.to_string()));
        let latencies = self.latencies.iter().map(|latency| {
            let [p50, p99, max] =
                [latency.p50_ms, latency.p99_ms, latency.max_ms].map(|ms| format!("{ms:.2} ms"));
            [latency.operation.to_owned(), latency.calls.to_string(), p50, p99, max]
        });
        writeln!(f, "{}", Table::properties(summary.into_iter().chain(verdict)))?;
        write!(f, "{}", Table::new(["OPERATION", "CALLS", "P50", "P99", "MAX"], latencies))
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} lost, {} duplicated, {} corrupted",
            self.lost, self.duplicated, self.corrupted
        )
    }
}
