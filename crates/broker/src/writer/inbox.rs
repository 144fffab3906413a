//! The way into a writer loop, whose next turn takes all that has gathered.
//!
//! Invariant: every event is followed by a turn. A brief one for an idle cell calls the cell's task,
//! which wakes no thread, and any other wakes the cell's own thread.

use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use crate::error::Unavailable;
use crate::writer::Event;

/// For an event that nobody waits for. Under traffic a turn comes sooner anyway.
const UNHURRIED: Duration = Duration::from_millis(10);

#[derive(Default)]
struct State {
    /// `None` while the cell is not serving.
    events: Option<Vec<Event>>,
    has_task: bool,
    /// Whether the events need the thread.
    is_wanted: bool,
    /// When a turn is due if no event comes.
    due: Option<Instant>,
    /// `None` while the thread is awake.
    asleep_until: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Inbox {
    state: Mutex<State>,
    thread: Condvar,
    task: Notify,
}

impl Inbox {
    pub(crate) fn open(&self) {
        self.state.lock().events.get_or_insert_default();
    }

    /// Refuses further events. The waiting ones are dropped, which their senders see.
    pub(crate) fn close(&self) {
        let closed = std::mem::take(&mut *self.state.lock());
        // Dropping an event may send another, so the lock must be free by then.
        drop(closed);
        self.thread.notify_one();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.state.lock().events.is_some()
    }

    pub(crate) fn note_task(&self) {
        self.state.lock().has_task = true;
    }

    fn push(&self, event: Event, then: impl FnOnce(&mut State)) -> Result<(), Unavailable> {
        let mut state = self.state.lock();
        let Some(waiting) = &mut state.events else {
            drop(state);
            return Err(Unavailable);
        };
        waiting.push(event);
        then(&mut state);
        Ok(())
    }

    pub(crate) fn send(&self, event: Event) -> Result<(), Unavailable> {
        self.push(event, |state| state.is_wanted = true)?;
        self.thread.notify_one();
        Ok(())
    }

    /// For an event that takes microseconds, and so may run among the front ends' tasks.
    pub(crate) fn send_brief(&self, event: Event) -> Result<(), Unavailable> {
        self.push(event, |state| {
            if state.has_task && state.asleep_until.is_some() && !state.is_wanted {
                self.task.notify_one();
            } else {
                state.is_wanted = true;
                self.thread.notify_one();
            }
        })
    }

    pub(crate) fn send_unhurried(&self, event: Event) -> Result<(), Unavailable> {
        self.push(event, |state| self.bring_forward(state, Instant::now() + UNHURRIED))
    }

    /// Swaps the waiting events into the empty `into`. A turn must follow, and then `plan_turn`.
    pub(crate) fn take(&self, into: &mut Vec<Event>) {
        Self::take_from(&mut self.state.lock(), into);
    }

    /// As `take`, if events wait and all are brief. Says whether it did.
    pub(crate) fn take_brief(&self, into: &mut Vec<Event>) -> bool {
        let mut state = self.state.lock();
        let is_brief = !state.is_wanted && state.events.as_ref().is_some_and(|it| !it.is_empty());
        if is_brief {
            Self::take_from(&mut state, into);
        }
        is_brief
    }

    fn take_from(state: &mut State, into: &mut Vec<Event>) {
        (state.is_wanted, state.due) = (false, None);
        if let Some(waiting) = &mut state.events {
            std::mem::swap(waiting, into);
        }
    }

    /// The thread takes a turn by then at the latest.
    pub(crate) fn plan_turn(&self, by: Instant) {
        self.bring_forward(&mut self.state.lock(), by);
    }

    fn bring_forward(&self, state: &mut State, due: Instant) {
        state.due = Some(state.due.map_or(due, |planned| planned.min(due)));
        if let Some(until) = state.asleep_until.as_mut().filter(|until| due < **until) {
            *until = due;
            self.thread.notify_one();
        }
    }

    /// Returns when the thread should take a turn.
    pub(crate) fn wait(&self) {
        let mut state = self.state.lock();
        while state.events.is_some() && !state.is_wanted {
            let now = Instant::now();
            // With none planned, the task is amid a turn.
            let due = state.due.unwrap_or(now + UNHURRIED);
            if due <= now {
                break;
            }
            state.asleep_until = Some(due);
            self.thread.wait_until(&mut state, due);
        }
        state.asleep_until = None;
    }

    /// Resolves when the task should take a turn.
    pub(crate) async fn called(&self) {
        self.task.notified().await;
    }

    pub(crate) fn leave_to_thread(&self) {
        self.state.lock().is_wanted = true;
        self.thread.notify_one();
    }
}
