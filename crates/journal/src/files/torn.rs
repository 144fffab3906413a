//! Judges what follows the last intact batch: damage, a torn tail, or a reused file's leftovers.

use super::directory::{Directory, Listing, Name};
use super::format::BatchHeader;
use super::segment::{READ_BYTES, Scanner, Segment};
use crate::{BATCH_HEADER_BYTES, JournalError, Sequence};

const HEADER_BYTES: u64 = BATCH_HEADER_BYTES as u64;
const MAX_COPY_BYTES: u64 = 16 << 20;
const MAX_COPIES: usize = 4;

/// Counts the torn bytes at `from`, where batch `sequence` should have been. Fails if a later
/// header says that this batch was synced.
pub(super) fn measure(
    scanner: &mut Scanner<'_>,
    from: u64,
    sequence: Sequence,
) -> Result<u64, JournalError> {
    let (segment, file_bytes) = (scanner.segment, scanner.file_bytes);
    let salt = segment.header.salt;
    // If the file has grown, this segment's writes reached its very end, or the zeros laid ahead.
    let has_grown = file_bytes > segment.header.inherited_bytes;
    let mut end = from;
    if let Some(raw) = scanner.bytes(from, HEADER_BYTES)? {
        // Either field marks even a broken header as ours: leftovers have older values in both.
        let header = BatchHeader::peek(raw);
        if header.salt == salt || header.sequence == sequence {
            end = end.max(from + header.batch_bytes());
        }
    }

    // No length can be trusted from here on, so every offset is tried.
    let mut offset = from;
    while offset < file_bytes {
        let len = READ_BYTES.min(file_bytes - offset);
        let Some(chunk) = scanner.bytes(offset, len)? else { break };
        if has_grown && let Some(last) = chunk.iter().rposition(|&byte| byte != 0) {
            end = end.max(offset + last as u64 + 1);
        }
        let salt_bytes = salt.to_le_bytes();
        for (index, raw) in chunk.windows(HEADER_BYTES as usize).enumerate() {
            if raw[BatchHeader::SALT_AT] != salt_bytes[0] {
                continue;
            }
            let at = offset + index as u64;
            let Some(header) = BatchHeader::decode(raw, salt, at) else { continue };
            if header.synced >= sequence {
                let reason = "a batch fails its checksum, and a later one says that it was synced";
                return Err(segment.file.damaged(from, reason));
            }
            end = end.max(at + header.batch_bytes());
        }
        // Chunks overlap, so that a header across their border is seen.
        offset += if len < READ_BYTES { len } else { len - (HEADER_BYTES - 1) };
    }
    Ok(end.min(file_bytes) - from)
}

/// Logs a torn tail and keeps a copy for a person to look at. A full disk must not stop the start,
/// so the copy may fail.
pub(super) fn set_aside(dir: &Directory, listing: &Listing, torn: &Segment, from: u64, bytes: u64) {
    let copies = listing.range(Name::Torn(0)..=Name::Torn(u64::MAX)).map(|(name, _)| *name);
    let name = match copies.clone().next_back() {
        Some(Name::Torn(newest)) => Name::Torn(newest.saturating_add(1)),
        _ => Name::Torn(1),
    };
    let file = torn.file.path.display();
    match copy(dir, name, torn, from, bytes.min(MAX_COPY_BYTES)) {
        Ok(()) => {
            let copy = dir.path_of(name).display().to_string();
            tracing::warn!(%file, offset = from, bytes, %copy, "cutting a torn tail");
            copies.rev().skip(MAX_COPIES - 1).for_each(|old| dir.discard(old));
        }
        Err(error) => {
            tracing::warn!(%file, offset = from, bytes, %error, "cutting a torn tail, not copied");
            dir.discard(name);
        }
    }
}

fn copy(
    dir: &Directory,
    name: Name,
    torn: &Segment,
    from: u64,
    bytes: u64,
) -> Result<(), JournalError> {
    let file = dir.create(name)?;
    let mut buffer = Vec::new();
    for done in (0..bytes).step_by(READ_BYTES as usize) {
        buffer.resize(READ_BYTES.min(bytes - done) as usize, 0);
        torn.file.read(from + done, &mut buffer)?;
        file.write(done, &buffer)?;
    }
    file.sync()?;
    dir.sync()
}
