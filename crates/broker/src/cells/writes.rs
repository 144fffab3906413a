//! The writes that wait for the journal, and who makes them: the appender's thread, or whoever has
//! just made a small one for a quick disk that is idle.
//!
//! Invariant: whoever holds the appender takes all that waits, so writes keep their order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanq_journal::Appender;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::cells::pace::Pace;
use crate::writer::appending::{Appending, Write};
use crate::writer::barrier::SyncBarrier;
use crate::writer::inbox::Inbox;

struct State {
    waiting: Write,
    /// `None` while somebody is writing, and after a failure.
    appending: Option<Appending>,
    keeps_unsynced: bool,
    /// When a thread that has other duties began to write.
    borrowed_at: Option<Instant>,
    pace: Pace,
    syncs_asked: u64,
    is_handed_over: bool,
    has_ended: bool,
}

pub(super) struct Writes {
    state: Mutex<State>,
    changed: Condvar,
    barrier: Arc<SyncBarrier>,
    inbox: Arc<Inbox>,
}

impl Writes {
    pub(super) fn new(
        appender: Box<dyn Appender>,
        barrier: Arc<SyncBarrier>,
        inbox: Arc<Inbox>,
    ) -> Self {
        let state = State {
            waiting: Write::default(),
            keeps_unsynced: appender.keeps_unsynced(),
            appending: Some(Appending::new(appender)),
            borrowed_at: None,
            pace: Pace::new(Instant::now()),
            syncs_asked: 0,
            is_handed_over: false,
            has_ended: false,
        };
        Self { state: state.into(), changed: Condvar::new(), barrier, inbox }
    }

    /// Follow it with `hand_to_appender` or `try_here`.
    pub(super) fn push(&self, write: Write) {
        let mut state = self.state.lock();
        state.syncs_asked += u64::from(write.sync);
        state.waiting = std::mem::take(&mut state.waiting).joined(write);
    }

    pub(super) fn hand_to_appender(&self) {
        let mut state = self.state.lock();
        let State { waiting, keeps_unsynced, .. } = &*state;
        let can_wait =
            waiting.is_empty() || !(waiting.sync || *keeps_unsynced) && waiting.is_small();
        if !can_wait && !std::mem::replace(&mut state.is_handed_over, true) {
            self.changed.notify_one();
        }
    }

    /// Writes what waits on this thread, if that will take less time than a hand-over is worth.
    pub(super) fn try_here(&self, before: impl FnOnce()) -> bool {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let State { waiting, appending, pace, is_handed_over, .. } = &*state;
        let is_quick = !waiting.is_empty()
            && !is_handed_over
            && appending.as_ref().is_some_and(|it| it.is_slight(waiting))
            && pace.is_trusted(now)
            && (!waiting.sync || pace.is_quick() && pace.not_before(now).is_none());
        if is_quick {
            state.borrowed_at = Some(now);
            self.write(&mut state, before);
            state.borrowed_at = None;
            if state.is_handed_over || state.has_ended {
                self.changed.notify_one();
            }
        }
        is_quick
    }

    pub(super) fn is_stuck(&self, after: Duration) -> bool {
        self.state.lock().borrowed_at.is_some_and(|since| since.elapsed() > after)
    }

    /// For the appender's thread. It returns after `end`, when nobody is writing.
    pub(super) fn work_off(&self) {
        let mut state = self.state.lock();
        while !state.has_ended || state.borrowed_at.is_some() {
            if !(state.is_handed_over && state.appending.is_some()) {
                self.changed.wait(&mut state);
                continue;
            }
            if let Some(until) =
                state.pace.not_before(Instant::now()).filter(|_| state.waiting.sync)
            {
                let before = state.syncs_asked;
                while !state.has_ended && !self.changed.wait_until(&mut state, until).timed_out() {}
                let has_gathered = state.syncs_asked > before;
                state.pace.note_pause(has_gathered);
            }
            state.is_handed_over = false;
            self.write(&mut state, || ());
        }
    }

    fn write(&self, state: &mut MutexGuard<'_, State>, before: impl FnOnce()) {
        let mut appending = state.appending.take().expect("nobody else is writing");
        let (write, began) = (std::mem::take(&mut state.waiting), Instant::now());
        let is_slight = appending.is_slight(&write);
        let can_go_on = MutexGuard::unlocked(state, || {
            before();
            appending.write(&write, &self.barrier, &self.inbox)
        });
        let ended = Instant::now();
        if is_slight && write.sync {
            state.pace.note_sync(began, ended);
        }
        if is_slight {
            state.pace.note_write(began, ended);
        }
        state.appending = can_go_on.then_some(appending);
    }

    pub(super) fn end(&self) {
        self.state.lock().has_ended = true;
        self.changed.notify_one();
    }

    /// `None` if it has failed.
    pub(super) fn take_appender(&self) -> Option<Appending> {
        self.state.lock().appending.take()
    }
}
