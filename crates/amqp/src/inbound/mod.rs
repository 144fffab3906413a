//! Turns a client's frames into calls, and follows which of its channels are open.
//!
//! Invariant: a fault on a channel is a call like any other, so what the client sent before it
//! still takes effect, and its answer comes in its turn.

mod content;
mod names;
mod publish;
mod requests;
#[cfg(test)]
mod tests;

use bytes::BytesMut;
use fanq_engine::{Call, Fault, FaultKind, Origin, Request};
use foldhash::{HashMap, HashSet};

use self::content::Content;
use crate::Options;
use crate::close::{Close, Code, Ending};
use crate::terms::Terms;
use crate::wire::{Frame, FrameKind, Method, MethodId};

/// Why translation stopped before the input ran out.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Halt {
    /// The next frame is a publish, which has to wait.
    Blocked,
    End(Ending),
}

impl<T: Into<Ending>> From<T> for Halt {
    fn from(ending: T) -> Self {
        Self::End(ending.into())
    }
}

/// What a frame on an open channel can cost the client.
#[derive(Debug)]
enum Refusal {
    Channel(Fault),
    Connection(Close),
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self::Channel(fault)
    }
}

impl From<Close> for Refusal {
    fn from(close: Close) -> Self {
        Self::Connection(close)
    }
}

fn precondition_failed(detail: String) -> Fault {
    Fault { kind: FaultKind::PreconditionFailed, detail }
}

/// A call whose reply, if it has one, is chosen by `method`.
pub(crate) fn call(channel: u16, method: MethodId, request: Request) -> Call {
    Call { session: channel, origin: Origin(method as u32), no_wait: false, request }
}

/// What is the same for all channels.
struct Context {
    terms: Terms,
    options: Options,
}

#[derive(Default)]
struct Channel {
    /// The server's `channel.close` is sent or on its way, and only its answer counts.
    failed: bool,
    content: Content,
    reply_address: Option<String>,
    /// The bytes that its open transaction has published, if it has transactions.
    staged: Option<usize>,
}

/// What one pass over the input makes, and what it needs meanwhile.
struct Batch<'a> {
    calls: &'a mut Vec<Call>,
    /// Holds all the messages of the pass.
    arena: BytesMut,
    /// The bytes behind the current frame, which bound what the arena has yet to hold.
    bytes_ahead: usize,
    blocked: bool,
}

impl Batch<'_> {
    /// A busy consumer acks one tag after another, and all those make one call.
    #[inline]
    fn acknowledge(&mut self, channel: u16, tag: u64) {
        match self.calls.last_mut() {
            Some(Call { session, request: Request::Acks { last, .. }, .. })
                if *session == channel && last.checked_add(1) == Some(tag) =>
            {
                *last = tag;
            }
            _ => {
                let request = Request::Acks { first: tag, last: tag };
                self.calls.push(call(channel, MethodId::BasicAck, request));
            }
        }
    }
}

pub(crate) struct Inbound {
    context: Context,
    channels: HashMap<u16, Channel>,
    /// Channels that both sides closed at once, for which the client's close-ok is still to come.
    crossed: HashSet<u16>,
    /// The bytes of unfinished bodies, over all channels.
    gathered: usize,
    /// The bytes of open transactions, over all channels.
    staged: usize,
    committed: usize,
}

impl Inbound {
    pub(crate) fn new(terms: Terms, options: Options) -> Self {
        let context = Context { terms, options };
        let (channels, crossed) = Default::default();
        Self { context, channels, crossed, gathered: 0, staged: 0, committed: 0 }
    }

    /// Of messages that are in memory, and wait for this client to go on.
    pub(crate) fn held_bytes(&self) -> usize {
        self.gathered + self.staged
    }

    /// The bytes of the transactions that were committed since the last call.
    pub(crate) fn take_committed(&mut self) -> usize {
        std::mem::take(&mut self.committed)
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.context.terms
    }

    /// The server closes this channel.
    pub(crate) fn note_failed(&mut self, number: u16) {
        match self.channels.get_mut(&number) {
            Some(channel) => {
                self.gathered -= channel.content.gathered();
                self.staged -= channel.staged.unwrap_or_default();
                *channel = Channel { failed: true, ..Channel::default() };
            }
            None => _ = self.crossed.insert(number),
        }
    }

    /// Takes every complete frame off the front of `input`. The calls stand even if it halts.
    pub(crate) fn translate(
        &mut self,
        input: &mut &[u8],
        blocked: bool,
        calls: &mut Vec<Call>,
    ) -> Result<(), Halt> {
        let mut batch = Batch { calls, arena: BytesMut::new(), bytes_ahead: 0, blocked };
        while let Some(frame) = Frame::parse(input, self.context.terms.frame_max)? {
            let rest = &input[frame.size()..];
            batch.bytes_ahead = rest.len();
            let outcome = self.on_frame(frame, &mut batch);
            if !matches!(outcome, Err(Halt::Blocked)) {
                *input = rest;
            }
            outcome?;
        }
        Ok(())
    }

    #[inline]
    fn on_frame(&mut self, frame: Frame<'_>, batch: &mut Batch<'_>) -> Result<(), Halt> {
        match (frame.kind, frame.channel) {
            (FrameKind::Method, 0) => on_connection_method(Method::parse(frame.payload)?, batch),
            (FrameKind::Method, number) => {
                self.on_channel_method(number, Method::parse(frame.payload)?, batch)
            }
            (FrameKind::Header | FrameKind::Body, _) => self.on_content(frame, batch),
            (FrameKind::Heartbeat, 0) => Ok(()),
            (FrameKind::Heartbeat, number) => {
                Err(Code::UnexpectedFrame.because(format!("heartbeat on channel {number}")).into())
            }
        }
    }

