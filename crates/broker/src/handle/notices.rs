//! The way from the writer loop to a connection: batches of notices, and the payloads that they name.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fanq_engine::{Notice, Recipient, Regular};
use fanq_model::Location;
use tokio::sync::{Notify, mpsc};

use crate::handle::cell::Cell;
use crate::memory::Charge;
use crate::reading::bodies::Foresight;
use crate::reading::payloads::Payloads;
use crate::reading::pins::Reading;

/// A client that leaves this much of its replies, returns and gets unread is not listened to.
const UNREAD_BYTES: usize = 8 * 1024 * 1024;

#[derive(Default)]
pub(super) struct Unread {
    bytes: AtomicUsize,
    fell: Notify,
}

impl Unread {
    pub(super) async fn is_bearable(&self) {
        while self.bytes.load(Ordering::Acquire) > UNREAD_BYTES {
            self.fell.notified().await;
        }
    }
}

pub(super) fn channel(cell: Cell, unread: Arc<Unread>) -> (NoticeSender, NoticeReceiver) {
    let (sender, receiver) = mpsc::unbounded_channel();
    (NoticeSender { sender, unread }, NoticeReceiver { receiver, seen: VecDeque::new(), cell })
}

/// The queue is bounded by the client's window, for consumers' deliveries, and by `UNREAD_BYTES`
/// for the rest.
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

    pub(crate) fn send(&self, batch: NoticeBatch) {
        _ = self.sender.send(batch);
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
    pub(crate) fn open_blocking(
        self,
    ) -> (Vec<(u16, Notice)>, Vec<crate::reading::payloads::Loaded>) {
        (self.notices, self.reading.load_blocking())
    }

    /// For a client that is closing, and so is sent no more messages.
    pub fn without_deliveries(mut self) -> Self {
        self.notices.retain(|(_, notice)| !matches!(notice, Notice::Delivered(_)));
        self.reading.locations.clear();
        self
    }
}

pub struct Opened {
    pub notices: Vec<(u16, Notice)>,
    /// One for each `Notice::Delivered`.
    pub payloads: Payloads,
    /// To be kept until they have been written to the client.
    pub charge: Charge,
}

pub struct NoticeReceiver {
    receiver: mpsc::UnboundedReceiver<NoticeBatch>,
    /// Taken from the channel only to see what they need read.
    seen: VecDeque<NoticeBatch>,
    cell: Cell,
}

impl NoticeReceiver {
    /// `None` after the last notice, or when the cell has stopped, failed or been deleted.
    pub async fn recv(&mut self) -> Option<NoticeBatch> {
        match self.seen.pop_front() {
            None => self.receiver.recv().await,
            batch => batch,
        }
    }

    pub fn try_recv(&mut self) -> Option<NoticeBatch> {
        self.seen.pop_front().or_else(|| self.receiver.try_recv().ok())
    }

    /// As `open`, for a batch whose payloads are all in memory and have room. Any other comes back.
    pub fn open_at_once(&self, batch: NoticeBatch) -> Result<Option<Opened>, NoticeBatch> {
        let NoticeBatch { notices, reading, _weight } = batch;
        match reading.fetch_at_once() {
            Ok(fetched) => {
                Ok(fetched.ok().map(|(payloads, charge)| Opened { notices, payloads, charge }))
            }
            Err(reading) => Err(NoticeBatch { notices, reading, _weight }),
        }
    }

    /// It may wait for memory and for the journal. `None` if the cell is lost.
    pub async fn open(&mut self, batch: NoticeBatch) -> Option<Opened> {
        let NoticeBatch { notices, reading, _weight } = batch;
        let foresight = &mut NextNotices { receiver: self, notices: &notices };
        let (payloads, charge) = reading.fetch(foresight).await.ok()?;
        Some(Opened { notices, payloads, charge })
    }
}

struct NextNotices<'a> {
    receiver: &'a mut NoticeReceiver,
    notices: &'a [(u16, Notice)],
}

impl NextNotices<'_> {
    fn recipients(&self) -> impl Iterator<Item = Recipient> {
        self.notices.iter().filter_map(|(_, notice)| match notice {
            Notice::Delivered(delivered) => Some(delivered.to),
            _ => None,
        })
    }
}

/// Subscribers are counted from the other end, so as not to be taken for groups.
fn key(recipient: &Recipient) -> u64 {
    match *recipient {
        Recipient::Subscriber(subscriber) => !subscriber.0,
        Recipient::Get { group, .. } => group.0,
    }
}

impl Foresight for NextNotices<'_> {
    fn consumer(&self) -> Option<u64> {
        self.recipients().next().as_ref().map(key)
    }

    /// The batches that wait behind this one are sure to come, and the engine guesses the rest.
    async fn upcoming(&mut self, count: usize) -> (Vec<Location>, Option<Reading>) {
        let mut recipients = Vec::from_iter(self.recipients());
        let NoticeReceiver { receiver, seen, cell } = &mut *self.receiver;
        seen.extend(std::iter::from_fn(|| receiver.try_recv().ok()));
        let waiting = seen.iter().flat_map(|batch| &batch.reading.locations);
        let mut locations = Vec::from_iter(waiting.take(count).copied());
        if locations.len() == count {
            return (locations, None);
        }
        recipients.sort_unstable_by_key(key);
        recipients.dedup_by_key(|it| key(it));
        let regulars = recipients.into_iter().map(|recipient| match recipient {
            Recipient::Subscriber(subscriber) => Regular::Subscriber(subscriber),
            Recipient::Get { group, .. } => Regular::Get(group),
        });
        let reading = cell.upcoming(regulars.collect(), count - locations.len()).await;
        locations.extend(reading.iter().flat_map(|reading| &reading.locations));
        (locations, reading)
    }
}
