//! Keeps the leases of a poll from running while its answer waits for a sync, for memory or for a
//! read. An answer that is ready in time costs the writer loop no event.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use fanq_engine::Engine;
use fanq_model::Timestamp;

use crate::handle::polling::UnstartedLeases;

pub(super) struct Renewals {
    period: Duration,
    /// In the order in which they are due.
    watched: VecDeque<(Timestamp, Weak<UnstartedLeases>)>,
}

impl Renewals {
    pub(super) fn new(period: Duration) -> Self {
        Self { period, watched: VecDeque::new() }
    }

    pub(super) fn watch(&mut self, leases: &Arc<UnstartedLeases>, now: Timestamp) {
        self.watched.push_back((now + self.period, Arc::downgrade(leases)));
    }

    pub(super) fn next_due(&self) -> Option<Timestamp> {
        self.watched.front().map(|&(due, _)| due)
    }

    pub(super) fn run(&mut self, engine: &mut Engine) {
        let now = engine.now();
        while let Some((_, leases)) =
            self.watched.pop_front_if(|(due, leases)| *due <= now || leases.strong_count() == 0)
        {
            if let Some(leases) = leases.upgrade() {
                leases.renew(engine);
                self.watch(&leases, now);
            }
        }
    }
}
