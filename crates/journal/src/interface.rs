//! What a cell needs from its storage, whatever holds the bytes.

use std::io::{self, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::JournalError;

/// Bytes that precede the records of every batch.
pub const BATCH_HEADER_BYTES: u32 = 40;
/// Bytes that precede the first batch of every segment.
pub const SEGMENT_HEADER_BYTES: u32 = 64;
/// So many of the newest checkpoints stay, with the segments that they replay.
pub const RETAINED_CHECKPOINTS: usize = 2;

/// Counts batches from 1 without gaps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sequence(pub u64);

/// Counts segments from 1. A number is never used twice, even when its file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SegmentId(pub u32);

/// The address of one byte: its segment in the high half, its offset in the low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position(pub u64);

impl Position {
    pub fn new(segment: SegmentId, offset: u32) -> Self {
        Self(u64::from(segment.0) << 32 | u64::from(offset))
    }

    pub fn segment(self) -> SegmentId {
        SegmentId((self.0 >> 32) as u32)
    }

    pub fn offset(self) -> u32 {
        self.0 as u32
    }
}

/// Where the next batch goes. It is pure arithmetic, so that a record's address is known before
/// the record is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub sequence: Sequence,
    /// The first byte of the batch's header.
    pub position: Position,
}

impl Cursor {
    /// Of a new journal.
    pub const START: Self =
        Self { sequence: Sequence(1), position: Position(1 << 32 | SEGMENT_HEADER_BYTES as u64) };

    /// The address of the first record of the batch.
    pub fn records_position(self) -> Position {
        Position(self.position.0 + u64::from(BATCH_HEADER_BYTES))
    }

    /// The cursor that follows a batch with `records_len` bytes of records. A batch never spans
    /// segments: the one that reaches `segment_bytes` overruns it and is its segment's last.
    pub fn after(self, records_len: u32, segment_bytes: u32) -> Self {
        let end = Position(self.records_position().0 + u64::from(records_len));
        let position = if end.offset() < segment_bytes {
            end
        } else {
            Position::new(SegmentId(end.segment().0 + 1), SEGMENT_HEADER_BYTES)
        };
        Self { sequence: Sequence(self.sequence.0 + 1), position }
    }
}

/// Records that become durable together or not at all. At most 1 GiB.
#[derive(Clone, Debug)]
pub struct Batch {
    pub at: Cursor,
    pub records: Bytes,
    /// Whether it is the last of its segment even if that has room for more.
    pub ends_segment: bool,
}

impl Batch {
    pub fn new(at: Cursor, records: impl Into<Bytes>) -> Self {
        Self { at, records: records.into(), ends_segment: false }
    }

    /// Where the batch after it goes.
    pub fn next(&self, segment_bytes: u32) -> Cursor {
        self.at.after(self.records.len() as u32, if self.ends_segment { 0 } else { segment_bytes })
    }
}

pub fn is_journal_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
}

/// Holds the journals of cells, by name.
pub trait Store: Send + Sync {
    fn list(&self) -> Result<Vec<String>, JournalError>;

    /// Opens a journal, creating it if it is absent, and feeds what it holds to `replay`.
    /// All that was replayed is durable by the time this returns.
    fn open(&self, name: &str, replay: &mut dyn Replay) -> Result<Opened, JournalError>;

    /// Removes a closed journal, all at once as far as a crash can tell.
    fn remove(&self, name: &str) -> Result<(), JournalError>;
}

/// Why the caller cannot use bytes that passed their checksum. The journal adds file and offset.
pub type ReplayError = Box<dyn std::error::Error + Send + Sync>;

/// Rebuilds a cell from its newest checkpoint, if there is one, and every later batch in order.
pub trait Replay {
    /// `snapshot` yields only bytes that passed their checksum.
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError>;

    /// `position` is the address of `records[0]`.
    fn batch(&mut self, position: Position, records: &[u8]) -> Result<(), ReplayError>;

    /// The segments that the rebuilt state still reads from. One that is missing is damage.
    fn needed_segments(&mut self) -> Vec<SegmentId>;

    /// For each of those, where the last bytes that it reads end. A shorter segment is damage.
    fn needed_ends(&mut self) -> Vec<Position> {
        Vec::new()
    }
}

