//! A connection's end of a cell, through which its calls go in by the batch.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fanq_engine::{Call, ClientId, Profile, Request};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::Unavailable;
use crate::handle::cell::{Admission, Cell, Load};
use crate::handle::notices::{self, NoticeReceiver, Unread};
use crate::memory::Memory;
use crate::writer::Event;

/// Batches of one client that may be waiting for the writer loop.
const QUEUED_BATCHES: usize = 8;

/// One batch of calls, with its shares of the limits on what may be under way.
pub(crate) struct Calls {
    pub(crate) client: ClientId,
    pub(crate) calls: Vec<Call>,
    pub(crate) unsynced: Option<Admission>,
    _queued: Option<OwnedSemaphorePermit>,
}

struct Connected {
    id: ClientId,
    cell: Cell,
    queued: Arc<Semaphore>,
    unread: Arc<Unread>,
    handed_over: AtomicU64,
}

/// The client is disconnected when its last clone is dropped.
#[derive(Clone)]
pub struct Client(Arc<Connected>);

impl Client {
    pub(crate) fn connect(
        cell: Cell,
        id: ClientId,
        profile: Profile,
    ) -> Result<(Self, NoticeReceiver), Unavailable> {
        let unread = Arc::new(Unread::default());
        let (sender, receiver) = notices::channel(cell.clone(), Arc::clone(&unread));
        cell.inbox().send_brief(Event::Connect(id, profile, sender))?;
        let (queued, handed_over) = (Arc::new(Semaphore::new(QUEUED_BATCHES)), 0.into());
        Ok((Self(Arc::new(Connected { id, cell, queued, unread, handed_over })), receiver))
    }

    pub fn memory(&self) -> &Memory {
        self.0.cell.memory()
    }

    /// Waits while the disk, the writer loop or this client's own reading is behind.
    pub async fn submit(&self, calls: Vec<Call>) -> Result<(), Unavailable> {
        self.submit_committing(calls, 0).await
    }

    /// For calls that commit transactions, which hold `staged_bytes` from earlier batches.
    pub async fn submit_committing(
        &self,
        calls: Vec<Call>,
        staged_bytes: usize,
    ) -> Result<(), Unavailable> {
        let Connected { id, cell, queued, unread, .. } = &*self.0;
        unread.is_bearable().await;
        let _queued = Arc::clone(queued).acquire_owned().await.ok();
        let published = |call: &Call| match &call.request {
            Request::Publish(publish) => publish.draft.payload.as_bytes().len(),
            _ => 0,
        };
        let bytes = staged_bytes + calls.iter().map(published).sum::<usize>();
        let way_in = Load { messages: calls.iter().map(messages_in).sum(), bytes }.way_in();
        let unsynced = match bytes {
            0 => None,
            bytes => Some(cell.admit(bytes).await?),
        };
        way_in(cell.inbox(), Event::Calls(Calls { client: *id, calls, unsynced, _queued }))
    }

    /// Never waits, so it is only for calls that give something back.
    pub fn tell(&self, call: Call) {
        self.0.tell(call);
    }

    /// So many more `Notice::Delivered` have gone to the socket, or have been given back. When the
    /// client is disconnected, those that have not do not count as deliveries.
    pub fn note_handed_over(&self, count: u64) {
        self.0.handed_over.fetch_add(count, Ordering::Relaxed);
    }

    /// No delivery may be handed over after this. The other notices still come.
    pub fn disconnect(&self) {
        self.0.disconnect();
    }

    /// Whether the disk is too full for publishes.
    pub fn is_blocked(&self) -> bool {
        *self.0.cell.gauges().full.borrow()
    }

    pub async fn unblocked(&self) {
        _ = self.0.cell.gauges().full.subscribe().wait_for(|full| !full).await;
    }
}

/// As far as the call shows. What it sets off beyond that, the engine does in slices.
fn messages_in(call: &Call) -> usize {
    match call.request {
        Request::Acks { first, last } => {
            last.saturating_sub(first).min(u16::MAX.into()) as usize + 1
        }
        Request::Sent(count) => count,
        Request::Drained(_) => u16::MAX.into(),
        _ => 1,
    }
}

impl Connected {
    fn tell(&self, call: Call) {
        let way_in = Load::of(messages_in(&call)).way_in();
        let calls = Calls { client: self.id, calls: vec![call], unsynced: None, _queued: None };
        _ = way_in(self.cell.inbox(), Event::Calls(calls));
    }

    fn disconnect(&self) {
        let handed_over = self.handed_over.load(Ordering::Relaxed);
        self.tell(Call::unanswered(0, Request::Disconnect { handed_over }));
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        self.disconnect();
    }
}
