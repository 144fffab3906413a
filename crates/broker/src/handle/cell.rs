//! The handle through which front ends reach a cell.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fanq_engine::{ClientId, Engine, Profile, Published, Refusal, Regular};
use fanq_message::Draft;
use fanq_model::{CellId, Identity, Lease, Location, QueueId};
use parking_lot::RwLock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::error::{CallError, Unavailable};
use crate::handle::client::Client;
use crate::handle::notices::NoticeReceiver;
use crate::handle::receipt::{Receipt, ReceiptError};
use crate::jobs::compaction::StorageReport;
use crate::jobs::scheduler::{Gauges, JobScheduler};
use crate::memory::{Charge, Memory};
use crate::reading::pins::Reading;
use crate::writer::Event;
use crate::writer::inbox::Inbox;

/// Publishers wait once this much is on its way to the disk, so a slow disk slows them down.
const UNSYNCED_BYTES: usize = 32 * 1024 * 1024;

struct Shared {
    id: CellId,
    name: String,
    /// It comes from the journal, so only a cell that has run here has it.
    secret: RwLock<[u8; 16]>,
    inbox: Arc<Inbox>,
    unsynced: Arc<Semaphore>,
    gauges: Arc<Gauges>,
    memory: Memory,
    /// Of polls and of clients.
    last_id: AtomicU64,
}

/// How much work an event is.
#[derive(Clone, Copy)]
pub struct Load {
    pub messages: usize,
    /// Of those that it publishes.
    pub bytes: usize,
}

type WayIn = fn(&Inbox, Event) -> Result<(), Unavailable>;

impl Load {
    pub fn of(messages: usize) -> Self {
        Self { messages, bytes: 0 }
    }

    /// More takes longer than waking the cell's thread, and is worth overlapping with the sockets.
    pub(super) fn way_in(self) -> WayIn {
        if self.messages <= 64 && self.bytes <= 80 * 1024 { Inbox::send_brief } else { Inbox::send }
    }
}

/// Room for some published bytes, in their cell and in the process. Keep it until they are durable.
pub struct Admission {
    _in_cell: OwnedSemaphorePermit,
    _in_process: Charge,
}

#[derive(Clone)]
pub struct Cell(Arc<Shared>);

impl Cell {
    pub(crate) fn new(identity: Identity, gauges: Arc<Gauges>, memory: Memory) -> Self {
        let (inbox, unsynced) = (Arc::default(), Arc::new(Semaphore::new(UNSYNCED_BYTES)));
        let Identity { id, name, secret } = identity;
        let (secret, last_id) = (secret.into(), AtomicU64::new(0));
        Self(Arc::new(Shared { id, name, secret, inbox, unsynced, gauges, memory, last_id }))
    }

    /// A cell of a cluster. It is unavailable but while a `Runner` serves it.
    pub fn idle(id: CellId, name: String, memory: Memory) -> Self {
        Self::new(Identity { id, name, secret: [0; 16] }, Arc::default(), memory)
    }

    pub(crate) fn learn_secret(&self, secret: [u8; 16]) {
        *self.0.secret.write() = secret;
    }

    /// In this process, and at this moment.
    pub fn is_serving(&self) -> bool {
        self.0.inbox.is_open()
    }

