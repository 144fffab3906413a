//! A cell's time.

use std::time::{Duration, Instant, SystemTime};

use fanq_model::Timestamp;

pub(super) fn wall_time() -> Timestamp {
    Timestamp(0) + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Wall time as of the start, and monotonic time from there, so that setting the system's clock
/// neither ends a lease early nor expires a message.
pub(super) struct Clock {
    started_at: Timestamp,
    started: Instant,
}

impl Clock {
    pub(super) fn starting_at(started_at: Timestamp) -> Self {
        Self { started_at, started: Instant::now() }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.started_at + self.started.elapsed()
    }

    pub(super) fn instant(&self, at: Option<Timestamp>) -> Instant {
        const MAX_SLEEP: Duration = Duration::from_secs(60);
        let latest = self.now() + MAX_SLEEP;
        self.started + at.map_or(latest, |at| at.min(latest)).since(self.started_at)
    }
}
