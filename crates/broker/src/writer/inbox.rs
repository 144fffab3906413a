//! The way into a writer loop. The loop takes all that has gathered at once.

use std::time::Instant;

use parking_lot::{Condvar, Mutex};

use crate::error::Unavailable;
use crate::writer::Event;

#[derive(Default)]
pub(crate) struct Inbox {
    /// `None` while the cell is not serving.
    events: Mutex<Option<Vec<Event>>>,
    arrival: Condvar,
}

impl Inbox {
    pub(crate) fn open(&self) {
        self.events.lock().get_or_insert_default();
    }

    /// Refuses further events. The waiting ones are dropped, which their senders see.
    pub(crate) fn close(&self) {
        // Dropping an event may send another, so the lock must be free by then.
        let waiting = self.events.lock().take();
        drop(waiting);
        self.arrival.notify_one();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.events.lock().is_some()
    }

    pub(crate) fn send(&self, event: Event) -> Result<(), Unavailable> {
        let mut events = self.events.lock();
        let Some(waiting) = &mut *events else {
            drop(events);
            return Err(Unavailable);
        };
        waiting.push(event);
        drop(events);
        self.arrival.notify_one();
        Ok(())
    }

    /// Swaps the waiting events into the empty `into`, after waiting until `deadline` for one.
    pub(crate) fn take(&self, into: &mut Vec<Event>, deadline: Instant) {
        let mut events = self.events.lock();
        if events.as_ref().is_some_and(Vec::is_empty) {
            self.arrival.wait_until(&mut events, deadline);
        }
        if let Some(waiting) = &mut *events {
            std::mem::swap(waiting, into);
        }
    }
}
