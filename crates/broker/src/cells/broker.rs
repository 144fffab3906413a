//! The cells of one server. On a node of a cluster these are all the cluster's cells, so that one
//! which runs elsewhere is unavailable, and never missing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use fanq_engine::Engine;
use fanq_model::{CellId, DEFAULT_CELL};
use parking_lot::{Mutex, RwLock};

use crate::cells::embedded::Embedded;
use crate::config::Config;
use crate::handle::cell::Cell;
use crate::writer::Event;

#[derive(Default)]
pub(crate) struct Shared {
    config: Config,
    /// The default cell comes first.
    pub(crate) cells: RwLock<Vec<Cell>>,
    compartments: RwLock<BTreeMap<String, CellId>>,
    /// Held while a cell is made or removed. `None` in a cluster, which runs the cells itself.
    pub(crate) embedded: Mutex<Option<Embedded>>,
    stopping: AtomicBool,
}

#[derive(Clone)]
pub struct Broker(pub(crate) Arc<Shared>);

impl Broker {
    /// For a cluster, which must call `set_cells` before anything else.
    pub fn without_cells(config: Config) -> Self {
        Self(Arc::new(Shared { config, ..Shared::default() }))
    }

    pub fn set_cells(&self, mut cells: Vec<Cell>, compartments: BTreeMap<String, CellId>) {
        cells.sort_by_key(|cell| cell.name() != DEFAULT_CELL);
        *self.0.cells.write() = cells;
        *self.0.compartments.write() = compartments;
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.0.stopping.load(Ordering::Relaxed)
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

    /// Where a new queue of this compartment goes: the cell of its name, else the cell that it was
    /// assigned to, else the default.
    pub fn cell_for_compartment(&self, compartment: &str) -> Cell {
        let assigned = self.0.compartments.read().get(compartment).copied();
        let cell = self.cell_named(compartment).or_else(|| self.cell(assigned?));
        cell.unwrap_or_else(|| self.0.cells.read()[0].clone())
    }

    pub fn is_serving(&self) -> bool {
        !self.is_stopping() && self.0.cells.read().iter().all(Cell::is_serving)
    }

    /// Makes the authority's new answers reach the sessions that are open.
    pub fn review_access(&self) {
        self.cells().iter().for_each(|cell| cell.tell(Engine::review_access));
    }

    /// Answers the long polls, so that front ends can finish the requests they have.
    pub fn begin_stop(&self) {
        self.0.stopping.store(true, Ordering::Relaxed);
        for cell in self.cells() {
            _ = cell.inbox().send(Event::BeginStop);
        }
    }
}
