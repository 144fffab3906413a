//! Who takes a cell's turns: its own thread, or, while it is idle, a task among the front ends'.
//!
//! Waking a thread costs more than all the work on a lone message. The task reads no socket and wakes
//! no thread: it runs the turn and the sync on the thread that has just read the message, and that
//! then writes the answer. Under load the threads take over, and overlap their work.

use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::yield_now;

use crate::cells::clock::Clock;
use crate::cells::writes::Writes;
use crate::jobs::job::Job;
use crate::writer::inbox::Inbox;
use crate::writer::{Effect, Event, Status, Writer};

/// With more events in a turn there are clients enough to serve during a sync.
const FEW_EVENTS: usize = 8;
/// So often the task looks for further events before it writes.
const ROUNDS: usize = 2;
/// A write that holds a front-end thread up for this long has another woken in its place.
const STUCK_AFTER: Duration = Duration::from_millis(20);

struct Core {
    writer: Writer,
    clock: Clock,
    to_jobs: Vec<Sender<Job>>,
    events: Vec<Event>,
    status: Status,
}

pub(super) struct Turns {
    /// `None` once the cell has stopped or failed.
    core: Mutex<Option<Core>>,
    writes: Arc<Writes>,
    inbox: Arc<Inbox>,
}

impl Turns {
    pub(super) fn new(
        writer: Writer,
        to_jobs: Vec<Sender<Job>>,
        writes: Arc<Writes>,
        inbox: Arc<Inbox>,
    ) -> Arc<Self> {
        let clock = Clock::starting_at(writer.engine().now());
        let core = Core { writer, clock, to_jobs, events: Vec::new(), status: Status::Serving };
        Arc::new(Self { core: Mutex::new(Some(core)), writes, inbox })
    }

    /// For the cell's own thread. It returns when the cell has stopped or failed.
    pub(super) fn take_all(self: Arc<Self>, front_ends: Option<&Handle>) -> Status {
        let task = front_ends.map(|runtime| runtime.spawn(Arc::clone(&self).stand_in()));
        if task.is_some() {
            self.inbox.note_task();
        }
        let status = loop {
            let mut guard = self.core.lock();
            let core = guard.as_mut().expect("only this thread ends it");
            self.inbox.take(&mut core.events);
            self.turn(core, || self.writes.hand_to_appender());
            if let Some(ended) = guard.take_if(|core| !matches!(core.status, Status::Serving)) {
                drop(guard);
                self.inbox.close();
                break ended.status;
            }
            drop(guard);
            if let Some(runtime) = front_ends.filter(|_| self.writes.is_stuck(STUCK_AFTER)) {
                // Whichever thread runs this then goes on to watch the sockets.
                runtime.spawn(async {});
            }
            self.inbox.wait();
        };
        task.inspect(|task| task.abort());
        status
    }

    fn turn(&self, core: &mut Core, after_each_write: impl Fn()) {
        let Core { writer, clock, to_jobs, events, status } = core;
        if !matches!(status, Status::Serving) {
            return;
        }
        // A thread that has gone has sent the event that says why.
        let mut carry_out = |effect| match effect {
            Effect::Write(write) => {
                self.writes.push(write);
                after_each_write();
            }
            Effect::Run(job) => _ = to_jobs[job.thread()].send(job),
        };
        *status = match writer.scheduler().bodies().archive().check() {
            Ok(()) => writer.turn(clock.now(), events.drain(..), &mut carry_out),
            Err(error) => Status::Failed(error),
        };
        match status {
            Status::Serving => self.inbox.plan_turn(clock.instant(writer.next_turn())),
            _ => self.inbox.leave_to_thread(),
        }
    }

    async fn stand_in(self: Arc<Self>) {
        loop {
            self.inbox.called().await;
            let mut events = 0;
            for _ in 0..ROUNDS {
                let taken @ 1.. = self.brief_turn() else { break };
                events += taken;
                // What needs no sync goes to the sockets first, and what they bring shares the sync.
                yield_now().await;
            }
            if events > FEW_EVENTS || !self.writes.try_here(|| self.expect_back()) {
                self.writes.hand_to_appender();
            }
        }
    }

    /// Says how many events it took.
    fn brief_turn(&self) -> usize {
        let Some(mut guard) = self.core.try_lock() else {
            self.inbox.leave_to_thread();
            return 0;
        };
        let Some(core) = guard.as_mut().filter(|core| matches!(core.status, Status::Serving))
        else {
            return 0;
        };
        if !self.inbox.take_brief(&mut core.events) {
            return 0;
        }
        let taken = core.events.len();
        self.turn(core, || ());
        taken
    }

    fn expect_back(&self) {
        self.inbox.plan_turn(Instant::now() + 2 * STUCK_AFTER);
    }
}