    fn on_channel_method(
        &mut self,
        number: u16,
        method: Method<'_>,
        batch: &mut Batch<'_>,
    ) -> Result<(), Halt> {
        let id = method.id();
        let Some(channel) = self.channels.get_mut(&number) else {
            return self.on_closed_channel(number, id, batch);
        };
        channel.content.expect_method()?;
        if id == MethodId::TxSelect {
            channel.staged.get_or_insert(0);
        } else if let Some(staged) = &mut channel.staged
            && matches!(id, MethodId::TxCommit | MethodId::TxRollback | MethodId::ChannelClose)
        {
            self.committed += if id == MethodId::TxCommit { *staged } else { 0 };
            self.staged -= std::mem::take(staged);
        }
        match method {
            Method::ChannelClose { .. } => {
                if channel.failed {
                    self.crossed.insert(number);
                }
                self.channels.remove(&number);
                batch.calls.push(call(number, id, Request::Close));
            }
            Method::ChannelCloseOk if channel.failed => {
                self.channels.remove(&number);
                batch.calls.push(Call { no_wait: true, ..call(number, id, Request::Close) });
            }
            _ if channel.failed => {}
            Method::BasicAck { tag, multiple: false } => batch.acknowledge(number, tag),
            // The protocol has no answer to the server's cancel, but some clients send one.
            Method::BasicCancelOk { .. } => {}
            Method::BasicPublish { immediate: true, .. } => {
                return Err(Code::NotImplemented.because("immediate=true").at(id).into());
            }
            Method::BasicPublish { .. } if batch.blocked => return Err(Halt::Blocked),
            Method::BasicPublish { exchange, key, mandatory, .. } => {
                channel.content.begin(exchange, key, mandatory);
            }
            _ => match requests::translate(method, &mut channel.reply_address, &self.context) {
                Ok((request, no_wait)) => {
                    batch.calls.push(Call { no_wait, ..call(number, id, request) });
                }
                Err(refusal) => return self.refuse(number, id, refusal, batch),
            },
        }
        Ok(())
    }

    fn on_closed_channel(
        &mut self,
        number: u16,
        id: MethodId,
        batch: &mut Batch<'_>,
    ) -> Result<(), Halt> {
        let (count, most) = (self.channels.len(), self.context.terms.channel_max);
        match id {
            MethodId::ChannelOpen if count >= most.into() => {
                let detail = format!(
                    "number of channels opened ({count}) has reached the negotiated \
                     channel_max ({most})"
                );
                return Err(Code::NotAllowed.because(detail).at(id).into());
            }
            MethodId::ChannelOpen => {
                // Not every client answers a close that crossed its own.
                self.crossed.remove(&number);
                self.channels.insert(number, Channel::default());
                batch.calls.push(call(number, id, Request::Open));
            }
            _ if !self.crossed.contains(&number) => {
                return Err(Code::ChannelError.because("expected 'channel.open'").at(id).into());
            }
            MethodId::ChannelCloseOk => _ = self.crossed.remove(&number),
            _ => {}
        }
        Ok(())
    }

    fn on_content(&mut self, frame: Frame<'_>, batch: &mut Batch<'_>) -> Result<(), Halt> {
        let (number, id) = (frame.channel, MethodId::BasicPublish);
        let channel = match self.channels.get_mut(&number) {
            Some(channel) if channel.failed => return Ok(()),
            Some(channel) => channel,
            None if self.crossed.contains(&number) => return Ok(()),
            None => return Err(content::without_publish().into()),
        };
        let Channel { content, reply_address, staged, .. } = channel;
        let taken = content.take(frame, &self.context.options, &mut self.gathered, |message| {
            let (user, reply_address) = (&self.context.terms, reply_address.as_deref());
            let publish = publish::prepare(message, user, reply_address, batch)?;
            if let Some(staged) = staged {
                *staged += publish.draft.payload.as_bytes().len();
                self.staged += publish.draft.payload.as_bytes().len();
            }
            batch.calls.push(call(number, id, Request::Publish(publish)));
            Ok(())
        });
        taken.or_else(|refusal| self.refuse(number, id, refusal, batch))
    }

    #[cold]
    fn refuse(
        &mut self,
        number: u16,
        id: MethodId,
        refusal: Refusal,
        batch: &mut Batch<'_>,
    ) -> Result<(), Halt> {
        match refusal {
            Refusal::Connection(close) => Err(close.into()),
            Refusal::Channel(fault) => {
                self.note_failed(number);
                batch.calls.push(call(number, id, Request::Fail(Box::new(fault))));
                Ok(())
            }
        }
    }
}

fn on_connection_method(method: Method<'_>, batch: &mut Batch<'_>) -> Result<(), Halt> {
    match method.id() {
        MethodId::ConnectionClose => Err(Ending::Requested.into()),
        id @ MethodId::ConnectionUpdateSecret => {
            batch.calls.push(call(0, id, Request::Ping));
            Ok(())
        }
        id => {
            let detail = "unexpected method in connection state running";
            Err(Code::ChannelError.because(detail).at(id).into())
        }
    }
}
