//! Tests through the public interface, and the small cell that they all drive.

mod contract;
mod crashes;
mod damage;
mod golden;
mod real_disk;
mod salvage;
mod scripts;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::*;

/// Remembers every batch. Its snapshot is the same list as text.
#[derive(Clone, Debug, Default, PartialEq)]
struct History {
    batches: Vec<(Position, String)>,
    /// How many of the batches came from the checkpoint.
    checkpointed: usize,
    needed: Vec<SegmentId>,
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
}

struct Cell {
    journal: Opened,
    history: History,
}

impl Cell {
    fn open(store: &FileStore, needed: &[SegmentId]) -> Result<Self, JournalError> {
        let mut history = History { needed: needed.to_vec(), ..History::default() };
        Ok(Self { journal: store.open("main", &mut history)?, history })
    }

    fn put(&mut self, texts: &[impl AsRef<str>]) -> Result<(), JournalError> {
        let mut batches = Vec::new();
        for text in texts {
            let (at, text) = (self.journal.next, text.as_ref().to_owned());
            self.journal.next = at.after(text.len() as u32, self.journal.segment_bytes);
            self.history.batches.push((at.records_position(), text.clone()));
            batches.push(Batch { at, records: text.into() });
        }
        self.journal.appender.append(&batches)
    }

    fn sync(&mut self) -> Result<(), JournalError> {
        self.journal.appender.sync()
    }

    fn checkpoint(&self) -> Result<u64, JournalError> {
        self.journal.archive.write_checkpoint(self.journal.next, &mut |out| {
            let mut batches = self.history.batches.iter();
            batches.try_for_each(|(position, text)| writeln!(out, "{} {text}", position.0))
        })
    }

    /// Calls every segment dead that comes before `first_live`.
    fn trim(&self, first_live: u32) -> Result<(), JournalError> {
        let segments = self.journal.archive.usage()?.segments;
        let dead: Vec<_> = segments.iter().map(|s| s.0).filter(|id| id.0 < first_live).collect();
        self.journal.archive.trim(&dead)
    }

    fn close(self) -> Result<(), JournalError> {
        self.journal.appender.close()
    }
}

fn open_store(disk: &SimDisk, segment_bytes: u32) -> Result<FileStore, JournalError> {
    let options = FileOptions { segment_bytes, max_spares: 2 };
    FileStore::open(Arc::new(disk.clone()), Path::new("/var/data"), options)
}

fn open_cell(disk: &SimDisk, segment_bytes: u32) -> Result<Cell, JournalError> {
    Cell::open(&open_store(disk, segment_bytes)?, &[])
}

/// The path of a file of the cell, with `2.segment` short for `0000000002.segment`.
fn file(name: &str) -> PathBuf {
    let name = match name.split_once('.') {
        Some((number, kind)) => format!("{number:0>10}.{kind}"),
        None => name.to_owned(),
    };
    Path::new("/var/data/cells/main").join(name)
}

fn short_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap().trim_start_matches('0')
}

fn image(disk: &SimDisk) -> BTreeMap<PathBuf, Vec<u8>> {
    disk.files().into_iter().map(|path| (path.clone(), disk.contents(&path))).collect()
}
