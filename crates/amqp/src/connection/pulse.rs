//! The clock of a heartbeat. Traffic only sets flags, and never touches a timer.

use std::future::pending;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
const MAX_STEP: Duration = Duration::from_secs(1);

pub(super) struct Pulse(Option<Interval>);

impl Pulse {
    /// With a period of zero it never ticks.
    pub(super) fn new(period: Duration) -> Self {
        Self((!period.is_zero()).then(|| {
            // The ticks of all connections fall on a grid, so that many share one wake-up.
            let (step, since) = ((period / 16).min(MAX_STEP), EPOCH.elapsed() + period);
            let first =
                *EPOCH + since - Duration::from_nanos_u128(since.as_nanos() % step.as_nanos());
            let mut interval = interval_at(first, period);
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