pub struct Opened {
    pub appender: Box<dyn Appender>,
    pub archive: Arc<dyn JournalReader>,
    pub next: Cursor,
    /// The value to pass to [`Cursor::after`].
    pub segment_bytes: u32,
    /// Whether the last run ended with [`Appender::close`], or there was none.
    pub stopped_cleanly: bool,
    /// The size of the checkpoint that was replayed, or 0.
    pub checkpoint_bytes: u64,
    /// The size of the batches that were replayed after it.
    pub tail_bytes: u64,
}

/// The writing end. After any error it refuses all further work: only reopening can tell what is
/// stored.
pub trait Appender: Send {
    /// Writes consecutive batches. After `sync` they are durable, and sure to be readable.
    fn append(&mut self, batches: &[Batch]) -> Result<(), JournalError>;

    fn sync(&mut self) -> Result<(), JournalError>;

    /// Whether appending these, and syncing them, would take only one local write and one sync.
    fn is_plain_write(&self, _batches: &[Batch]) -> bool {
        false
    }

    /// Whether an append without a sync outlives the process. If not, it may as well wait for one.
    fn keeps_unsynced(&self) -> bool {
        false
    }

    /// Syncs and leaves the seal of a clean stop.
    fn close(self: Box<Self>) -> Result<(), JournalError>;
}

/// Everything but appending. It is used from other threads and never holds the appender up.
pub trait JournalReader: Send + Sync {
    /// Fails once another process may be writing the journal. It answers from memory.
    fn check(&self) -> Result<(), JournalError> {
        Ok(())
    }

    /// Adds the bytes of each range to `out`. The ranges are in order, apart, and each within what
    /// has been appended to one segment. A failure harms nothing, so the read may be tried again.
    fn read(&self, ranges: &[Range<Position>], out: &mut Vec<u8>) -> Result<(), JournalError>;

    fn read_costs(&self) -> ReadCosts;

    /// Names a position for a person: the file and the offset.
    fn describe(&self, position: Position) -> String;

    /// Durably stores the state that the batches before `next` produce, and returns its size.
    /// Those batches must be synced. The two newest checkpoints are retained. A failure leaves
    /// nothing behind and harms nothing.
    fn write_checkpoint(
        &self,
        next: Cursor,
        snapshot: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
    ) -> Result<u64, JournalError>;

    /// Lets go of those of `dead` that no retained checkpoint needs for its replay. During a
    /// backup it lets go of none.
    fn trim(&self, dead: &[SegmentId]) -> Result<(), JournalError>;

    /// As `trim`, but it keeps no bytes for reuse, and durably removes every other copy of old bytes
    /// that the journal does not need. Says whether it could, which during a backup it cannot.
    fn shred(&self, dead: &[SegmentId]) -> Result<bool, JournalError>;

    /// Names, for a person, the originals that repairs have set aside and that only a person may delete.
    fn set_aside(&self) -> Result<Vec<String>, JournalError> {
        Ok(Vec::new())
    }

    /// Gives back the space that is kept for reuse.
    fn drop_spares(&self) -> Result<(), JournalError> {
        Ok(())
    }

    /// Holds some space back while there is plenty, and gives it up when the rest has gone. Call it
    /// after opening, and then now and again.
    fn tend_reserve(&self) -> Result<(), JournalError> {
        Ok(())
    }

    /// Answers from memory, but for one question to the file system.
    fn usage(&self) -> Result<Usage, JournalError>;
}

/// What whoever plans the reads of a store must know of it.
#[derive(Clone, Copy, Debug)]
pub struct ReadCosts {
    /// Reading this much that nobody wants is as cheap as asking for another range.
    pub gap_bytes: u64,
    /// Asking for more than this in one call gains nothing.
    pub call_bytes: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    /// Each segment in order, with the bytes that it takes up.
    pub segments: Vec<(SegmentId, u64)>,
    /// The first segment that a retained checkpoint replays: it and all later ones stay.
    pub replay_from: u32,
    /// Segments, spares and checkpoints together.
    pub stored_bytes: u64,
    pub spare_bytes: u64,
    /// What the file system still offers, and its whole size.
    pub free_bytes: u64,
    pub capacity_bytes: u64,
}

impl Usage {
    /// The space of a store that cannot tell: more than any limit.
    pub const UNKNOWN_BYTES: u64 = 1 << 60;
}
