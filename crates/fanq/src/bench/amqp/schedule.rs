//! Knows when each message was due to be sent, which is where its latency starts.
//!
//! A broker that holds a paced publisher up is therefore charged for the wait.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// At full speed one message in this many is timed, so that timing costs nothing.
const SAMPLE: u64 = 64;

pub(super) struct Schedule {
    start: Instant,
    rate: Option<u64>,
    /// Without a rate: when each sampled message was made, or 0.
    sampled_ns: Vec<AtomicU64>,
}

impl Schedule {
    pub(super) fn start(messages: u64, rate: Option<u64>) -> Self {
        let samples = if rate.is_some() { 0 } else { messages.div_ceil(SAMPLE) };
        let sampled_ns = (0..samples).map(|_| AtomicU64::new(0)).collect();
        Self { start: Instant::now(), rate, sampled_ns }
    }

    /// How long until the message may be sent, if it may not be now.
    #[inline]
    pub(super) fn wait_for(&self, sequence: u64) -> Option<Duration> {
        if self.rate.is_some() {
            return self.due(sequence)?.checked_duration_since(Instant::now());
        }
        if let Some(sample) = self.sample(sequence) {
            sample.store(self.start.elapsed().as_nanos() as u64, Relaxed);
        }
        None
    }

    #[inline]
    pub(super) fn due(&self, sequence: u64) -> Option<Instant> {
        let after = match self.rate {
            Some(rate) => sequence.checked_mul(1_000_000_000)? / rate,
            None => Some(self.sample(sequence)?.load(Relaxed)).filter(|&ns| ns > 0)?,
        };
        Some(self.start + Duration::from_nanos(after))
    }

    #[inline]
    fn sample(&self, sequence: u64) -> Option<&AtomicU64> {
        let is_sampled = sequence.is_multiple_of(SAMPLE);
        self.sampled_ns.get((sequence / SAMPLE) as usize).filter(|_| is_sampled)
    }
}
