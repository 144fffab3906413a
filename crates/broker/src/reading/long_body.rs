//! Gives a large body out piece by piece. When its client is slow and others wait for the memory,
//! it lets go of the rest and reads each piece again, so a slow consumer slows only itself.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use fanq_engine::Unreadable;
use fanq_model::Location;
use tokio::time::{Instant, sleep, sleep_until};

use super::blocks::end_of;
use super::pins::Reading;
use crate::error::Unavailable;
use crate::memory::Charge;

/// A larger payload is the only one of its batch of notices, and the last notice.
pub const LONG_BYTES: usize = 256 * 1024;
/// For a client to take a body before it counts as slow.
const GRACE: Duration = Duration::from_millis(250);
const RETRY_AFTER: Duration = Duration::from_secs(1);

enum Rest {
    InMemory(Bytes),
    /// The checksum of each piece, as it was when the whole was verified.
    Stored(VecDeque<u32>),
}

pub struct LongBody {
    rest: Rest,
    rest_bytes: usize,
    piece_bytes: usize,
    charge: Charge,
    next_look: Instant,
    reading: Reading,
}

impl LongBody {
    pub(super) fn new(body: Bytes, piece_bytes: usize, charge: Charge, reading: Reading) -> Self {
        let (rest_bytes, next_look) = (body.len(), Instant::now() + GRACE);
        Self { rest: Rest::InMemory(body), rest_bytes, piece_bytes, charge, next_look, reading }
    }

    /// A piece shares its memory with the whole, so it must not be kept through a wait.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Unavailable> {
        let len = self.rest_bytes.min(self.piece_bytes);
        let position = end_of(self.reading.locations[0]) - self.rest_bytes as u64;
        self.rest_bytes -= len;
        let checksum = match &mut self.rest {
            _ if len == 0 => return Ok(None),
            Rest::InMemory(rest) => return Ok(Some(rest.split_to(len))),
            Rest::Stored(checksums) => checksums.pop_front(),
        };
        let piece = Location { position, len: len as u32 };
        loop {
            let runs = self.reading.bodies.gather(&[piece], &mut ()).await.ok_or(Unavailable)?;
            self.reading.check()?;
            match &runs[0].block {
                Ok(block) => {
                    let bytes = block.bytes.slice(block.range_of(piece));
                    let is_intact = Some(crc32fast::hash(&bytes)) == checksum;
                    return is_intact.then_some(Some(bytes)).ok_or(Unavailable);
                }
                Err(Unreadable { may_pass: true, .. }) => sleep(RETRY_AFTER).await,
                Err(_) => return Err(Unavailable),
            }
        }
    }

    /// Run it while waiting for the client. It never ends, and may be cancelled.
    pub async fn give_way(&mut self) -> std::convert::Infallible {
        while let Rest::InMemory(rest) = &self.rest {
            sleep_until(self.next_look).await;
            self.next_look = Instant::now() + GRACE;
            if self.charge.is_wanted() {
                self.rest =
                    Rest::Stored(rest.chunks(self.piece_bytes).map(crc32fast::hash).collect());
                self.charge.set(self.piece_bytes.min(self.rest_bytes));
            }
        }
        std::future::pending().await
    }
}
