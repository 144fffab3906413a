//! The appender's side of group commit: write, sync, and only then let the answers out.

use fanq_journal::{Appender, Batch, JournalError, Sequence};

use crate::writer::Event;
use crate::writer::barrier::SyncBarrier;
use crate::writer::inbox::Inbox;

#[derive(Default)]
pub(crate) struct Write {
    pub(crate) batches: Vec<Batch>,
    /// Sync these and all before them, open the barrier, and report it.
    pub(crate) sync: bool,
}

/// Such a write takes little longer than an empty one.
const SMALL_BYTES: usize = 96 * 1024;

impl Write {
    pub(crate) fn is_empty(&self) -> bool {
        self.batches.is_empty() && !self.sync
    }

    pub(crate) fn is_small(&self) -> bool {
        self.bytes() <= SMALL_BYTES
    }

    fn bytes(&self) -> usize {
        self.batches.iter().map(|batch| batch.records.len()).sum()
    }

    /// All that was sent during one sync is written together, and synced by the next.
    pub(crate) fn joined(mut self, later: Self) -> Self {
        self.batches.extend(later.batches);
        self.sync |= later.sync;
        self
    }
}

pub(crate) struct Appending {
    appender: Box<dyn Appender>,
    appended: Option<Sequence>,
    unsynced_bytes: usize,
}

impl Appending {
    pub(crate) fn new(appender: Box<dyn Appender>) -> Self {
        Self { appender, appended: None, unsynced_bytes: 0 }
    }

    /// Whether it would take one small local write, and at most one small sync.
    pub(crate) fn is_slight(&self, write: &Write) -> bool {
        let earlier = if write.sync { self.unsynced_bytes } else { 0 };
        earlier + write.bytes() <= SMALL_BYTES && self.appender.is_plain_write(&write.batches)
    }

    /// Says whether it can go on. If not, the writer loop has been told why.
    pub(crate) fn write(&mut self, write: &Write, barrier: &SyncBarrier, inbox: &Inbox) -> bool {
        let bytes = self.unsynced_bytes + write.bytes();
        self.unsynced_bytes = if write.sync { 0 } else { bytes };
        match self.try_write(write) {
            Ok(None) => true,
            Ok(Some(synced)) => {
                barrier.open(synced);
                // The answers are out, and only the room that a large write took is waited for.
                let send = if bytes <= SMALL_BYTES { Inbox::send_unhurried } else { Inbox::send };
                _ = send(inbox, Event::Synced(synced));
                true
            }
            Err(error) => {
                _ = inbox.send(Event::AppendFailed(error));
                false
            }
        }
    }

    fn try_write(&mut self, write: &Write) -> Result<Option<Sequence>, JournalError> {
        if let Some(last) = write.batches.last() {
            self.appender.append(&write.batches)?;
            self.appended = Some(last.at.sequence);
        }
        let synced = self.appended.filter(|_| write.sync);
        synced.map(|sequence| self.appender.sync().map(|()| sequence)).transpose()
    }

    pub(crate) fn close(self) -> Result<(), JournalError> {
        self.appender.close()
    }
}
