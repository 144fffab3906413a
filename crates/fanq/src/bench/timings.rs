//! Measures how long a run and each kind of call in it take.

use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;

pub(super) struct Timings {
    started: Instant,
    cpu_before: Duration,
    recorded: Mutex<Recorded>,
}

struct Recorded {
    /// The run ends with its last useful call, not with the polls that then find nothing.
    last_answer: Instant,
    microseconds: Vec<(&'static str, Histogram<u64>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Latency {
    pub(super) operation: &'static str,
    pub(super) calls: u64,
    pub(super) p50_ms: f64,
    pub(super) p99_ms: f64,
    pub(super) max_ms: f64,
}

impl Timings {
    pub(super) fn start(operations: &[&'static str]) -> Self {
        let histogram = || Histogram::new(3).expect("3 digits are within the histogram's range");
        let microseconds = operations.iter().map(|&name| (name, histogram())).collect();
        let started = Instant::now();
        let recorded = Mutex::new(Recorded { last_answer: started, microseconds });
        Self { started, cpu_before: process_cpu(), recorded }
    }

    /// Notes a call that began at `sent` and has just been answered.
    pub(super) fn record(&self, operation: &str, sent: Instant) {
        self.record_all(operation, [sent], Instant::now());
    }

    pub(super) fn record_all(
        &self,
        operation: &str,
        starts: impl IntoIterator<Item = Instant>,
        end: Instant,
    ) {
        let mut recorded = self.recorded.lock();
        recorded.last_answer = recorded.last_answer.max(end);
        if let Some((_, times)) = recorded.microseconds.iter_mut().find(|(n, _)| *n == operation) {
            // The histogram grows as needed, so it turns down only what no clock can reach.
            starts.into_iter().for_each(|start| _ = times.record((end - start).as_micros() as u64));
        }
    }

    /// The run has lasted at least until now.
    pub(super) fn note_progress(&self) {
        self.recorded.lock().last_answer = Instant::now();
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.recorded.lock().last_answer - self.started
    }

    /// What the benchmark itself has used.
    pub(super) fn cpu(&self) -> Duration {
        process_cpu().saturating_sub(self.cpu_before)
    }

    pub(super) fn latencies(&self) -> Vec<Latency> {
        let recorded = self.recorded.lock();
        let used = recorded.microseconds.iter().filter(|(_, times)| !times.is_empty());
        used.map(|(operation, times)| {
            let ms = |quantile| times.value_at_quantile(quantile) as f64 / 1000.0;
            let calls = times.len();
            Latency { operation, calls, p50_ms: ms(0.5), p99_ms: ms(0.99), max_ms: ms(1.0) }
        })
        .collect()
    }
}

fn process_cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
