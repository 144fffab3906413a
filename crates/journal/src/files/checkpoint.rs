//! Streams a snapshot into and out of a checkpoint file, in checksummed blocks.
//!
//! Both ends remember their first error and report that one, whatever the caller's code made of it.

use std::io::{self, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use super::directory::{Directory, File, Name};
use super::format::{
    CheckpointHeader, FILE_HEADER_BYTES, FileHeader, JournalId, block_checksum, u32_at,
};
use crate::{Cursor, JournalError, Replay};

const BLOCK_HEADER_BYTES: usize = 8;
const MAX_PAYLOAD_BYTES: usize = 64 << 10;
/// The appender's sync may have to wait for all dirty pages of the file system, so we keep few.
const SYNC_STEP_BYTES: u64 = 2 << 20;

/// Writes and syncs a checkpoint under its temporary name, and returns its size. It gives up once
/// `retired` is set.
pub(super) fn write(
    dir: &Directory,
    journal: JournalId,
    next: Cursor,
    retired: &AtomicBool,
    snapshot: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>,
) -> Result<u64, JournalError> {
    let file = dir.create(Name::NewCheckpoint)?;
    let salt = dir.random()?;
    file.write(0, &CheckpointHeader { next, salt }.encode(journal))?;
    let mut writer = BlockWriter {
        dir,
        retired,
        file: &file,
        salt,
        offset: FILE_HEADER_BYTES as u64,
        synced_offset: 0,
        payload: Vec::with_capacity(MAX_PAYLOAD_BYTES),
        error: None,
    };
    let outcome = snapshot(&mut writer);
    if let Some(error) = writer.error.take() {
        return Err(error);
    }
    outcome.map_err(JournalError::io("write the snapshot to", &file.path))?;
    if !writer.payload.is_empty() {
        writer.write_block()?;
    }
    // An empty block marks the end, so that a truncated file cannot pass.
    writer.write_block()?;
    file.sync()?;
    Ok(writer.offset)
}

struct BlockWriter<'a> {
    dir: &'a Directory,
    retired: &'a AtomicBool,
    file: &'a File,
    salt: u64,
    offset: u64,
    synced_offset: u64,
    payload: Vec<u8>,
    error: Option<JournalError>,
}

impl BlockWriter<'_> {
    fn write_block(&mut self) -> Result<(), JournalError> {
        if self.retired.load(Ordering::SeqCst) {
            return Err(self.dir.stopped());
        }
        let checksum = block_checksum(self.salt, self.offset, &self.payload).to_le_bytes();
        let len = (self.payload.len() as u32).to_le_bytes();
        let mut parts = [&checksum[..], &len, &self.payload].map(io::IoSlice::new);
        self.file.write_parts(self.offset, &mut parts)?;
        self.offset += (BLOCK_HEADER_BYTES + self.payload.len()) as u64;
        self.payload.clear();
        if self.offset - self.synced_offset >= SYNC_STEP_BYTES {
            self.file.sync()?;
            self.synced_offset = self.offset;
        }
        Ok(())
    }
}

impl Write for BlockWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.error.is_none() && self.payload.len() == MAX_PAYLOAD_BYTES {
            self.error = self.write_block().err();
        }
        fail_if_set(&self.error)?;
        let taken = bytes.len().min(MAX_PAYLOAD_BYTES - self.payload.len());
        self.payload.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    /// Does nothing: no part of a checkpoint counts until all of it does.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Feeds a checkpoint to `replay`, and checks the whole file however much of it `replay` reads.
pub(super) fn replay(
    file: &File,
    journal: JournalId,
    replay: &mut dyn Replay,
) -> Result<(), JournalError> {
    let CheckpointHeader { salt, .. } = file.header_of(journal)?;
    let mut reader = BlockReader {
        file,
        salt,
        block_offset: 0,
        next_offset: FILE_HEADER_BYTES as u64,
        payload: Vec::new(),
        consumed: 0,
        ended: false,
        error: None,
    };
    let outcome = replay.checkpoint(&mut reader);
    if let Some(error) = reader.error.take() {
        return Err(error);
    }
    outcome.map_err(|cause| JournalError::ReplayRefused {
        file: file.path.clone(),
        offset: reader.block_offset,
        cause,
    })?;
    while !reader.ended {
        reader.read_block()?;
    }
    if file.size()? != reader.next_offset {
        return Err(file.damaged(reader.next_offset, "bytes follow the checkpoint's end"));
    }
    Ok(())
}

struct BlockReader<'a> {
    file: &'a File,
    salt: u64,
    block_offset: u64,
    next_offset: u64,
    payload: Vec<u8>,
    consumed: usize,
    ended: bool,
    error: Option<JournalError>,
}

impl BlockReader<'_> {
    fn read_block(&mut self) -> Result<(), JournalError> {
        let offset = self.next_offset;
        let mut header = [0; BLOCK_HEADER_BYTES];
        self.file.read(offset, &mut header)?;
        let len = u32_at(&header, 4) as usize;
        if len > MAX_PAYLOAD_BYTES {
            return Err(self.file.damaged(offset, "a block has an impossible length"));
        }
        // The length may be what is damaged, so the block is named and not its payload.
        if offset + (BLOCK_HEADER_BYTES + len) as u64 > self.file.size()? {
            return Err(self.file.damaged(offset, "the file ends too early"));
        }
        self.payload.resize(len, 0);
        self.file.read(offset + BLOCK_HEADER_BYTES as u64, &mut self.payload)?;
        if block_checksum(self.salt, offset, &self.payload) != u32_at(&header, 0) {
            return Err(self.file.damaged(offset, "a block fails its checksum"));
        }
        self.block_offset = offset;
        self.next_offset = offset + (BLOCK_HEADER_BYTES + len) as u64;
        self.consumed = 0;
        self.ended = len == 0;
        Ok(())
    }
}

impl Read for BlockReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.error.is_none() && self.consumed == self.payload.len() && !self.ended {
            self.error = self.read_block().err();
        }
        fail_if_set(&self.error)?;
        let given = (&self.payload[self.consumed..]).read(buffer)?;
        self.consumed += given;
        Ok(given)
    }
}

fn fail_if_set(error: &Option<JournalError>) -> io::Result<()> {
    error.as_ref().map_or(Ok(()), |error| Err(io::Error::other(error.to_string())))
}
