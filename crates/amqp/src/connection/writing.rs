//! The writing half: all the mail that has gathered goes out in one write.
//!
//! Invariant: no more mail is taken while a full buffer waits for the socket, so a client that
//! does not read holds only its window.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, mem};

use fanq_broker::{Client, NoticeBatch, NoticeReceiver};
use fanq_engine::{Call, Delivered, Notice, Request};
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
    let mut writer = Writer { sink, outbound, client, failed, is_closing, state: State::default() };
    let mut pulse = Pulse::new(heartbeat / 2);
    while !writer.state.disconnected {
        tokio::select! {
            biased;
            mail = receiver.recv() => match mail {
                Some(mail) => writer.send_all(mail, &mut receiver).await?,
                None => return Ok(Some(Close::unavailable())),
            },
            () = pulse.tick() => {
                if !mem::take(&mut writer.state.wrote_since_tick) {
                    write(writer.sink, &HEARTBEAT).await?;
                }
            }
        }
    }
    Ok(writer.state.fault)
}

struct Writer<'a, W> {
    sink: &'a mut W,
    outbound: Outbound,
    client: &'a Client,
    failed: &'a FailedChannels,
    /// Once it is set, the engine takes back each delivery without acknowledgement not yet framed.
    is_closing: &'a AtomicBool,
    state: State,
}

#[derive(Default)]
struct State {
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
        let mut buffer = spares::take();
        let mut next = Some(first);
        while let Some(mail) = next {
            let (notices, payloads) = mail.open().await.ok_or(io::ErrorKind::Interrupted)?;
            let mut payloads = payloads.iter();
            for (channel, notice) in notices {
                self.state.cost += notice.cost();
                if matches!(notice, Notice::Delivered(Delivered { no_ack: true, .. }))
                    && self.is_closing.load(Ordering::Relaxed)
                {
                    payloads.next();
                    continue;
                }
                match self.outbound.translate(channel, notice, &mut payloads, &mut buffer) {
                    None => {}
                    Some(Sequel::ChannelFailed) => self.failed.lock().push(channel),
                    Some(Sequel::ConnectionFailed(close)) => self.state.fault = Some(close),
                    Some(Sequel::Disconnected) => self.state.disconnected = true,
                }
                if buffer.len() >= FULL_BYTES {
                    self.flush(&mut buffer).await?;
                }
            }
            self.report();
            next = receiver.try_recv();
        }
        self.flush(&mut buffer).await?;
        spares::give(buffer);
        Ok(())
    }

    /// Before any wait, during which the connection could begin to close.
    fn report(&mut self) {
        self.outbound.take_reports().for_each(|call| self.client.tell(call));
    }

    async fn flush(&mut self, buffer: &mut Vec<u8>) -> io::Result<()> {
        self.report();
        self.outbound.finish(buffer);
        if !buffer.is_empty() {
            write(self.sink, buffer).await?;
            buffer.clear();
            self.state.wrote_since_tick = true;
        }
        if self.state.cost >= Notice::WINDOW / 4 {
            let request = Request::Drained(mem::take(&mut self.state.cost));
            self.client.tell(Call::unanswered(0, request));
        }
        Ok(())
    }
}
