//! How far a long operation has come, for whoever is waiting for it.

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Searching,
    Replaying,
    Moving,
    Erasing,
    /// This one counts bytes, and the others messages.
    Scrubbing,
}

impl Phase {
    pub fn name(self) -> &'static str {
        ["searching", "replaying", "moving", "erasing", "scrubbing"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Headway {
    pub phase: Phase,
    pub done: u64,
    pub total: u64,
}

#[derive(Debug, Default)]
pub struct Progress(Mutex<Headway>);

impl Progress {
    pub fn get(&self) -> Headway {
        *self.0.lock()
    }

    pub(super) fn begin(&self, phase: Phase, total: u64) {
        *self.0.lock() = Headway { phase, done: 0, total };
    }

    pub(super) fn reach(&self, done: u64) {
        self.0.lock().done = done;
    }

    /// For work whose size shows only as it goes on.
    pub(super) fn leave(&self, left: u64) {
        let mut headway = self.0.lock();
        headway.total = headway.total.max(left);
        headway.done = headway.total - left;
    }
}
