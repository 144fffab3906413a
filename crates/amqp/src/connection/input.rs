//! The bytes that a client has sent and that have not been acted on.
//!
//! Invariant: while it waits for the socket, a connection holds little more than those bytes.

use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::BufMut;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::handshake::FRAME_MAX;
use super::{LOST, spares};
use crate::close::Ending;
use crate::wire::{Frame, FrameKind, Method};

/// Up to this much of an unfinished frame is worth copying to set the large buffer free.
const PARKED_BYTES: usize = 16 * 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Farewell {
    /// The client sent a `connection.close` of its own, which needs an answer.
    Close,
    /// The client answered the server's, or hung up.
    Gone,
}

pub(super) struct Input<R> {
    source: R,
    buffer: Vec<u8>,
    consumed: usize,
}

impl<R: AsyncRead + Unpin> Input<R> {
    pub(super) fn new(source: R) -> Self {
        Self { source, buffer: Vec::new(), consumed: 0 }
    }

    pub(super) fn unread(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.consumed += len;
    }

    /// Never so while all that is unread is one unfinished frame.
    pub(super) fn is_full(&self) -> bool {
        self.unread().len() >= spares::BUFFER_BYTES
    }

    /// Reads once, unless it is cancelled first. It must not be full.
    pub(super) async fn fill(&mut self) -> Result<usize, Ending> {
        poll_fn(|context| self.poll_fill(context)).await
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<Result<usize, Ending>> {
        self.buffer.drain(..mem::take(&mut self.consumed));
        if self.buffer.capacity() < spares::BUFFER_BYTES {
            let parked = mem::replace(&mut self.buffer, spares::take());
            self.buffer.extend_from_slice(&parked);
        }
        let room = spares::BUFFER_BYTES - self.buffer.len();
        let read = pin!(self.source.read_buf(&mut (&mut self.buffer).limit(room))).poll(context);
        if read.is_pending() && self.buffer.len() <= PARKED_BYTES {
            let parked = self.buffer.clone();
            spares::give(mem::replace(&mut self.buffer, parked));
        }
        read.map(|read| read.ok().filter(|&len| len > 0).ok_or(LOST))
    }

    /// Skips everything up to the client's last word. It may be cancelled and called again.
    pub(super) async fn farewell(&mut self) -> Farewell {
        loop {
            match Frame::parse(self.unread(), FRAME_MAX) {
                Ok(Some(frame)) => {
                    let is_control = (frame.kind, frame.channel) == (FrameKind::Method, 0);
                    let farewell = match is_control.then(|| Method::parse(frame.payload)) {
                        Some(Ok(Method::ConnectionClose { .. })) => Some(Farewell::Close),
                        Some(Ok(Method::ConnectionCloseOk)) => Some(Farewell::Gone),
                        _ => None,
                    };
                    self.consume(frame.size());
                    if let Some(farewell) = farewell {
                        return farewell;
                    }
                }
                // The frames' bounds are lost, but an answer is likely to begin the next read.
                Err(_) => self.consumed = self.buffer.len(),
                Ok(None) => {
                    if self.fill().await.is_err() {
                        return Farewell::Gone;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::task::Waker;
    use tokio::io::AsyncWriteExt;

    #[tokio::test]
    async fn a_waiting_connection_holds_only_what_is_unread() {
        let (mut client, server) = tokio::io::duplex(spares::BUFFER_BYTES);
        let mut input = Input::new(server);
        client.write_all(&[7; 100_000]).await.unwrap();
        assert_eq!(input.fill().await, Ok(100_000));
        input.consume(99_997);
        assert!(input.poll_fill(&mut Context::from_waker(Waker::noop())).is_pending());
        assert_eq!(input.buffer.capacity(), 3);

        client.write_all(&[8]).await.unwrap();
        assert_eq!((input.fill().await, input.unread()), (Ok(1), &[7, 7, 7, 8][..]));
    }
}
