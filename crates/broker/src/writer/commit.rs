//! Group commit: sealed batches on their way to the disk, and when to ask for a sync. One sync
//! covers all the batches that gathered during the one before.

use std::collections::VecDeque;
use std::time::Duration;

use fanq_journal::{BATCH_HEADER_BYTES, Batch, Cursor, Sequence};
use fanq_model::{MessageId, Timestamp};

use crate::handle::cell::Admission;

/// How long records that nobody waits for may stay unsynced. Syncing them at once would only make
/// the next confirm wait.
const UNAWAITED_FOR: Duration = Duration::from_millis(50);

struct Unsynced {
    at: Cursor,
    bytes: u64,
    /// Given if clients' notices wait for this batch: the first message that waits with them.
    awaited_from: Option<MessageId>,
    _permits: Vec<Admission>,
}

pub(crate) struct Commits {
    next: Cursor,
    segment_bytes: u32,
    unsynced: VecDeque<Unsynced>,
    /// The publishers' shares of the back-pressure limit, for the batch that is still open.
    permits: Vec<Admission>,
    /// The latest batch that something waits for.
    needed: Sequence,
    sync_requested: Sequence,
    sync_due: Option<Timestamp>,
}

impl Commits {
    pub(crate) fn new(next: Cursor, segment_bytes: u32) -> Self {
        Self {
            next,
            segment_bytes,
            unsynced: VecDeque::new(),
            permits: Vec::new(),
            needed: Sequence::default(),
            sync_requested: Sequence(next.sequence.0 - 1),
            sync_due: None,
        }
    }

    /// Where the open batch will go.
    pub(crate) fn next(&self) -> Cursor {
        self.next
    }

    pub(crate) fn last_sealed(&self) -> Sequence {
        Sequence(self.next.sequence.0 - 1)
    }

    /// The first batch that is not durable.
    pub(crate) fn frontier(&self) -> Cursor {
        self.unsynced.front().map_or(self.next, |batch| batch.at)
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.unsynced.is_empty()
    }

    pub(crate) fn sync_due(&self) -> Option<Timestamp> {
        self.sync_due
    }

    pub(crate) fn charge(&mut self, permit: Admission) {
        self.permits.push(permit);
    }

    /// Seals the open batch, if it has records, and returns the bytes that it takes up.
    pub(crate) fn seal(&mut self, batch: Option<&Batch>, awaited_from: Option<MessageId>) -> u64 {
        let _permits = std::mem::take(&mut self.permits);
        let Some(batch) = batch else {
            if let Some(last) = self.unsynced.back_mut() {
                last.awaited_from = last.awaited_from.or(awaited_from);
            }
            return 0;
        };
        let bytes = batch.records.len() as u64 + u64::from(BATCH_HEADER_BYTES);
        self.unsynced.push_back(Unsynced { at: self.next, bytes, awaited_from, _permits });
        self.next = batch.next(self.segment_bytes);
        bytes
    }

    /// The batch that a delivery of this message waits for, if any does. Any other notice waits for
    /// what the highest id would.
    #[inline]
    pub(crate) fn awaited_by(&self, id: MessageId) -> Option<Sequence> {
        let awaited = |batch: &&Unsynced| batch.awaited_from.is_some_and(|from| from <= id);
        self.unsynced.iter().rev().find(awaited).map(|batch| batch.at.sequence)
    }

    /// The first message that cannot be delivered yet.
    pub(crate) fn first_awaited(&self) -> Option<MessageId> {
        self.unsynced.iter().find_map(|batch| batch.awaited_from)
    }

    pub(crate) fn need(&mut self, batch: Sequence) {
        self.needed = self.needed.max(batch);
    }

    /// Whether to ask for a sync of all that is sealed.
    pub(crate) fn start_sync(&mut self, now: Timestamp, urgent: bool) -> bool {
        if self.sync_requested == self.last_sealed() {
            self.sync_due = None;
            return false;
        }
        let due = *self.sync_due.get_or_insert(now + UNAWAITED_FOR);
        let start = self.needed > self.sync_requested || urgent || due <= now;
        if start {
            (self.sync_requested, self.sync_due) = (self.last_sealed(), None);
        }
        start
    }

    /// Returns the bytes that became durable.
    pub(crate) fn synced(&mut self, sequence: Sequence) -> u64 {
        self.sync_requested = self.sync_requested.max(sequence);
        let durable = std::iter::from_fn(|| {
            self.unsynced.pop_front_if(|batch| batch.at.sequence <= sequence)
        });
        durable.map(|batch| batch.bytes).sum()
    }
}
