//! The unacknowledged messages of one subscription, which bound how many more it takes.

use fanq_model::Lease;
use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

pub(crate) struct Window {
    size: usize,
    /// When each lease lapses.
    held: Mutex<HashMap<Lease, Instant>>,
    freed: Notify,
}

impl Window {
    pub(crate) fn new(size: usize) -> Self {
        Self { size, held: Mutex::default(), freed: Notify::new() }
    }

    pub(crate) fn hold(&self, leases: impl Iterator<Item = Lease>, until: Instant) {
        self.held.lock().extend(leases.map(|lease| (lease, until)));
    }

    pub(crate) fn holds(&self, lease: Lease) -> bool {
        self.held.lock().contains_key(&lease)
    }

    pub(crate) fn free(&self, lease: Lease) {
        self.held.lock().remove(&lease);
        self.freed.notify_one();
    }

    /// Waits until more messages fit, and says how many.
    pub(crate) async fn room(&self) -> usize {
        loop {
            let first_lapse = {
                let (mut held, now) = (self.held.lock(), Instant::now());
                held.retain(|_, until| now < *until);
                if held.len() < self.size {
                    return self.size - held.len();
                }
                held.values().copied().min().unwrap_or(now)
            };
            _ = timeout_at(first_lapse, self.freed.notified()).await;
        }
    }
}
