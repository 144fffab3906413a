//! The bytes of a part: checksummed frames end to end. A frame is a batch, or a block of a snapshot.

use fanq_journal::BATCH_HEADER_BYTES;

use super::opening::Opening;
use super::part::Part;
use super::ranges::READ_BYTES;
use crate::error::DatabaseError;

/// As large as in a file, since positions count it.
const HEADER_BYTES: usize = BATCH_HEADER_BYTES as usize;

fn header(number: u64, payload: &[u8]) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..4].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    header[4..8].copy_from_slice(&(payload.len() as u32).to_le_bytes());
    header[8..16].copy_from_slice(&number.to_le_bytes());
    header
}

pub(super) fn write(number: u64, payload: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&header(number, payload));
    out.extend_from_slice(payload);
}

pub(super) struct Frames<'a> {
    opening: &'a Opening,
    part: Part,
    /// Of the next frame.
    pub(super) offset: u64,
    pub(super) number: u64,
    end: u64,
    buffer: Vec<u8>,
    consumed: usize,
}

impl<'a> Frames<'a> {
    pub(super) fn new(
        opening: &'a Opening,
        part: Part,
        offset: u64,
        end: u64,
        number: u64,
    ) -> Self {
        Self { opening, part, offset, number, end, buffer: Vec::new(), consumed: 0 }
    }

    /// The next frame's payload, and the offset of that payload.
    pub(super) fn next(&mut self) -> Result<Option<(u64, &[u8])>, DatabaseError> {
        if self.offset >= self.end {
            return Ok(None);
        }
        let given = self.peek(HEADER_BYTES)?;
        let len = u32::from_le_bytes(std::array::from_fn(|byte| given[4 + byte])) as usize;
        let number = self.number;
        let (given, payload) = self.peek(HEADER_BYTES + len)?.split_at(HEADER_BYTES);
        if *given != header(number, payload) {
            return Err(self.opening.damage(self.part, self.offset, "fails its checksum"));
        }
        self.consumed += HEADER_BYTES + len;
        self.offset += (HEADER_BYTES + len) as u64;
        self.number += 1;
        Ok(Some((self.offset - len as u64, &self.buffer[self.consumed - len..self.consumed])))
    }

    fn peek(&mut self, len: usize) -> Result<&[u8], DatabaseError> {
        let needed = self.offset + len as u64;
        if needed > self.end {
            return Err(self.opening.damage(self.part, self.offset, "is cut short"));
        }
        if self.buffer.len() - self.consumed < len {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            let start = self.offset + self.buffer.len() as u64;
            let end = needed.max(start + READ_BYTES).min(self.end);
            self.opening.read_ranges([(self.part, start..end)], &mut self.buffer)?;
        }
        Ok(&self.buffer[self.consumed..][..len])
    }
}
