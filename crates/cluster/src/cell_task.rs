//! One cell's stay on this node: claim it, serve it, stop, and only then release it.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fanq_broker::{Cell, Runner};
use fanq_journal::{JournalError, Opened, Replay, Store};
use fanq_model::CellId;
use fanq_postgres::{CellEntry, Claim, DatabaseError, PostgresStore};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use crate::member::{Member, Term, report_failover};
use crate::status::STORED_PASSWORD_ADVICE;
use crate::timing::{LEASE, LOOK_EVERY};
use crate::view::{PeerState, View};

const BETWEEN_ATTEMPTS: Duration = Duration::from_secs(1);
/// Another node may be able to reach a database that this one cannot.
const GIVE_UP_AFTER: Duration = Duration::from_secs(2);
const PING_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct CellTask {
    pub(crate) member: Arc<Member>,
    pub(crate) term: Term,
    pub(crate) id: CellId,
}

impl CellTask {
    pub(crate) async fn run(self) {
        if let Err(error) = self.keep().await {
            warn!(%error, "cannot take or release a cell yet");
            sleep(LOOK_EVERY).await;
        }
    }

    async fn keep(&self) -> Result<(), DatabaseError> {
        let (member, id) = (&self.member, self.id.0.cast_signed());
        let Some(claim) = member.registry.claim(id, self.term.id).await? else { return Ok(()) };
        member.refresh().await?;
        if let Some(cell) = member.broker.cell(self.id) {
            let mut runner = None;
            tokio::select! {
                () = self.serve(&cell, claim, &mut runner) => {}
                () = self.watch_database(claim) => {}
            }
            if let Some(runner) = runner {
                match spawn_blocking(|| runner.stop()).await {
                    Ok(Err(error)) => warn!(cell = ?cell.name(), %error, "let go of a failed cell"),
                    _ => info!(cell = ?cell.name(), "let go of the cell"),
                }
            }
        }
        member.registry.release(id, claim).await?;
        member.refresh().await.map(drop)
    }

