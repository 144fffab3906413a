//! What is on its way to the client, in order, and the future that writes it.
//!
//! Invariant: whoever adds bytes has waited for room before taking on the work that made them, so
//! a client that does not read holds bounded memory.

use std::io;
use std::time::Duration;

use fanq_broker::Charge;
use fanq_listen::Stream;
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;

const ROOM_BYTES: usize = 1 << 20;

/// Each has its own room, or unread messages would stop a client's ACKs from being read.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Replies,
    Messages,
}

#[derive(Clone)]
pub(crate) struct Outbox {
    chunks: mpsc::UnboundedSender<(Kind, Vec<u8>, Option<Charge>)>,
    unwritten: watch::Sender<[usize; 2]>,
}

impl Outbox {
    /// The future writes until every clone of the outbox is dropped, or the client is given up.
    pub(crate) fn open(
        mut socket: WriteHalf<Stream>,
        heart_beat: Option<Duration>,
    ) -> (Self, impl Future<Output = ()>) {
        let (chunks, mut waiting) = mpsc::unbounded_channel();
        let unwritten = watch::Sender::new([0; 2]);
        let outbox = Self { chunks, unwritten: unwritten.clone() };
        // A failed write is left for the reader to find, which may have SENDs still to read.
        let writing = async move {
            loop {
                let next = match heart_beat {
                    Some(pause) => timeout(pause, waiting.recv()).await,
                    None => Ok(waiting.recv().await),
                };
                match next {
                    Ok(Some((kind, chunk, charge))) => {
                        if !write_in_time(&mut socket, &chunk, charge).await {
                            return;
                        }
                        unwritten.send_modify(|bytes| bytes[kind as usize] -= chunk.capacity());
                    }
                    Ok(None) => break,
                    Err(_) => _ = write(&mut socket, b"\n").await,
                }
            }
            _ = socket.shutdown().await;
        };
        (outbox, writing)
    }

    pub(crate) async fn room(&self, kind: Kind) {
        _ = self.unwritten.subscribe().wait_for(|bytes| bytes[kind as usize] < ROOM_BYTES).await;
    }

    pub(crate) fn push(&self, kind: Kind, chunk: Vec<u8>) {
        self.push_charged(kind, chunk, None);
    }

    pub(crate) fn push_charged(&self, kind: Kind, chunk: Vec<u8>, charge: Option<Charge>) {
        if !chunk.is_empty() {
            self.unwritten.send_modify(|bytes| bytes[kind as usize] += chunk.capacity());
            _ = self.chunks.send((kind, chunk, charge));
        }
    }
}

/// False if the client has stopped reading, and others wait for the memory that this holds.
async fn write_in_time(
    socket: &mut WriteHalf<Stream>,
    bytes: &[u8],
    mut charge: Option<Charge>,
) -> bool {
    for piece in bytes.chunks(ROOM_BYTES) {
        charge.iter_mut().for_each(Charge::note_progress);
        tokio::select! {
            biased;
            _ = write(socket, piece) => {}
            Some(()) = async { charge.as_ref()?.overstayed().await; Some(()) } => return false,
        }
    }
    true
}

async fn write(socket: &mut WriteHalf<Stream>, bytes: &[u8]) -> io::Result<()> {
    socket.write_all(bytes).await?;
    socket.flush().await
}
