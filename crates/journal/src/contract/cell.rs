//! The small cell that tests of a store drive.

use std::io::Read;

use crate::{
    Batch, JournalError, JournalReader, Opened, Position, Replay, ReplayError, SegmentId, Store,
};

/// One range of a journal, as text.
pub fn read(archive: &dyn JournalReader, from: Position, len: u32) -> Result<String, JournalError> {
    let mut bytes = Vec::new();
    archive.read(&[from..Position(from.0 + u64::from(len))], &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

/// Remembers every batch. Its snapshot is the same list as text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub batches: Vec<(Position, String)>,
    /// How many of the batches came from the checkpoint.
    pub checkpointed: usize,
    pub needed: Vec<SegmentId>,
}

impl Replay for History {
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError> {
        for line in std::io::read_to_string(snapshot)?.lines() {
            let (position, text) = line.split_once(' ').ok_or("a line without a position")?;
            self.batch(Position(position.parse()?), text.as_bytes())?;
        }
        self.checkpointed = self.batches.len();
        Ok(())
    }

    fn batch(&mut self, position: Position, records: &[u8]) -> Result<(), ReplayError> {
        if records.starts_with(b"?") {
            return Err("unknown record kind".into());
        }
        self.batches.push((position, String::from_utf8(records.to_vec())?));
        Ok(())
    }

    fn needed_segments(&mut self) -> Vec<SegmentId> {
        self.needed.clone()
    }

    fn needed_ends(&mut self) -> Vec<Position> {
        self.batches.iter().map(|(at, text)| Position(at.0 + text.len() as u64)).collect()
    }
}

pub struct Cell {
    pub journal: Opened,
    pub history: History,
}

impl Cell {
    pub fn open(store: &dyn Store, needed: &[SegmentId]) -> Result<Self, JournalError> {
        let mut history = History { needed: needed.to_vec(), ..History::default() };
        Ok(Self { journal: store.open("main", &mut history)?, history })
    }

    pub fn put(&mut self, texts: &[impl AsRef<str>]) -> Result<(), JournalError> {
        let mut batches = Vec::new();
        for text in texts {
            let (at, text) = (self.journal.next, text.as_ref().to_owned());
            self.journal.next = at.after(text.len() as u32, self.journal.segment_bytes);
            self.history.batches.push((at.records_position(), text.clone()));
            batches.push(Batch::new(at, text));
        }
        self.journal.appender.append(&batches)
    }

    /// A batch that is the last of its segment, however much room that has.
    pub fn put_last(&mut self, text: &str) -> Result<(), JournalError> {
        let batch = Batch { ends_segment: true, ..Batch::new(self.journal.next, text.to_owned()) };
        self.history.batches.push((batch.at.records_position(), text.into()));
        self.journal.next = batch.next(self.journal.segment_bytes);
        self.journal.appender.append(&[batch])
    }

    pub fn sync(&mut self) -> Result<(), JournalError> {
        self.journal.appender.sync()
    }

    pub fn checkpoint(&self) -> Result<u64, JournalError> {
        self.journal.archive.write_checkpoint(self.journal.next, &mut |out| {
            let mut batches = self.history.batches.iter();
            batches.try_for_each(|(position, text)| writeln!(out, "{} {text}", position.0))
        })
    }

    /// Calls every segment dead that comes before `first_live`.
    pub fn trim(&self, first_live: u32) -> Result<(), JournalError> {
        let segments = self.journal.archive.usage()?.segments;
        let dead: Vec<_> = segments.iter().map(|s| s.0).filter(|id| id.0 < first_live).collect();
        self.journal.archive.trim(&dead)
    }

    pub fn close(self) -> Result<(), JournalError> {
        self.journal.appender.close()
    }
}