    /// The cell's row, for as long as the cell should stay here.
    fn entry<'a>(&self, view: &'a View, claim: i64) -> Option<&'a CellEntry> {
        let entry = view.cells.get(&self.id)?;
        let is_ours = entry.owner == Some(self.term.id) && entry.claim == claim;
        // A node that was silent for a moment plans no cell for itself, and need not drop them.
        let is_planned_away = view.node(self.term.id).is_some_and(|me| !me.is_silent())
            && view.plan.get(&self.id).is_some_and(|home| *home != self.term.id);
        (is_ours && !is_planned_away && !self.member.is_leaving()).then_some(entry)
    }

    async fn serve(&self, cell: &Cell, claim: i64, runner: &mut Option<Runner>) {
        let member = &self.member;
        let (mut views, mut leaving) = (member.view.subscribe(), member.leaving.subscribe());
        let (mut fine_at, failure) = (Instant::now(), LastFailure::default());
        let database = member.view().cells.get(&self.id).and_then(|entry| entry.database.clone());
        while let view = member.view()
            && let Some(entry) = self.entry(&view, claim)
            && entry.database == database
        {
            let is_due = failure.get().is_none_or(|(at, _)| at.elapsed() >= BETWEEN_ATTEMPTS);
            if runner.is_none() && is_due {
                match self.open(cell, entry, failure.clone()).await {
                    Ok(opened) => *runner = Some(opened),
                    Err(error) => {
                        failure.note(&error);
                        error!(cell = ?cell.name(), %error, "cannot open the cell");
                    }
                }
            }
            // Without its lease a node can do nothing, and the fault is not this cell's.
            if cell.is_serving() || !self.term.lease.is_held() {
                fine_at = Instant::now();
            }
            if cell.is_serving() && (!entry.is_open || member.setup_due_to(self.id).is_some()) {
                _ = timeout(LEASE, self.announce(cell, claim)).await;
            }
            // Only an attempt that has failed counts, since a long replay may yet go well.
            if let Some((failed_at, problem)) = failure.get().filter(|(at, _)| *at > fine_at) {
                if entry.is_open || entry.problem.as_ref() != Some(&problem) {
                    _ = member.registry.mark_failing(entry.id, claim, &problem).await;
                }
                let is_heir =
                    |node: &PeerState| node.entry.id != self.term.id && node.takes_cells();
                if failed_at > fine_at + GIVE_UP_AFTER && view.nodes.iter().any(is_heir) {
                    return;
                }
            }
            tokio::select! {
                _ = views.changed() => {}
                _ = leaving.changed() => {}
            }
        }
    }

    /// An idle cell writes nothing, so nothing else would show that its own database is down. It
    /// stays open meanwhile, and its clients stay connected. Never returns.
    async fn watch_database(&self, claim: i64) {
        loop {
            sleep(PING_EVERY).await;
            let view = self.member.view();
            if let Some(entry) = self.entry(&view, claim).filter(|entry| entry.is_open)
                && let Some(cell) = &entry.name
                && let Some(url) = &entry.database
                && let Ok(database) = self.member.database(Some(url))
                && let problem = database.ping().await.err().map(|error| error.to_string())
                && problem != entry.problem
            {
                match &problem {
                    Some(error) => error!(?cell, error, "the cell's database is down"),
                    None => info!(?cell, "the cell's database is back"),
                }
                _ = self.member.registry.note_problem(entry.id, claim, problem.as_deref()).await;
            }
        }
    }

    async fn open(
        &self,
        cell: &Cell,
        entry: &CellEntry,
        failure: LastFailure,
    ) -> Result<Runner, Box<dyn Error + Send + Sync>> {
        let (started, lease) = (Instant::now(), Arc::clone(&self.term.lease));
        let database = self.member.database(entry.database.as_deref())?;
        let claim = Claim { number: entry.claim, lease, is_founded: entry.is_founded };
        let store =
            Arc::new(Watched { store: PostgresStore::new(database.clone(), Some(claim)), failure });
        let (handle, journal) = (cell.clone(), entry.journal.clone());
        let config = self.member.broker.config().clone();
        let runner =
            spawn_blocking(move || Runner::resume(&handle, store, journal, config)).await??;
        self.member.counts.takeovers.fetch_add(1, Relaxed);
        info!(cell = ?cell.name(), millis = started.elapsed().as_millis() as u64, "took the cell");
        if entry.database.is_some() {
            report_failover(&database);
            if database.url().has_password() {
                warn!(cell = ?cell.name(), "{STORED_PASSWORD_ADVICE}");
            }
        }
        Ok(runner)
    }

    /// Lets the other nodes send clients here, once the cell's first records are durable.
    async fn announce(&self, cell: &Cell, claim: i64) -> Option<()> {
        cell.run(|_| ()).await.ok()?;
        self.member.set_up(cell).await?;
        self.member.registry.mark_open(self.id.0.cast_signed(), claim).await.ok()?;
        self.member.refresh().await.ok().map(drop)
    }
}

/// When an attempt to open the cell last failed, and why.
#[derive(Clone, Default)]
struct LastFailure(Arc<Mutex<Option<(Instant, String)>>>);

impl LastFailure {
    fn note(&self, error: &impl ToString) {
        *self.0.lock() = Some((Instant::now(), error.to_string()));
    }

    fn get(&self) -> Option<(Instant, String)> {
        self.0.lock().clone()
    }
}

/// A runner reopens its journal by itself after a failure, and this tells how that goes.
struct Watched {
    store: PostgresStore,
    failure: LastFailure,
}

impl Store for Watched {
    fn list(&self) -> Result<Vec<String>, JournalError> {
        self.store.list()
    }

    fn open(&self, name: &str, replay: &mut dyn Replay) -> Result<Opened, JournalError> {
        self.store.open(name, replay).inspect_err(|error| self.failure.note(error))
    }

    fn remove(&self, name: &str) -> Result<(), JournalError> {
        self.store.remove(name)
    }
}
