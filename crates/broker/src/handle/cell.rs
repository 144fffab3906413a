//! The handle through which front ends reach a cell.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fanq_engine::{ClientId, Delivery, Engine, Poll, Profile, Published, Refusal, Unreadable};
use fanq_message::{Draft, Payload};
use fanq_model::{CellId, Identity, Lease, Location, PollId, QueueId, Source};
use parking_lot::RwLock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::error::{CallError, Unavailable};
use crate::handle::client::{Client, NoticeReceiver};
use crate::handle::receipt::{Receipt, ReceiptError};
use crate::jobs::compaction::StorageReport;
use crate::jobs::scheduler::{Gauges, JobScheduler};
use crate::reading::bodies::Reading;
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
    /// Of polls and of clients.
    last_id: AtomicU64,
}

#[derive(Clone)]
pub struct Cell(Arc<Shared>);

impl Cell {
    pub(crate) fn new(identity: Identity, inbox: Arc<Inbox>, gauges: Arc<Gauges>) -> Self {
        let unsynced = Arc::new(Semaphore::new(UNSYNCED_BYTES));
        let Identity { id, name, secret } = identity;
        let (secret, last_id) = (secret.into(), AtomicU64::new(0));
        Self(Arc::new(Shared { id, name, secret, inbox, unsynced, gauges, last_id }))
    }

    /// A cell of a cluster. It is unavailable but while a `Runner` serves it.
    pub fn idle(id: CellId, name: String) -> Self {
        Self::new(Identity { id, name, secret: [0; 16] }, Arc::default(), Arc::default())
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

    fn new_id(&self) -> u64 {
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
        self.ask(|engine, _| command(engine)).await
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
        let (reply, answer) = oneshot::channel();
        self.tell(move |engine| _ = reply.send(question(engine)));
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
        Ok(self.ask(pin).await??)
    }

    async fn ask<T: Send + 'static>(
        &self,
        command: impl FnOnce(&mut Engine, &mut JobScheduler) -> T + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, answer) = oneshot::channel();
        self.inbox().send(Event::Command(Box::new(|engine, scheduler| {
            let result = command(engine, scheduler);
            Some(Box::new(|| _ = reply.send(result)))
        })))?;
        answer.await.map_err(|_| Unavailable)
    }

    /// Waits for room to publish `bytes`. The permit is kept until they are durable.
    pub async fn admit(&self, bytes: usize) -> Result<OwnedSemaphorePermit, Unavailable> {
        let permits = bytes.min(UNSYNCED_BYTES) as u32;
        Arc::clone(&self.0.unsynced).acquire_many_owned(permits).await.map_err(|_| Unavailable)
    }

    /// Publishes all of `drafts` or none.
    pub async fn publish(
        &self,
        queue: QueueId,
        drafts: Vec<Draft>,
    ) -> Result<Vec<Published>, CallError> {
        let bytes = drafts.iter().map(|draft| draft.payload.as_bytes().len()).sum();
        let permit = self.admit(bytes).await?;
        let (published, _permit) =
            self.run(move |engine| (engine.publish(queue, &drafts), permit)).await?;
        Ok(published?)
    }

    pub(crate) fn start_poll(&self, poll: Poll) -> Result<(PollId, PollAnswer), Unavailable> {
        let id = PollId(self.new_id());
        let (reply, answer) = oneshot::channel();
        let handover = Handover { cell: self.clone(), source: poll.source, reply };
        self.inbox().send(Event::Poll(id, poll, handover))?;
        Ok((id, answer))
    }

    /// Dropping the future before it is done takes nothing and costs no delivery.
    pub async fn receive(&self, poll: Poll) -> Result<Vec<(Delivery, Payload)>, CallError> {
        self.receive_if(poll, async { Ok::<_, CallError>(()) }).await?
    }

    /// Awaits `allowed` once there are messages. If it fails they go back, at no cost of a delivery.
    pub async fn receive_if<E>(
        &self,
        poll: Poll,
        allowed: impl Future<Output = Result<(), E>>,
    ) -> Result<Result<Vec<(Delivery, Payload)>, CallError>, E> {
        let (undelivered, reading) = match self.wait_for(poll).await {
            Ok(leased) => leased,
            Err(error) => return Ok(Err(error)),
        };
        if !undelivered.deliveries.is_empty() {
            allowed.await?;
        }
        Ok(undelivered.load(reading).await)
    }

    async fn wait_for(&self, poll: Poll) -> Result<(Undelivered, Reading), CallError> {
        let (id, answer) = self.start_poll(poll)?;
        let waiting = Waiting { cell: self, id };
        let answer = answer.await;
        std::mem::forget(waiting);
        Ok(answer.map_err(|_| Unavailable)??)
    }
}

/// Cancels a poll whose caller has gone.
struct Waiting<'a> {
    cell: &'a Cell,
    id: PollId,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        _ = self.cell.inbox().send(Event::CancelPoll(self.id));
    }
}

pub(crate) type PollAnswer = oneshot::Receiver<Result<(Undelivered, Reading), Refusal>>;

/// The way back to the caller of a poll.
pub(crate) struct Handover {
    cell: Cell,
    source: Source,
    reply: oneshot::Sender<Result<(Undelivered, Reading), Refusal>>,
}

impl Handover {
    pub(crate) fn send(self, outcome: Result<(Vec<Delivery>, Reading), Refusal>) {
        let Self { cell, source, reply } = self;
        let guard = |(deliveries, reading)| (Undelivered { cell, source, deliveries }, reading);
        _ = reply.send(outcome.map(guard));
    }
}

/// Leases that their caller has yet to get. They are taken back if it never does.
pub(crate) struct Undelivered {
    cell: Cell,
    source: Source,
    pub(crate) deliveries: Vec<Delivery>,
}

impl Undelivered {
    async fn load(mut self, reading: Reading) -> Result<Vec<(Delivery, Payload)>, CallError> {
        let payloads = reading.fetch().await?;
        let (mut intact, mut error) = (Vec::with_capacity(self.deliveries.len()), None);
        for (delivery, read) in
            std::mem::take(&mut self.deliveries).into_iter().zip(payloads.owned())
        {
            match read {
                Ok(payload) => intact.push((delivery, payload)),
                // Its lease is taken back, and costs no delivery.
                Err(Unreadable { why, may_pass: true }) => {
                    self.deliveries.push(delivery);
                    error = Some(Refusal::Unreadable(why).into());
                }
                // A damaged message stays leased, so that it holds up neither its batch nor the next.
                Err(Unreadable { why, .. }) => {
                    tracing::error!(id = delivery.lease.message.0, error = why, "cannot deliver");
                    error = Some(CallError::Damaged(why));
                }
            }
        }
        if let Some(error @ CallError::Refused(_)) = &error {
            tracing::error!(%error, "cannot deliver yet");
        }
        error.filter(|_| intact.is_empty()).map_or(Ok(intact), Err)
    }
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        let (source, deliveries) = (self.source, std::mem::take(&mut self.deliveries));
        if !deliveries.is_empty() {
            let leases = deliveries.into_iter().map(|delivery| delivery.lease);
            self.cell.tell(move |engine| engine.take_back(source, leases));
        }
    }
}
