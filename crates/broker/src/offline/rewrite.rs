//! Fills a new journal with a cell's state: every message copied forward, and then a checkpoint.

use fanq_engine::{Salvage, Snapshot};
use fanq_journal::{Appender, Batch, JournalError, Opened};
use fanq_model::MessageId;

const BATCH_BYTES: usize = 1 << 20;

pub(crate) struct Rewrite {
    new: Opened,
    records: Vec<u8>,
}

impl Rewrite {
    pub(crate) fn new(new: Opened) -> Self {
        Self { new, records: Vec::new() }
    }

    pub(crate) fn add(
        &mut self,
        state: &mut Salvage,
        id: MessageId,
        payload: &[u8],
    ) -> Result<(), JournalError> {
        state.copy(id, payload, self.new.next.records_position().0, &mut self.records);
        if self.records.len() >= BATCH_BYTES { self.append() } else { Ok(()) }
    }

    fn append(&mut self) -> Result<(), JournalError> {
        let batch = Batch::new(self.new.next, std::mem::take(&mut self.records));
        self.new.next = batch.next(self.new.segment_bytes);
        self.new.appender.append(&[batch])
    }

    /// All is durable. It is for the caller to say whether this counts as a clean stop.
    pub(crate) fn finish(mut self, snapshot: &Snapshot) -> Result<Box<dyn Appender>, JournalError> {
        if !self.records.is_empty() {
            self.append()?;
        }
        self.new.appender.sync()?;
        // Twice, since no log stands behind it that could rebuild it.
        for _ in 0..2 {
            self.new.archive.write_checkpoint(self.new.next, &mut |out| snapshot.write_to(out))?;
        }
        Ok(self.new.appender)
    }
}
