//! The writing half: all the notices that have gathered go out in one write.
//!
//! Invariants: while it waits for the socket it holds only the frames, and takes no more notices.
//! While it waits for memory or the journal it holds no frames, and heartbeats go on.

use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem};

use fanq_broker::{Charge, Client, LongBody, NoticeBatch, NoticeReceiver, Opened};
use fanq_engine::{Call, Notice, Request};
use tokio::io::AsyncWrite;

use super::pulse::Pulse;
use super::{FailedChannels, spares, write};
use crate::close::Close;
use crate::outbound::{Outbound, Sequel};
use crate::wire::HEARTBEAT;

/// Leaves room for an ordinary message, so that the buffer seldom has to grow.
const FULL_BYTES: usize = spares::BUFFER_BYTES - 16 * 1024;

/// Runs until the client is disconnected, and gives the reason if that came from the broker.
/// Cancelling it may leave half a frame on the socket.
pub(super) async fn run(
    sink: &mut (impl AsyncWrite + Unpin),
    mut receiver: NoticeReceiver,
    outbound: Outbound,
    heartbeat: Duration,
    client: &Client,
    failed: &FailedChannels,
    is_closing: &AtomicBool,
) -> io::Result<Option<Close>> {
    let (pulse, charge) = (Pulse::new(heartbeat / 2), client.memory().sending.charge());
    let state = State::default();
    let mut writer = Writer { sink, outbound, client, failed, is_closing, pulse, charge, state };
    while !writer.state.disconnected {
        let received = writer.beating(pin!(receiver.recv())).await?;
        match received {
            Some(batch) => writer.send_all(batch, &mut receiver).await?,
            None => return Ok(Some(Close::unavailable())),
        }
    }
    Ok(writer.state.fault)
}

struct Writer<'a, W> {
    sink: &'a mut W,
    outbound: Outbound,
    client: &'a Client,
    failed: &'a FailedChannels,
    /// Once it is set, the engine takes back each delivery that is not yet framed.
    is_closing: &'a AtomicBool,
    pulse: Pulse,
    /// For the deliveries in the buffer.
    charge: Charge,
    state: State,
}

#[derive(Default)]
struct State {
    /// Borrowed from the spares while there is something to write.
    buffer: Vec<u8>,
    /// How much of the client's window has not been given back.
    cost: u64,
    wrote_since_tick: bool,
    fault: Option<Close>,
    disconnected: bool,
}

impl<W: AsyncWrite + Unpin> Writer<'_, W> {
    async fn send_all(
        &mut self,
        first: NoticeBatch,
        receiver: &mut NoticeReceiver,
    ) -> io::Result<()> {
        let mut next = Some(first);
        while let Some(batch) = next {
            let is_closing = self.is_closing.load(Ordering::Relaxed);
            let batch = if is_closing { batch.without_deliveries() } else { batch };
            // What is framed must not wait for a read, nor hold up the line for memory.
            let opened = match receiver.open_at_once(batch) {
                Ok(opened) => opened,
                Err(batch) => {
                    self.flush().await?;
                    self.beating(Box::pin(receiver.open(batch)).as_mut()).await?
                }
            };
            if let Some((channel, body)) = self.frame(opened.ok_or(io::ErrorKind::Interrupted)?) {
                Box::pin(self.stream(channel, body)).await?;
            } else if self.state.buffer.len() >= FULL_BYTES {
                self.flush().await?;
            }
            next = receiver.try_recv();
        }
        self.flush().await
    }

    /// Gives the body that must follow at once, if the last message is a long one.
    fn frame(&mut self, Opened { notices, payloads, charge }: Opened) -> Option<(u16, LongBody)> {
        let State { buffer, cost, fault, disconnected, .. } = &mut self.state;
        if buffer.capacity() == 0 {
            *buffer = spares::take();
        }
        let is_closing = self.is_closing.load(Ordering::Relaxed);
        let (mut unframed, mut handed_over, mut long) = (payloads.iter(), 0, None);
        for (channel, notice) in notices {
            *cost += notice.cost();
            match notice {
                Notice::Delivered(_) if is_closing => continue,
                Notice::Delivered(_) => handed_over += 1,
                _ => {}
            }
            match self.outbound.translate(channel, notice, &mut unframed, buffer) {
                None => {}
                Some(Sequel::BodyFollows(len)) => long = Some((channel, len)),
                Some(Sequel::ChannelFailed) => self.failed.lock().push(channel),
                Some(Sequel::ConnectionFailed(close)) => *fault = Some(close),
                Some(Sequel::Disconnected) => *disconnected = true,
            }
        }
        drop(unframed);
        // Before any wait, during which the connection could begin to close.
        self.client.note_handed_over(handed_over);
        self.outbound.take_reports().for_each(|call| self.client.tell(call));
        let Some((channel, len)) = long else {
            self.charge.absorb(charge);
            return None;
        };
        Some((channel, payloads.into_long_body(len, self.outbound.piece_bytes(), charge)))
    }

    /// No confirm may come between the frames of a message, so this does not go through `flush`.
    async fn stream(&mut self, channel: u16, mut body: LongBody) -> io::Result<()> {
        loop {
            let piece = self.beating(pin!(body.next())).await?;
            let Some(piece) = piece.or(Err(io::ErrorKind::Interrupted))? else { return Ok(()) };
            self.outbound.write_piece(channel, &{ piece }, &mut self.state.buffer);
            tokio::select! {
                biased;
                written = self.write_buffer() => written?,
                never = body.give_way() => match never {},
            }
        }
    }

    async fn beating<T>(&mut self, mut work: Pin<&mut impl Future<Output = T>>) -> io::Result<T> {
        loop {
            tokio::select! {
                biased;
                done = &mut work => return Ok(done),
                () = self.pulse.tick() => {
                    if !mem::take(&mut self.state.wrote_since_tick) {
                        write(self.sink, &HEARTBEAT).await?;
                    }
                }
            }
        }
    }

    async fn flush(&mut self) -> io::Result<()> {
        self.outbound.finish(&mut self.state.buffer);
        self.write_buffer().await?;
        spares::give(mem::take(&mut self.state.buffer));
        if self.state.cost >= Notice::WINDOW / 4 {
            let request = Request::Drained(mem::take(&mut self.state.cost));
            self.client.tell(Call::unanswered(0, request));
        }
        Ok(())
    }

    async fn write_buffer(&mut self) -> io::Result<()> {
        for piece in self.state.buffer.chunks(2 * spares::BUFFER_BYTES) {
            self.charge.note_progress();
            tokio::select! {
                biased;
                written = write(self.sink, piece) => written?,
                () = self.charge.overstayed() => return Err(io::ErrorKind::TimedOut.into()),
            }
            self.state.wrote_since_tick = true;
        }
        self.state.buffer.clear();
        self.charge.set(0);
        Ok(())
    }
}
