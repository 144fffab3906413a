//! How many frames of each kind this process has read and written.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::wire::Command;

#[derive(Clone, Copy)]
pub(crate) enum Counted {
    Send,
    Subscribe,
    Ack,
    Nack,
    Message,
    Error,
}

const NAMES: [&str; 6] = ["SEND", "SUBSCRIBE", "ACK", "NACK", "MESSAGE", "ERROR"];
static COUNTS: [AtomicU64; NAMES.len()] = [const { AtomicU64::new(0) }; NAMES.len()];

impl Counted {
    pub(crate) fn of(command: Command) -> Option<Self> {
        match command {
            Command::Send => Some(Self::Send),
            Command::Subscribe => Some(Self::Subscribe),
            Command::Ack => Some(Self::Ack),
            Command::Nack => Some(Self::Nack),
            _ => None,
        }
    }

    pub(crate) fn add(self, frames: usize) {
        COUNTS[self as usize].fetch_add(frames as u64, Relaxed);
    }
}

/// By command.
pub fn frame_counts() -> Vec<(&'static str, u64)> {
    NAMES.into_iter().zip(&COUNTS).map(|(name, count)| (name, count.load(Relaxed))).collect()
}
