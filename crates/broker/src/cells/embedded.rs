//! The cells of an embedded server: all that its store holds run here, and come and go here.

use std::sync::Arc;

use fanq_journal::Store;
use fanq_model::{DEFAULT_CELL, Identity};

use crate::cells::broker::Broker;
use crate::cells::names::{DEFAULT_JOURNAL, journal_name, new_identity};
use crate::cells::replay::CellRecipe;
use crate::cells::runner::Runner;
use crate::config::Config;
use crate::error::{CellError, StartError, Unavailable};
use crate::handle::cell::Cell;

struct Running {
    journal: String,
    runner: Runner,
}

pub(crate) struct Embedded {
    store: Arc<dyn Store>,
    running: Vec<Running>,
}

impl Embedded {
    /// `identity` is used if the journal is empty.
    fn open(
        &self,
        broker: &Broker,
        journal: String,
        identity: Identity,
    ) -> Result<Running, StartError> {
        let origin = CellRecipe {
            store: Arc::clone(&self.store),
            journal: journal.clone(),
            identity,
            config: broker.config().clone(),
            gauges: Arc::default(),
        };
        let handle = |stored: &CellRecipe| {
            let (gauges, memory) = (Arc::clone(&stored.gauges), stored.config.memory.clone());
            Ok(Cell::new(stored.identity.clone(), gauges, memory))
        };
        Ok(Running { journal, runner: Runner::start(origin, handle)? })
    }

    fn add(&mut self, broker: &Broker, opened: Running) -> Cell {
        let cell = opened.runner.cell().clone();
        broker.0.cells.write().push(cell.clone());
        self.running.push(opened);
        cell
    }

    fn remove(&self, doomed: Running) -> Result<(), StartError> {
        // What could not be written is about to be deleted.
        _ = doomed.runner.stop();
        Ok(self.store.remove(&doomed.journal)?)
    }

    fn open_all(&mut self, broker: &Broker) -> Result<(), StartError> {
        self.add(broker, self.open(broker, DEFAULT_JOURNAL.into(), new_identity(DEFAULT_CELL)?)?);
        for journal in self.store.list()?.into_iter().filter(|name| name != DEFAULT_JOURNAL) {
            let opened = self.open(broker, journal, new_identity("")?)?;
            // A journal that holds no name is what a crash left of a create that was never answered.
            if opened.runner.cell().name().is_empty() {
                self.remove(opened)?;
            } else {
                self.add(broker, opened);
            }
        }
        Ok(())
    }
}

impl Broker {
    /// Blocks until every cell is recovered.
    pub fn start(store: Arc<dyn Store>, config: Config) -> Result<Self, StartError> {
        let (broker, mut embedded) =
            (Self::without_cells(config), Embedded { store, running: Vec::new() });
        let opened = embedded.open_all(&broker);
        *broker.0.embedded.lock() = Some(embedded);
        opened.inspect_err(|_| _ = broker.stop())?;
        Ok(broker)
    }

    /// Answers once the cell is durable.
    pub async fn create_cell(&self, name: &str) -> Result<Cell, CellError> {
        let name = name.to_owned();
        let create = move |broker: &Self, embedded: &mut Embedded| {
            if broker.cell_named(&name).is_some() {
                return Err(CellError::Exists(name));
            }
            Self::check_new_cell(&name, embedded.running.len())?;
            let identity = new_identity(&name)?;
            let opened = embedded.open(broker, journal_name(identity.id), identity)?;
            Ok(embedded.add(broker, opened))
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
        let delete = move |broker: &Self, embedded: &mut Embedded| {
            let at = embedded.running.iter().position(|it| it.runner.cell().name() == name);
            let doomed = embedded.running.remove(at.ok_or(CellError::Missing(name))?);
            broker.0.cells.write().retain(|cell| cell.id() != doomed.runner.cell().id());
            Ok(embedded.remove(doomed)?)
        };
        self.change(delete).await
    }

    async fn change<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Self, &mut Embedded) -> Result<T, CellError> + Send + 'static,
    ) -> Result<T, CellError> {
        let broker = self.clone();
        let blocking = move || {
            let mut embedded = broker.0.embedded.lock();
            change(&broker, embedded.as_mut().filter(|_| !broker.is_stopping()).ok_or(Unavailable)?)
        };
        tokio::task::spawn_blocking(blocking).await.map_err(|_| Unavailable)?
    }

    /// Blocks until everything is synced and sealed.
    pub fn stop(&self) -> Result<(), StartError> {
        self.begin_stop();
        let running = self.0.embedded.lock().take().into_iter().flat_map(|it| it.running);
        let stopped: Vec<_> = running.map(|running| running.runner.stop()).collect();
        stopped.into_iter().collect()
    }
}
