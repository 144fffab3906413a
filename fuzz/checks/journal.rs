//! Any stored bytes are replayed or refused, and a refusal leaves the files as they were.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fanq_engine::Recovery;
use fanq_journal::{
    Batch, FileOptions, FileStore, JournalError, Opened, Position, Replay, ReplayError, SegmentId,
    SimDisk, Store,
};

/// The first byte says what follows: records, a snapshot and then records, or edits to files.
pub(crate) fn check(input: &[u8]) {
    match input {
        [b'r', records @ ..] => replay(Recovery::default(), records),
        [b's', rest @ ..] => {
            let (mut recovery, mut rest) = (Recovery::default(), rest);
            if recovery.restore(&mut rest).is_ok() {
                replay(recovery, rest);
            }
        }
        [b'f', flags, edits @ ..] => recover(flags & 1 != 0, flags & 2 != 0, edits),
        _ => {}
    }
}

fn replay(mut recovery: Recovery, records: &[u8]) {
    if recovery.replay(2 << 32 | 104, records).is_ok() {
        recovery.needed_segments();
    }
}

const WRITTEN: &[u8] = b"abcdefgh";

/// All records, joined. Its snapshot is the same bytes.
#[derive(Default)]
struct Joined(Vec<u8>);

impl Replay for Joined {
    fn checkpoint(&mut self, snapshot: &mut dyn Read) -> Result<(), ReplayError> {
        Ok(snapshot.read_to_end(&mut self.0).map(drop)?)
    }

    fn batch(&mut self, _: Position, records: &[u8]) -> Result<(), ReplayError> {
        self.0.extend_from_slice(records);
        Ok(())
    }

    fn needed_segments(&mut self) -> Vec<SegmentId> {
        Vec::new()
    }
}

fn open(disk: &SimDisk) -> Result<(Opened, Vec<u8>), JournalError> {
    let options = FileOptions { segment_bytes: 180, max_spares: 2 };
    let store = FileStore::open(Arc::new(disk.clone()), Path::new("/data"), options)?;
    let mut joined = Joined::default();
    Ok((store.open("main", &mut joined)?, joined.0))
}

/// Three segments and two checkpoints, with a batch for each byte of `WRITTEN`.
fn written_disk(stop_cleanly: bool) -> SimDisk {
    let disk = SimDisk::new(1);
    let (mut journal, _) = open(&disk).unwrap();
    for (index, &byte) in WRITTEN.iter().enumerate() {
        let at = journal.next;
        journal.next = at.after(1, journal.segment_bytes);
        journal.appender.append(&[Batch::new(at, vec![byte])]).unwrap();
        journal.appender.sync().unwrap();
        if matches!(index, 1 | 3) {
            let so_far = &WRITTEN[..=index];
            journal.archive.write_checkpoint(journal.next, &mut |it| it.write_all(so_far)).unwrap();
        }
    }
    if stop_cleanly {
        journal.appender.close().unwrap();
    }
    disk.kill();
    disk
}

fn image(disk: &SimDisk) -> Vec<(Vec<u8>, PathBuf)> {
    let files = disk.files().into_iter().filter(|path| path.starts_with("/data/cells"));
    files.map(|path| (disk.contents(&path), path)).collect()
}

/// `forge` gives each edited file's header a good checksum, so that its fields are believed.
fn recover(stop_cleanly: bool, forge: bool, edits: &[u8]) {
    let disk = written_disk(stop_cleanly);
    let mut must_be_whole = stop_cleanly;
    for &[file, action, at, value] in edits.as_chunks().0.iter().take(32) {
        let (files, at) = (image(&disk), usize::from(at));
        let Some(file) = usize::from(file).checked_rem(files.len()) else { break };
        let path = &files[file].1;
        must_be_whole &= !path.ends_with("seal");
        if action == 0 {
            disk.delete(path);
            continue;
        }
        disk.edit(path, |bytes| {
            match action {
                1 => bytes.resize(at, value),
                2 => bytes.clone_from(&files[usize::from(value) % files.len()].0),
                _ => bytes.iter_mut().skip(at).take(action as usize % 8 + 1).for_each(|it| {
                    *it = value;
                }),
            }
            if forge && bytes.len() >= 64 {
                let checksum = crc32fast::hash(&bytes[..60]);
                bytes[60..64].copy_from_slice(&checksum.to_le_bytes());
            }
        });
    }
    let before = image(&disk);
    match open(&disk) {
        Err(_) => assert!(image(&disk) == before, "a refusal changed the disk"),
        Ok(_) if forge => {}
        Ok((_, found)) if must_be_whole => assert_eq!(found, WRITTEN),
        Ok((_, found)) => assert!(WRITTEN.starts_with(&found), "{found:?}"),
    }
}
