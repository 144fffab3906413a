//! How long a node may still serve, by its own monotonic clock.

use std::time::Instant;

use parking_lot::RwLock;

/// The default has run out.
#[derive(Debug, Default)]
pub struct Lease(RwLock<Option<Instant>>);

impl Lease {
    pub fn extend(&self, until: Instant) {
        *self.0.write() = Some(until);
    }

    pub(crate) async fn ended(&self) {
        while let Some(until) = self.until().filter(|_| self.is_held()) {
            tokio::time::sleep_until(until.into()).await;
        }
    }

    fn until(&self) -> Option<Instant> {
        *self.0.read()
    }

    pub fn is_held(&self) -> bool {
        self.until().is_some_and(|until| Instant::now() < until)
    }
}
