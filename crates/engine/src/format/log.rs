//! The records that the engine has produced and the caller has not yet taken.

use fanq_model::Timestamp;

use crate::record::{Record, Steps};

#[derive(Debug, Default)]
pub(crate) struct Log {
    bytes: Vec<u8>,
    /// Where the journal will put `bytes[0]`.
    position: u64,
    /// `None` until this batch has told the time. Each does, in case an earlier one is lost.
    clock: Option<Timestamp>,
    /// Held back, because the next step often continues it.
    run: Option<Steps>,
}

impl Log {
    pub(crate) fn begin(&mut self, position: u64) {
        assert_eq!(self.len(), 0, "records were placed before their batch was");
        self.position = position;
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() + usize::from(self.run.is_some())
    }

    /// Returns the position just past the record.
    #[inline]
    pub(crate) fn push(&mut self, now: Timestamp, record: &Record<'_>) -> u64 {
        self.set_clock(now);
        self.end_run();
        record.encode(&mut self.bytes);
        self.position + self.bytes.len() as u64
    }

    #[inline]
    pub(crate) fn push_steps(&mut self, now: Timestamp, steps: Steps) {
        self.set_clock(now);
        match &mut self.run {
            Some(run)
                if run.first.0 + run.count == steps.first.0
                    && (run.backlog, run.step) == (steps.backlog, steps.step) =>
            {
                run.count += steps.count;
            }
            _ => {
                self.end_run();
                self.run = Some(steps);
            }
        }
    }

    #[inline]
    fn set_clock(&mut self, now: Timestamp) {
        if self.clock != Some(now) {
            self.end_run();
            self.clock = Some(now);
            Record::Clock(now).encode(&mut self.bytes);
        }
    }

    #[inline]
    fn end_run(&mut self) {
        if let Some(run) = self.run.take() {
            Record::Stepped(run).encode(&mut self.bytes);
        }
    }

    /// The result has little room to spare, since it may be kept for long. Large and small batches
    /// alternate, so a small one is copied out and the buffer stays for the next.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        const KEPT_BYTES: usize = 512 * 1024;
        self.end_run();
        self.clock = None;
        let len = self.bytes.len();
        if len >= self.bytes.capacity() / 2 {
            let next = Vec::with_capacity((len + len / 4).min(KEPT_BYTES));
            return std::mem::replace(&mut self.bytes, next);
        }
        let records = self.bytes.clone();
        self.bytes.clear();
        self.bytes.shrink_to(KEPT_BYTES);
        records
    }
}
