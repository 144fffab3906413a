//! The cells of one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fanq_engine::{CellId, Engine, Identity};
use fanq_journal::Store;
use parking_lot::{Mutex, RwLock};

use crate::cell::Cell;
use crate::config::Config;
use crate::error::{CellError, StartError, Unavailable};
use crate::inbox::Inbox;
use crate::replay::Origin;
use crate::runner::Runner;
use crate::writer::Event;

pub const DEFAULT_CELL: &str = "/";
pub(crate) const DEFAULT_JOURNAL: &str = "default";
/// A virtual host's name is an AMQP short string.
pub(crate) const MAX_CELL_NAME_BYTES: usize = 255;
/// Each has four threads and some open files.
pub(crate) const MAX_CELLS: usize = 1024;

struct Running {
    cell: Cell,
    journal: String,
    runner: Runner,
}

struct Shared {
    store: Arc<dyn Store>,
    config: Config,
    /// The default cell comes first.
    cells: RwLock<Vec<Cell>>,
    /// Held for as long as a cell is being made or removed.
    running: Mutex<Vec<Running>>,
    stopping: AtomicBool,
}

#[derive(Clone)]
pub struct Broker(Arc<Shared>);

impl Broker {
    /// Blocks until every cell is recovered.
    pub fn start(store: Arc<dyn Store>, config: Config) -> Result<Self, StartError> {
        let (cells, running, stopping) = Default::default();
        let broker = Self(Arc::new(Shared { store, config, cells, running, stopping }));
        broker.open_all().inspect_err(|_| _ = broker.stop())?;
        Ok(broker)
    }

    fn open_all(&self) -> Result<(), StartError> {
        let mut running = self.0.running.lock();
        self.add(&mut running, self.open(DEFAULT_JOURNAL.into(), new_identity(DEFAULT_CELL)?)?);
        for journal in self.0.store.list()?.into_iter().filter(|name| name != DEFAULT_JOURNAL) {
            let opened = self.open(journal, new_identity("")?)?;
            // A journal that holds no name is what a crash left of a create that was never answered.
            if opened.cell.name().is_empty() {
                self.remove(opened)?;
            } else {
                self.add(&mut running, opened);
            }
        }
        Ok(())
    }

    /// `identity` is used if the journal is empty.
    fn open(&self, journal: String, identity: Identity) -> Result<Running, StartError> {
        let (inbox, gauges) = (Arc::new(Inbox::default()), Arc::default());
        let origin = Origin {
            store: Arc::clone(&self.0.store),
            journal: journal.clone(),
            identity,
            config: self.0.config.clone(),
            gauges: Arc::clone(&gauges),
        };
        let (runner, identity) = Runner::start(origin, Arc::clone(&inbox))?;
        Ok(Running { cell: Cell::new(identity, inbox, gauges), journal, runner })
    }

    fn add(&self, running: &mut Vec<Running>, opened: Running) {
        self.0.cells.write().push(opened.cell.clone());
        running.push(opened);
    }

    fn remove(&self, opened: Running) -> Result<(), StartError> {
        // What could not be written is about to be deleted.
        _ = opened.runner.stop();
        Ok(self.0.store.remove(&opened.journal)?)
    }

    /// Whether a cell of this name may join so many `others`.
    pub fn check_new_cell(name: &str, others: usize) -> Result<(), CellError> {
        if name.is_empty() || name.len() > MAX_CELL_NAME_BYTES || name.contains(char::is_control) {
            return Err(CellError::BadName);
        }
        if others >= MAX_CELLS { Err(CellError::TooMany) } else { Ok(()) }
    }

