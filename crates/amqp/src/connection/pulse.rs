//! The clock of a heartbeat. Traffic only sets flags, and never touches a timer.

use std::future::pending;
use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

pub(super) struct Pulse(Option<Interval>);

impl Pulse {
    /// With a period of zero it never ticks.
    pub(super) fn new(period: Duration) -> Self {
        Self((!period.is_zero()).then(|| {
            let mut interval = interval_at(Instant::now() + period, period);
            // Time that was spent waiting for something else is not the peer's silence.
            interval.set_missed_tick_behavior(MissedTickBehavior::Delay);
            interval
        }))
    }

    pub(super) async fn tick(&mut self) {
        match &mut self.0 {
            Some(interval) => _ = interval.tick().await,
            None => pending().await,
        }
    }
}
