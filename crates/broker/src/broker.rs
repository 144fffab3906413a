//! The cells of one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fanq_engine::{CellId, Identity};
use fanq_journal::Store;
use parking_lot::{Mutex, RwLock};

use crate::cell::Cell;
use crate::config::Config;
use crate::error::StartError;
use crate::inbox::Inbox;
use crate::replay::Origin;
use crate::runner::Runner;
use crate::writer::Event;

const DEFAULT_CELL: &str = "/";
const DEFAULT_JOURNAL: &str = "default";

struct Shared {
    /// The default cell comes first.
    cells: RwLock<Vec<Cell>>,
    runners: Mutex<Vec<Runner>>,
    stopping: AtomicBool,
}

#[derive(Clone)]
pub struct Broker(Arc<Shared>);

impl Broker {
    /// Blocks until every cell is recovered.
    pub fn start(store: Arc<dyn Store>, config: Config) -> Result<Self, StartError> {
        let (inbox, report) = (Arc::new(Inbox::default()), Arc::default());
        let origin = Origin {
            store,
            journal: DEFAULT_JOURNAL.into(),
            identity: new_identity(DEFAULT_CELL)?,
            config,
            report: Arc::clone(&report),
        };
        let (runner, identity) = Runner::start(origin, Arc::clone(&inbox))?;
        Ok(Self(Arc::new(Shared {
            cells: RwLock::new(vec![Cell::new(identity, inbox, report)]),
            runners: Mutex::new(vec![runner]),
            stopping: AtomicBool::new(false),
        })))
    }

    pub fn cells(&self) -> Vec<Cell> {
        self.0.cells.read().clone()
    }

    pub fn cell(&self, id: CellId) -> Option<Cell> {
        self.0.cells.read().iter().find(|cell| cell.id() == id).cloned()
    }

    /// Where a new queue of this compartment goes: the cell of that name, else the default.
    pub fn cell_for_compartment(&self, compartment: &str) -> Cell {
        let cells = self.0.cells.read();
        cells.iter().find(|cell| cell.name() == compartment).unwrap_or(&cells[0]).clone()
    }

    pub fn is_serving(&self) -> bool {
        !self.0.stopping.load(Ordering::Relaxed)
            && self.0.cells.read().iter().all(|cell| cell.inbox().is_open())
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
        let runners = std::mem::take(&mut *self.0.runners.lock());
        let stopped: Vec<_> = runners.into_iter().map(Runner::stop).collect();
        stopped.into_iter().collect()
    }
}

fn new_identity(name: &str) -> Result<Identity, StartError> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret).map_err(StartError::Random)?;
    let id = CellId(getrandom::u64().map_err(StartError::Random)?);
    Ok(Identity { id, secret, name: name.into() })
}
