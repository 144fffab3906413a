//! Token buckets for the optional rate limits.

use std::time::Instant;

use parking_lot::Mutex;

/// Refills at its rate, and holds at most one second's worth.
pub(crate) struct Bucket {
    per_second: f64,
    level: Mutex<Level>,
}

struct Level {
    tokens: f64,
    at: Instant,
}

impl Bucket {
    pub(crate) fn full(per_second: u64, now: Instant) -> Self {
        let per_second = per_second as f64;
        Self { per_second, level: Mutex::new(Level { tokens: per_second, at: now }) }
    }

    /// Takes `amount` if any token is left. It may run into debt, or else something larger than
    /// the bucket could never pass.
    pub(crate) fn take(&self, amount: usize, now: Instant) -> bool {
        let mut level = self.level.lock();
        let earned = now.saturating_duration_since(level.at).as_secs_f64() * self.per_second;
        *level =
            Level { tokens: self.per_second.min(level.tokens + earned), at: level.at.max(now) };
        let granted = level.tokens >= 1.0;
        if granted {
            level.tokens -= amount as f64;
        }
        granted
    }

    /// For a cost that is known only afterwards.
    pub(crate) fn charge(&self, amount: usize, now: Instant) {
        if !self.take(amount, now) {
            self.level.lock().tokens -= amount as f64;
        }
    }

    pub(crate) fn per_second(&self) -> f64 {
        self.per_second
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn a_bucket_allows_a_second_of_burst_and_repays_its_debt() {
        let start = Instant::now();
        let bucket = Bucket::full(2, start);
        let steps = [
            (0, 1, true),
            (0, 1, true),
            (400, 1, false),
            (600, 1, true),
            (60_000, 10, true),
            (64_000, 1, false),
            (64_600, 1, true),
        ];
        for (millis, amount, granted) in steps {
            let now = start + Duration::from_millis(millis);
            assert_eq!(bucket.take(amount, now), granted, "at {millis} ms");
        }
    }
}
