//! Remembers the last hour of each queue, for rates and charts.
//!
//! Invariant: all queues together keep at most `MAX_POINTS`, or `MIN_POINTS` each if that is
//! more. An idle queue costs no work.

mod series;

use std::sync::{Arc, Weak};
use std::time::Duration;

use fanq_broker::Cell;
use fanq_engine::Activity;
use fanq_model::{CellId, QueueId, Timestamp};
use fanq_service::Service;
use foldhash::HashMap;
use parking_lot::RwLock;
use tokio::time::{MissedTickBehavior, interval};

pub(crate) use self::series::{Point, Rates, Series};

pub(crate) const PERIOD: Duration = Duration::from_secs(2);
pub(crate) const SPAN: Duration = Duration::from_secs(3600);
/// Each has 64 bytes.
const MAX_POINTS: usize = 250_000;
const MIN_POINTS: usize = 8;
const FULLEST_POINTS: usize = 360;

#[derive(Default)]
pub(crate) struct CellHistory {
    /// The times of the first, the last but one and the last sample.
    pub(crate) started: Timestamp,
    previous: Timestamp,
    pub(crate) latest: Timestamp,
    queues: HashMap<QueueId, Series>,
}

impl CellHistory {
    pub(crate) fn of(&self, queue: QueueId) -> Option<&Series> {
        self.queues.get(&queue)
    }

    /// Over the latest period.
    pub(crate) fn rates(&self, queue: QueueId) -> Option<&Rates> {
        self.of(queue)?.rates_at(self.latest)
    }

    fn absorb(&mut self, Activity { at, changed, remaining }: Activity, points_each: usize) {
        let is_first = self.started == Timestamp::default();
        if is_first {
            self.started = at;
        }
        self.previous = std::mem::replace(&mut self.latest, at);
        if let Some(remaining) = remaining {
            self.queues.retain(|queue, _| remaining.binary_search(queue).is_ok());
        }
        for activity in changed {
            let since = (!is_first).then_some(self.previous);
            self.queues.entry(activity.queue).or_default().push(since, at, activity, points_each);
        }
    }
}

#[derive(Default)]
pub(crate) struct History(RwLock<HashMap<CellId, CellHistory>>);

impl History {
    pub(crate) fn start(service: Service) -> Arc<Self> {
        let history = Arc::new(Self::default());
        tokio::spawn(sample(Arc::downgrade(&history), service));
        history
    }

    pub(crate) fn read<T>(&self, cell: &Cell, read: impl FnOnce(&CellHistory) -> T) -> T {
        match self.0.read().get(&cell.id()) {
            Some(history) => read(history),
            None => read(&CellHistory::default()),
        }
    }
}

async fn sample(history: Weak<History>, service: Service) {
    let mut ticks = interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut points_each = FULLEST_POINTS;
    loop {
        ticks.tick().await;
        let Some(history) = history.upgrade() else { return };
        let sampled = service.take_activity(PERIOD).await;
        let mut cells = history.0.write();
        // One that gave no answer has moved or is recovering, and its counts start again.
        cells.retain(|&id, _| sampled.iter().any(|(cell, _)| cell.id() == id));
        for (cell, activity) in sampled {
            cells.entry(cell.id()).or_default().absorb(activity, points_each);
        }
        let queues: usize = cells.values().map(|cell| cell.queues.len()).sum();
        let share = (MAX_POINTS / queues.max(1)).clamp(MIN_POINTS, FULLEST_POINTS);
        if std::mem::replace(&mut points_each, share) > share {
            let all = cells.values_mut().flat_map(|cell| cell.queues.values_mut());
            all.for_each(|series| series.thin_to(share));
        }
    }
}
