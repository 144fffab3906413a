//! Reads from the socket into a buffer that grows only with what has arrived.

use std::time::Duration;

use bytes::BytesMut;
use fanq_broker::Charge;
use fanq_listen::Stream;
use tokio::io::{AsyncReadExt, ReadHalf};
use tokio::time::timeout;

use crate::fault::ErrorFrame;
use crate::wire::{Frame, Limits, Parser, Version};

const QUIET_READ_BYTES: usize = 4 << 10;
/// This bounds a batch, and so how long one client holds up the writer loop.
const BUSY_READ_BYTES: usize = 256 << 10;

/// The buffer grows by doubling.
const HELD_PER_BYTE: usize = 2;

const HEADERS: usize = 128;
const STRANGERS: Limits = Limits { head_bytes: 8 << 10, headers: HEADERS, body_bytes: 1 << 10 };
const HEAD_BYTES: usize = 64 << 10;

pub(crate) struct Input {
    socket: ReadHalf<Stream>,
    buffer: BytesMut,
    parser: Parser,
    is_busy: bool,
    /// For the frame that is arriving.
    charge: Charge,
}

impl Input {
    pub(crate) fn new(socket: ReadHalf<Stream>, charge: Charge) -> Self {
        let parser = Parser::new(Version::V1_2, STRANGERS);
        Self { socket, buffer: BytesMut::new(), parser, is_busy: false, charge }
    }

    pub(crate) fn admit(&mut self, version: Version, body_bytes: usize) {
        self.parser.agree(version, Limits { head_bytes: HEAD_BYTES, headers: HEADERS, body_bytes });
    }

    /// The next frame among the bytes that have been read.
    pub(crate) fn frame(&mut self) -> Result<Option<Frame>, ErrorFrame> {
        let frame = self.parser.parse(&mut self.buffer)?;
        if frame.as_ref().is_some_and(|frame| frame.body.len() > BUSY_READ_BYTES) {
            // The rest would keep the large buffer alive.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(frame)
    }

    pub(crate) fn take_unread(&mut self) -> BytesMut {
        self.buffer.split()
    }

    /// False once the client has gone. Dropping the future loses nothing.
    pub(crate) async fn read(&mut self) -> bool {
        if self.buffer.is_empty() && !self.is_busy {
            // Lets go of what a burst left behind.
            self.buffer = BytesMut::new();
        }
        self.buffer.reserve(if self.is_busy { BUSY_READ_BYTES } else { QUIET_READ_BYTES });
        let mut limited = (&mut self.socket).take(BUSY_READ_BYTES as u64);
        let count = tokio::select! {
            biased;
            read = limited.read_buf(&mut self.buffer) => read.unwrap_or(0),
            () = self.charge.overstayed() => 0,
        };
        self.is_busy = count >= QUIET_READ_BYTES;
        count > 0
    }

    pub(crate) async fn read_within(
        &mut self,
        patience: Option<Duration>,
    ) -> Result<bool, ErrorFrame> {
        // The time spent waiting for memory is not the client's silence.
        self.charge.resize(self.buffer.len() * HELD_PER_BYTE).await;
        let Some(patience) = patience else { return Ok(self.read().await) };
        timeout(patience, self.read()).await.map_err(|_| {
            ErrorFrame::new(format_args!(
                "nothing came for {} ms; send heart-beats as agreed, or offer none in CONNECT",
                patience.as_millis()
            ))
        })
    }

    /// Reads until the client closes, and keeps nothing.
    pub(crate) async fn discard(&mut self) {
        self.buffer.clear();
        while self.read().await {
            self.buffer.clear();
        }
    }
}
