//! Holds space back in a file of zeros, for when something else takes all the rest of the disk.
//!
//! Receiving and deleting are writes too, so with no space at all a backlog could never drain.
//! The file's contents mean nothing: it is never synced, and no failure here stops the journal.

use std::io::{self, ErrorKind, IoSlice};

use super::directory::Directory;
use crate::Usage;

const NAME: &str = "reserve";
/// For the leases and deletes that empty the first segments, which then make room for the rest.
const MAX_FOR_RECORDS: u64 = 16 << 20;
const STEP_BYTES: u64 = 256 << 10;
/// Keeps one call short.
const MAX_STEPS_AT_ONCE: u64 = 16;

pub(super) fn tend(dir: &Directory, usage: &Usage, checkpoint_bytes: Option<u64>) {
    if let Err(cause) = resize(dir, wanted_bytes(usage, checkpoint_bytes), usage.free_bytes) {
        tracing::debug!(%cause, dir = %dir.path.display(), "the reserve stays as it is");
    }
}

/// No segment can be trimmed until two checkpoints have passed it.
fn wanted_bytes(usage: &Usage, checkpoint_bytes: Option<u64>) -> u64 {
    let in_use = usage.stored_bytes - usage.spare_bytes;
    let for_records = (in_use / 4).min(MAX_FOR_RECORDS).min(usage.capacity_bytes / 16);
    // Until there is one, assume the size that messages of 100 bytes give it.
    let checkpoint_bytes = checkpoint_bytes.unwrap_or(in_use / 16);
    let wanted = (for_records + 2 * checkpoint_bytes).min(usage.capacity_bytes / 8);
    wanted.max(1).next_multiple_of(STEP_BYTES)
}

fn resize(dir: &Directory, wanted: u64, free: u64) -> io::Result<()> {
    let path = dir.path.join(NAME);
    // Far enough above the level at which it is given up that the two do not alternate.
    let has_plenty = free >= 3 * wanted;
    let file = match dir.disk.open(&path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound && !has_plenty => return Ok(()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => dir.disk.create(&path)?,
        opened => opened?,
    };
    let held = file.size()?;
    if free < wanted && held > 0 {
        file.truncate(0)?;
        tracing::warn!(bytes = held, "the disk is full; using the reserve, so that queues drain");
    } else if held > wanted {
        file.truncate(wanted)?;
    } else if held < wanted && has_plenty {
        let zeros = vec![0; STEP_BYTES as usize];
        let steps = (wanted - held).div_ceil(STEP_BYTES).min(MAX_STEPS_AT_ONCE);
        file.write_at(held, &mut vec![IoSlice::new(&zeros); steps as usize])?;
    }
    Ok(())
}
