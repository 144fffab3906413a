//! A blocking connection to any AMQP 0-9-1 broker, with one channel.
//!
//! It blocks because a thread's sleep keeps a schedule to microseconds, where a timer wheel would
//! add up to a millisecond to every latency.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use fanq_amqp::wire::{Frame, FrameKind, Long, Method, MethodId, PROTOCOL_HEADER};
use fanq_message::Table;
use rustls::{ClientConnection, Stream};

use super::address::AmqpUrl;
use fanq_client::tls::{Tls, handshake_failure};

pub(super) const CHANNEL: u16 = 1;
const FRAME_MAX: u32 = 128 * 1024;
const INPUT_BYTES: usize = 4 * FRAME_MAX as usize;
const ANSWER_TIME: Duration = Duration::from_secs(60);

pub(super) struct Link {
    stream: TcpStream,
    tls: Option<ClientConnection>,
    pub(super) frame_max: u32,
    /// Frames that the next flush sends.
    pub(super) output: Vec<u8>,
    input: Box<[u8]>,
    unread: std::ops::Range<usize>,
}

impl Link {
    pub(super) fn open(address: &AmqpUrl) -> Result<Self> {
        let AmqpUrl { socket, user, password, vhost, tls } = address;
        let mut stream = TcpStream::connect(socket).map_err(|cause| {
            anyhow!(
                "cannot connect to {socket}: {cause}; start a broker, or name yours with --amqp"
            )
        })?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(ANSWER_TIME))?;
        let secure = |Tls { config, name }| {
            let mut tls = ClientConnection::new(config, name)?;
            tls.complete_io(&mut stream).map_err(|cause| {
                anyhow!("no TLS connection to {socket}: {}", handshake_failure(&cause))
            })?;
            anyhow::Ok(tls)
        };
        let tls = tls.clone().map(secure).transpose()?;
        let (output, input) = (PROTOCOL_HEADER.to_vec(), vec![0; INPUT_BYTES].into());
        let mut link = Self { stream, tls, frame_max: FRAME_MAX, output, input, unread: 0..0 };
        link.answer(|method| (method.id() == MethodId::ConnectionStart).then_some(()))?;

        let response = format!("\0{user}\0{password}");
        let (properties, response) = (Table::default(), Long(response.as_bytes()));
        Method::ConnectionStartOk { properties, mechanism: "PLAIN", response, locale: "en_US" }
            .write(&mut link.output, 0);
        let frame_max = link.answer(|method| match method {
            Method::ConnectionTune { frame_max: 0, .. } => Some(FRAME_MAX),
            Method::ConnectionTune { frame_max, .. } => Some(frame_max.min(FRAME_MAX)),
            _ => None,
        })?;
        link.frame_max = frame_max;
        Method::ConnectionTuneOk { channel_max: CHANNEL, frame_max, heartbeat: 0 }
            .write(&mut link.output, 0);
        Method::ConnectionOpen { vhost, capabilities: b"", insist: false }
            .write(&mut link.output, 0);
        link.answer(|method| (method == Method::ConnectionOpenOk).then_some(()))?;
        link.call(Method::ChannelOpen)?;
        Ok(link)
    }

    /// How long a read waits.
    pub(super) fn set_patience(&self, time: Duration) -> Result<()> {
        Ok(self.stream.set_read_timeout(Some(time))?)
    }

    /// Shutting this down ends whatever the link is waiting for.
    pub(super) fn socket(&self) -> Result<TcpStream> {
        Ok(self.stream.try_clone()?)
    }

    /// Sends a method and waits for its answer.
    pub(super) fn call(&mut self, method: Method<'_>) -> Result<()> {
        self.ask(method, |_| Some(()))
    }

    pub(super) fn ask<T>(
        &mut self,
        method: Method<'_>,
        read: impl FnOnce(Method<'_>) -> Option<T>,
    ) -> Result<T> {
        method.write(&mut self.output, CHANNEL);
        self.answer(read)
    }

    pub(super) fn close(mut self) -> Result<()> {
        self.set_patience(ANSWER_TIME)?;
        Method::ConnectionClose { code: 200, text: b"", class: 0, method: 0 }
            .write(&mut self.output, 0);
        self.answer(|method| (method == Method::ConnectionCloseOk).then_some(()))
    }

    fn answer<T>(&mut self, read: impl FnOnce(Method<'_>) -> Option<T>) -> Result<T> {
        self.flush()?;
        loop {
            match self.next_frame()? {
                Some((Frame { kind: FrameKind::Method, payload, .. }, _)) => {
                    let method = method_of(payload)?;
                    return read(method)
                        .with_context(|| format!("the broker answered with {:?}", method.id()));
                }
                Some(_) => {}
                None => self.expect_more()?,
            }
        }
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        let written = match &mut self.tls {
            None => self.stream.write_all(&self.output),
            Some(tls) => {
                let mut stream = Stream::new(tls, &mut self.stream);
                stream.write_all(&self.output).and_then(|()| stream.flush())
            }
        };
        written.map_err(lost)?;
        self.output.clear();
        Ok(())
    }

    /// The next frame that has already arrived, and the place for an answer to it.
    #[inline]
    pub(super) fn next_frame(&mut self) -> Result<Option<(Frame<'_>, &mut Vec<u8>)>> {
        let Some(frame) = Frame::parse(&self.input[self.unread.clone()], FRAME_MAX)? else {
            return Ok(None);
        };
        self.unread.start += frame.size();
        Ok(Some((frame, &mut self.output)))
    }

    pub(super) fn expect_more(&mut self) -> Result<()> {
        if self.read_more()? { Ok(()) } else { bail!("the broker has stopped answering") }
    }

    /// False if nothing came in time.
    pub(super) fn read_more(&mut self) -> Result<bool> {
        self.input.copy_within(self.unread.clone(), 0);
        self.unread = 0..self.unread.len();
        let room = &mut self.input[self.unread.end..];
        let read = match &mut self.tls {
            None => self.stream.read(room),
            Some(tls) => Stream::new(tls, &mut self.stream).read(room),
        };
        match read {
            Ok(0) => Err(lost(ErrorKind::UnexpectedEof.into())),
            Ok(len) => {
                self.unread.end += len;
                Ok(true)
            }
            Err(cause) if cause.kind() == ErrorKind::Interrupted => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::WouldBlock => Ok(false),
            Err(cause) => Err(lost(cause)),
        }
    }
}

/// A close is an error.
#[inline]
pub(super) fn method_of(payload: &[u8]) -> Result<Method<'_>> {
    match Method::parse(payload)? {
        Method::ChannelClose { code, text, .. } | Method::ConnectionClose { code, text, .. } => {
            bail!("the broker refused: {code} {}", String::from_utf8_lossy(text))
        }
        method => Ok(method),
    }
}

fn lost(cause: std::io::Error) -> anyhow::Error {
    anyhow!("the connection to the broker was lost: {cause}")
}
