//! The threads of a cell: the writer loop, the appender, and three for jobs.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fanq_journal::{Appender, Store};
use fanq_model::Identity;

use crate::cells::clock::wall_time;
use crate::cells::names::new_identity;
use crate::cells::replay::CellRecipe;
use crate::cells::turns::Turns;
use crate::cells::writes::Writes;
use crate::config::Config;
use crate::error::StartError;
use crate::handle::cell::Cell;
use crate::jobs::job::Job;
use crate::reading::bodies::Bodies;
use crate::writer::appending::Appending;
use crate::writer::inbox::Inbox;
use crate::writer::{Event, Status, Writer};

const BETWEEN_RECOVERIES: Duration = Duration::from_secs(1);

/// Serves one cell until it is stopped.
pub struct Runner {
    cell: Cell,
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<Result<(), StartError>>,
}

impl Runner {
    /// Serves an idle cell from `journal`, and blocks until it is recovered.
    pub fn resume(
        cell: &Cell,
        store: Arc<dyn Store>,
        journal: String,
        config: Config,
    ) -> Result<Self, StartError> {
        let identity = Identity { id: cell.id(), ..new_identity(cell.name())? };
        let origin =
            CellRecipe { store, journal, identity, config, gauges: Arc::clone(cell.gauges()) };
        Self::start(origin, |stored| {
            if stored.identity.id != cell.id() {
                return Err(StartError::OtherCell(stored.journal.clone()));
            }
            cell.learn_secret(stored.identity.secret);
            Ok(cell.clone())
        })
    }

    /// Recovers the cell on this thread, and then serves it on its own.
    pub(crate) fn start(
        origin: CellRecipe,
        handle: impl FnOnce(&CellRecipe) -> Result<Cell, StartError>,
    ) -> Result<Self, StartError> {
        let opened = origin.open(wall_time)?;
        let origin = CellRecipe { identity: opened.0.engine().identity().clone(), ..origin };
        let (cell, stopping) = (handle(&origin)?, Arc::new(AtomicBool::new(false)));
        cell.inbox().open();
        let thread = named("writer").spawn({
            let (inbox, stopping) = (Arc::clone(cell.inbox()), Arc::clone(&stopping));
            move || supervise(&origin, opened, &inbox, &stopping)
        });
        let thread = thread.inspect_err(|_| cell.inbox().close()).map_err(StartError::Thread)?;
        Ok(Self { cell, stopping, thread })
    }

    pub(crate) fn cell(&self) -> &Cell {
        &self.cell
    }

    /// Blocks until everything is synced and answered.
    pub fn stop(self) -> Result<(), StartError> {
        self.stopping.store(true, Ordering::SeqCst);
        // A cell that is recovering sees the flag instead.
        _ = self.cell.inbox().send(Event::Stop);
        self.thread.thread().unpark();
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn named(job: &str) -> thread::Builder {
    thread::Builder::new().name(format!("fanq-{job}"))
}

/// Where a panic unwinds, an inbox left open would keep callers waiting on a cell that looks healthy.
struct CloseOnExit<'a>(&'a Inbox);

impl Drop for CloseOnExit<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// After a failed write nothing in memory can be trusted to be on the disk, so the cell drops all
/// that it has not answered and starts again from the journal.
fn supervise(
    origin: &CellRecipe,
    first: (Writer, Box<dyn Appender>),
    inbox: &Arc<Inbox>,
    stopping: &AtomicBool,
) -> Result<(), StartError> {
    let _close = CloseOnExit(inbox);
    let mut opened = Ok(first);
    let mut pause = Duration::ZERO;
    loop {
        let since = Instant::now();
        let error = match opened
            .map_err(StartError::from)
            .and_then(|cell| serve(cell, inbox, &origin.config))
        {
            Ok(()) => return Ok(()),
            Err(error) => error,
        };
        tracing::error!(cell = ?origin.identity.name, %error, "storage failed; recovering");
        // Joining the scope parks too, so the wake-up of a stop may be spent, or a stray one left.
        while !stopping.load(Ordering::SeqCst) && since.elapsed() < pause {
            thread::park_timeout(pause.saturating_sub(since.elapsed()));
        }
        pause = BETWEEN_RECOVERIES;
        if stopping.load(Ordering::SeqCst) {
            return Err(error);
        }
        opened = origin.open(wall_time);
        if opened.is_ok() {
            inbox.open();
            if stopping.load(Ordering::SeqCst) {
                _ = inbox.send(Event::Stop);
            }
        }
    }
}

fn serve(
    (writer, appender): (Writer, Box<dyn Appender>),
    inbox: &Arc<Inbox>,
    config: &Config,
) -> Result<(), StartError> {
    let bodies = Arc::clone(writer.scheduler().bodies());
    let writes = Arc::new(Writes::new(appender, Arc::clone(writer.barrier()), Arc::clone(inbox)));
    let served = thread::scope(|scope| -> io::Result<_> {
        let _end = EndOnExit(&writes);
        named("appender").spawn_scoped(scope, || writes.work_off())?;
        let job_thread = |job| {
            let (to_thread, jobs) = mpsc::channel();
            named(job).spawn_scoped(scope, || run(&bodies, jobs, inbox)).map(|_| to_thread)
        };
        let to_jobs = Job::THREADS.map(job_thread).into_iter().collect::<io::Result<_>>()?;
        let turns = Turns::new(writer, to_jobs, Arc::clone(&writes), Arc::clone(inbox));
        Ok(turns.take_all(config.front_ends.as_ref()))
    });
    inbox.close();
    let appending = writes.take_appender();
    match served.map_err(StartError::Thread)? {
        Status::Failed(error) => Err(error.into()),
        _ => Ok(appending.map_or(Ok(()), Appending::close)?),
    }
}

/// Also where a panic unwinds, or the scope would wait for the appender for ever.
struct EndOnExit<'a>(&'a Writes);

impl Drop for EndOnExit<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}

fn run(bodies: &Bodies, jobs: Receiver<Job>, inbox: &Inbox) {
    for job in jobs {
        _ = inbox.send(Event::Ran(job.run(bodies.archive())));
    }
}
