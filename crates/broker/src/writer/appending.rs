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

impl Write {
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
}

impl Appending {
    pub(crate) fn new(appender: Box<dyn Appender>) -> Self {
        Self { appender, appended: None }
    }

    /// Says whether it can go on. If not, the writer loop has been told why.
    pub(crate) fn write(&mut self, write: &Write, barrier: &SyncBarrier, inbox: &Inbox) -> bool {
        match self.try_write(write) {
            Ok(None) => true,
            Ok(Some(synced)) => {
                barrier.open(synced);
                _ = inbox.send(Event::Synced(synced));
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