    pub fn id(&self) -> CellId {
        self.0.id
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn storage(&self) -> StorageReport {
        *self.0.gauges.report.lock()
    }

    pub fn receipt(&self, lease: Lease) -> Receipt {
        Receipt::sign(&self.0.secret.read(), lease)
    }

    pub fn lease(&self, receipt: &str) -> Result<Lease, ReceiptError> {
        Receipt::verify(&self.0.secret.read(), receipt)
    }

    pub(crate) fn inbox(&self) -> &Arc<Inbox> {
        &self.0.inbox
    }

    pub(crate) fn gauges(&self) -> &Arc<Gauges> {
        &self.0.gauges
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    pub(super) fn new_id(&self) -> u64 {
        self.0.last_id.fetch_add(1, Ordering::Relaxed)
    }

    /// For a connection that holds sessions.
    pub fn connect(&self, profile: Profile) -> Result<(Client, NoticeReceiver), Unavailable> {
        Client::connect(self.clone(), ClientId(self.new_id()), profile)
    }

    /// Runs `command` on the writer loop, which it holds up for as long as it takes. Its changes
    /// are stored together, and it is answered once all that it saw or did is durable.
    pub async fn run<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask(Inbox::send, |engine, _| command(engine)).await
    }

    /// As `run`, for a command whose work is a few microseconds for each of `messages`.
    pub async fn run_on<T: Send + 'static>(
        &self,
        messages: Load,
        command: impl FnOnce(&mut Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask(messages.way_in(), |engine, _| command(engine)).await
    }

    /// Runs `command` on the writer loop in its turn, if the cell is serving, and does not wait.
    pub(crate) fn tell(&self, command: impl FnOnce(&mut Engine) + Send + 'static) {
        _ = self.inbox().send(Event::Command(Box::new(|engine, _| {
            command(engine);
            None
        })));
    }

    /// For checking a permission. Unlike any other answer it does not wait for a sync, so nothing of
    /// it may be shown to a client.
    pub async fn glance<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Engine) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        self.ask_unsynced(|engine, _| question(engine)).await
    }

    /// Where the next messages of these consumers are.
    pub(super) async fn upcoming(&self, consumers: Vec<Regular>, count: usize) -> Option<Reading> {
        let locate = move |engine: &mut Engine, scheduler: &mut JobScheduler| {
            scheduler.reading_of_sealed(engine.upcoming(&consumers, count))
        };
        self.ask_unsynced(locate).await.ok()
    }

    pub(super) async fn ask_unsynced<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine, &mut JobScheduler) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.inbox().send_brief(Event::Command(Box::new(|engine, scheduler| {
            _ = reply.send(command(engine, scheduler));
            None
        })))?;
        answer.await.map_err(|_| Unavailable)
    }

    /// Asks the engine where some payloads are, and keeps them readable.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        locate: impl FnOnce(&Engine) -> Result<(T, Vec<Location>), Refusal> + Send + 'static,
    ) -> Result<(T, Reading), CallError> {
        let pin = |engine: &mut Engine, scheduler: &mut JobScheduler| {
            locate(engine).map(|(found, locations)| (found, scheduler.reading(locations)))
        };
        Ok(self.ask(Inbox::send, pin).await??)
    }

    async fn ask<T: Send + 'static>(
        &self,
        way_in: WayIn,
        command: impl FnOnce(&mut Engine, &mut JobScheduler) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        way_in(
            self.inbox(),
            Event::Command(Box::new(|engine, scheduler| {
                let result = command(engine, scheduler);
                Some(Box::new(|| _ = reply.send(result)))
            })),
        )?;
        answer.await.map_err(|_| Unavailable)
    }

    /// Waits for room to publish `bytes`.
    pub async fn admit(&self, bytes: usize) -> Result<Admission, Unavailable> {
        let permits =
            Arc::clone(&self.0.unsynced).acquire_many_owned(bytes.min(UNSYNCED_BYTES) as u32);
        let _in_cell = permits.await.map_err(|_| Unavailable)?;
        let mut charge = self.0.memory.unsynced.charge();
        if !charge.try_resize(bytes) {
            Box::pin(charge.resize(bytes)).await;
        }
        Ok(Admission { _in_cell, _in_process: charge })
    }

    /// Publishes all of `drafts` or none.
    pub async fn publish(
        &self,
        queue: QueueId,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Published>, CallError> {
        let bytes = drafts.iter().map(|draft| draft.payload.as_bytes().len()).sum();
        let (permit, load) = (self.admit(bytes).await?, Load { messages: drafts.len(), bytes });
        let (published, _permit) =
            self.run_on(load, move |engine| (engine.publish(queue, &drafts), permit)).await?;
        Ok(published?)
    }
}
