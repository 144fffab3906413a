//! A connection's two ends of a cell: calls go in by the batch, and notices come back as mail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fanq_engine::{Call, ClientId, Notice, Origin, Profile, Recipient, Request};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use crate::error::Unavailable;
use crate::handle::cell::Cell;
use crate::reading::bodies::{Payloads, Reading};
use crate::writer::Event;

/// Batches of one client that may be waiting for the writer loop.
const QUEUED_BATCHES: usize = 8;
/// A client that leaves this much of its replies, returns and gets unread is not listened to.
const UNREAD_BYTES: usize = 8 * 1024 * 1024;

/// One batch of calls, with its shares of the limits on what may be under way.
pub(crate) struct Calls {
    pub(crate) client: ClientId,
    pub(crate) calls: Vec<Call>,
    pub(crate) unsynced: Option<OwnedSemaphorePermit>,
    _queued: Option<OwnedSemaphorePermit>,
}

#[derive(Default)]
struct Unread {
    bytes: AtomicUsize,
    fell: Notify,
}

struct Connected {
    id: ClientId,
    cell: Cell,
    queued: Arc<Semaphore>,
    unread: Arc<Unread>,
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
        let (sender, receiver) = mpsc::unbounded_channel();
        let unread = Arc::new(Unread::default());
        cell.inbox().send(Event::Connect(
            id,
            profile,
            NoticeSender { sender, unread: Arc::clone(&unread) },
        ))?;
        let queued = Arc::new(Semaphore::new(QUEUED_BATCHES));
        Ok((Self(Arc::new(Connected { id, cell, queued, unread })), NoticeReceiver(receiver)))
    }

    /// Waits while the disk, the writer loop or this client's own reading is behind.
    pub async fn submit(&self, calls: Vec<Call>) -> Result<(), Unavailable> {
        let Connected { id, cell, queued, unread } = &*self.0;
        while unread.bytes.load(Ordering::Acquire) > UNREAD_BYTES {
            unread.fell.notified().await;
        }
        let _queued = Arc::clone(queued).acquire_owned().await.ok();
        let published = |call: &Call| match &call.request {
            Request::Publish(publish) => publish.draft.payload.as_bytes().len(),
            _ => 0,
        };
        let unsynced = match calls.iter().map(published).sum() {
            0 => None,
            bytes => Some(cell.admit(bytes).await?),
        };
        cell.inbox().send(Event::Calls(Calls { client: *id, calls, unsynced, _queued }))
    }

    /// Never waits, so it is only for calls that give something back.
    pub fn tell(&self, call: Call) {
        self.0.tell(call);
    }

    /// Whether the disk is too full for publishes.
    pub fn is_blocked(&self) -> bool {
        *self.0.cell.gauges().full.borrow()
    }

    pub async fn unblocked(&self) {
        _ = self.0.cell.gauges().full.subscribe().wait_for(|full| !full).await;
    }
}

impl Connected {
    fn tell(&self, call: Call) {
        let calls = Calls { client: self.id, calls: vec![call], unsynced: None, _queued: None };
        _ = self.cell.inbox().send(Event::Calls(calls));
    }
}

impl Drop for Connected {
    fn drop(&mut self) {
        let request = Request::Disconnect;
        self.tell(Call { session: 0, origin: Origin::default(), no_wait: true, request });
    }
}

/// Where the writer loop sends a client's mail. The queue is bounded by the client's window, for
/// consumers' deliveries, and by `UNREAD_BYTES` for the rest.
#[derive(Clone)]
pub(crate) struct NoticeSender {
    sender: mpsc::UnboundedSender<NoticeBatch>,
    unread: Arc<Unread>,
}

impl NoticeSender {
    /// It counts as unread from now, also while it waits for a sync.
    pub(crate) fn prepare(&self, notices: Vec<(u16, Notice)>, reading: Reading) -> NoticeBatch {
        let weigh = |(_, notice): &(u16, Notice)| match notice {
            Notice::Delivered(delivered) if matches!(delivered.to, Recipient::Get { .. }) => {
                size_of::<NoticeBatch>() + delivered.location.len as usize
            }
            Notice::Delivered(_) | Notice::DirectReply { .. } => 0,
            Notice::Returned(payload) => size_of::<NoticeBatch>() + payload.as_bytes().len(),
            _ => size_of::<NoticeBatch>(),
        };
        let bytes = notices.iter().map(weigh).sum();
        self.unread.bytes.fetch_add(bytes, Ordering::Release);
        let _weight = Weight { bytes, of: Arc::clone(&self.unread) };
        NoticeBatch { notices, reading, _weight }
    }

    pub(crate) fn send(&self, mail: NoticeBatch) {
        _ = self.sender.send(mail);
    }
}

struct Weight {
    bytes: usize,
    of: Arc<Unread>,
}

impl Drop for Weight {
    fn drop(&mut self) {
        if self.of.bytes.fetch_sub(self.bytes, Ordering::Release) > UNREAD_BYTES {
            self.of.fell.notify_one();
        }
    }
}

/// Notices for one client, each with its session. All that they tell of is durable.
pub struct NoticeBatch {
    notices: Vec<(u16, Notice)>,
    reading: Reading,
    _weight: Weight,
}

impl NoticeBatch {
    #[cfg(test)]
    pub(crate) fn open_blocking(self) -> (Vec<(u16, Notice)>, Vec<crate::reading::bodies::Loaded>) {
        (self.notices, self.reading.load_blocking())
    }

    /// The notices, and a payload for each `Notice::Delivered`. `None` if the cell is lost.
    pub async fn open(self) -> Option<(Vec<(u16, Notice)>, Payloads)> {
        Some((self.notices, self.reading.fetch().await.ok()?))
    }
}

pub struct NoticeReceiver(mpsc::UnboundedReceiver<NoticeBatch>);

impl NoticeReceiver {
    /// `None` after the last notice, or when the cell has stopped, failed or been deleted.
    pub async fn recv(&mut self) -> Option<NoticeBatch> {
        self.0.recv().await
    }

    pub fn try_recv(&mut self) -> Option<NoticeBatch> {
        self.0.try_recv().ok()
    }
}