    /// Answers once the cell is durable.
    pub async fn create_cell(&self, name: &str) -> Result<Cell, CellError> {
        let name = name.to_owned();
        let create = move |broker: &Self, running: &mut Vec<Running>| {
            if broker.cell_named(&name).is_some() {
                return Err(CellError::Exists(name));
            }
            Self::check_new_cell(&name, running.len())?;
            let identity = new_identity(&name)?;
            let opened = broker.open(format!("{:016x}", identity.id.0), identity)?;
            let cell = opened.cell.clone();
            broker.add(running, opened);
            Ok(cell)
        };
        let cell = self.change(create).await?;
        cell.run(|_| ()).await?;
        Ok(cell)
    }

    /// With all its queues and messages. Its clients are disconnected.
    pub async fn delete_cell(&self, name: &str) -> Result<(), CellError> {
        if name == DEFAULT_CELL {
            return Err(CellError::IsDefault);
        }
        let name = name.to_owned();
        let delete = move |broker: &Self, running: &mut Vec<Running>| {
            let at = running.iter().position(|running| running.cell.name() == name);
            let doomed = running.remove(at.ok_or(CellError::Missing(name))?);
            broker.0.cells.write().retain(|cell| cell.id() != doomed.cell.id());
            Ok(broker.remove(doomed)?)
        };
        self.change(delete).await
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Self, &mut Vec<Running>) -> Result<T, CellError> + Send + 'static,
    ) -> Result<T, CellError> {
        let broker = self.clone();
        let blocking = move || {
            let mut running = broker.0.running.lock();
            if broker.0.stopping.load(Ordering::Relaxed) {
                return Err(Unavailable.into());
            }
            change(&broker, &mut running)
        };
        tokio::task::spawn_blocking(blocking).await.map_err(|_| Unavailable)?
    }

    pub fn config(&self) -> &Config {
        &self.0.config
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.0.cells.read().clone()
    }

    pub fn cell(&self, id: CellId) -> Option<Cell> {
        self.0.cells.read().iter().find(|cell| cell.id() == id).cloned()
    }

    pub fn cell_named(&self, name: &str) -> Option<Cell> {
        self.0.cells.read().iter().find(|cell| cell.name() == name).cloned()
    }

    /// Where a new queue of this compartment goes: the cell of that name, else the default.
    pub fn cell_for_compartment(&self, compartment: &str) -> Cell {
        self.cell_named(compartment).unwrap_or_else(|| self.0.cells.read()[0].clone())
    }

    /// A cell that is deleted meanwhile is left out, and does not fail the whole question.
    pub async fn ask_every_cell<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut Engine) -> T + Clone + Send + 'static,
    ) -> Result<Vec<(Cell, T)>, Unavailable> {
        let mut answers = Vec::new();
        for cell in self.cells() {
            match cell.run(question.clone()).await {
                Err(Unavailable) if self.cell(cell.id()).is_none() => {}
                answer => answers.push((cell, answer?)),
            }
        }
        Ok(answers)
    }

    pub fn is_serving(&self) -> bool {
        !self.0.stopping.load(Ordering::Relaxed)
            && self.0.cells.read().iter().all(|cell| cell.inbox().is_open())
    }

    /// Makes the authority's new answers reach the sessions that are open.
    pub fn review_access(&self) {
        self.cells().iter().for_each(|cell| cell.tell(Engine::review_access));
    }

    /// Answers the long polls, so that front ends can finish the requests they have.
    pub fn begin_stop(&self) {
        self.0.stopping.store(true, Ordering::Relaxed);
        for cell in self.cells() {
            _ = cell.inbox().send(Event::EndPolls);
        }
    }

    /// Blocks until everything is synced and sealed.
    pub fn stop(&self) -> Result<(), StartError> {
        self.begin_stop();
        let running = std::mem::take(&mut *self.0.running.lock());
        let stopped: Vec<_> = running.into_iter().map(|running| running.runner.stop()).collect();
        stopped.into_iter().collect()
    }
}

pub(crate) fn new_identity(name: &str) -> Result<Identity, StartError> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(StartError::Random)?;
    let id = CellId(getrandom::u64().map_err(StartError::Random)?);
    Ok(Identity { id, secret, name: name.into() })
}
