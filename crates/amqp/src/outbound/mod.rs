//! Turns the engine's notices into frames.
//!
//! Invariant: frames keep the order of their notices, except that a confirm may wait behind
//! deliveries so that the next ones can join it.

mod confirms;
mod messages;
mod replies;
#[cfg(test)]
mod tests;

use fanq_broker::LONG_BYTES;
use fanq_engine::{
    Call, Delivered, Notice, Origin, Recipient, Refusal, Request, SubscriberId, Unreadable,
};
use fanq_listen::ErrorLog;
use fanq_message::Payload;
use foldhash::HashMap;
use tracing::{error, warn};

use self::confirms::Confirms;
use self::messages::Framer;
use crate::close::Close;
use crate::inbound::call;
use crate::terms::Terms;
use crate::wire::{Method, MethodId, body_frame_bytes, write_body};

/// What a notice asks of the connection, besides sending its frames.
#[derive(Debug)]
pub(crate) enum Sequel {
    /// The message is a long one, and the frames of its body, of so many bytes, must come next.
    BodyFollows(usize),
    /// The server closed this channel.
    ChannelFailed,
    /// The connection is to be closed once the client is disconnected.
    ConnectionFailed(Close),
    Disconnected,
}

#[derive(Default)]
struct Channel {
    consumers: HashMap<SubscriberId, String>,
    confirms: Confirms,
}

pub(crate) struct Outbound {
    frame_max: u32,
    hears_cancel: bool,
    channels: HashMap<u16, Channel>,
    /// Channels that may be holding a confirm back.
    confirming: Vec<u16>,
    /// What has become of deliveries, for the engine to hear.
    reports: Vec<Call>,
    log: ErrorLog,
}

impl Outbound {
    pub(crate) fn new(terms: &Terms, log: ErrorLog) -> Self {
        let Terms { frame_max, hears_cancel, .. } = *terms;
        Self {
            frame_max,
            hears_cancel,
            channels: HashMap::default(),
            confirming: Vec::new(),
            reports: Vec::new(),
            log,
        }
    }

    /// `payloads` has one item for each `Notice::Delivered`.
    #[inline]
    pub(crate) fn translate<'a>(
        &mut self,
        number: u16,
        notice: Notice,
        payloads: &mut impl Iterator<Item = Result<Payload<&'a [u8]>, Unreadable>>,
        out: &mut Vec<u8>,
    ) -> Option<Sequel> {
        let channel = self.channels.entry(number).or_default();
        let framer = Framer { channel: number, frame_max: self.frame_max };
        if !matches!(notice, Notice::Delivered(_) | Notice::Confirmed { accepted: true, .. }) {
            channel.confirms.flush(out, number);
        }
        match notice {
            Notice::Delivered(delivered) => {
                let read = payloads.next().expect("a payload for each delivery");
                let sent = read.and_then(|payload| {
                    let framed = framer.deliver(out, &delivered, channel, &payload);
                    framed.map_err(|why| Unreadable { why, may_pass: false })
                });
                match sent {
                    Ok(unwritten) => {
                        if delivered.no_ack {
                            self.report_sent();
                        }
                        return unwritten.map(Sequel::BodyFollows);
                    }
                    Err(failure) => self.hand_back(out, number, &delivered, failure),
                }
            }
            Notice::Confirmed { up_to, accepted: true } => {
                if !channel.confirms.is_holding() {
                    self.confirming.push(number);
                }
                channel.confirms.accept(up_to);
            }
            Notice::Confirmed { up_to, .. } => channel.confirms.refuse(up_to, out, number),
            Notice::DirectReply { to, tag, payload } => {
                if let Err(why) = framer.reply(out, channel.consumer(to), tag, &payload) {
                    warn!(why, "dropping a direct reply");
                }
            }
            Notice::Returned(payload) => framer.send_back(out, &payload),
            Notice::Subscribed(subscriber, tag) => _ = channel.consumers.insert(subscriber, tag),
            Notice::Unsubscribed { subscriber, by_server } => {
                let tag = channel.consumers.remove(&subscriber);
                if let Some(consumer) = tag.as_deref().filter(|_| by_server && self.hears_cancel) {
                    Method::BasicCancel { consumer, no_wait: true }.write(out, number);
                }
            }
            Notice::Replied(Origin(origin), reply) => {
                let asked = MethodId::from_number(origin)?;
                // A number that is used again starts afresh.
                if matches!(asked, MethodId::ChannelOpen | MethodId::ChannelClose) {
                    self.channels.remove(&number);
                }
                replies::method(asked, &reply)?.write(out, number);
            }
            Notice::Failed(Origin(origin), fault) => {
                let is_fatal = fault.kind.ends_client();
                let close = Close::from(*fault).at(MethodId::from_number(origin));
                if is_fatal {
                    return Some(Sequel::ConnectionFailed(close));
                }
                self.log.closing("an AMQP channel", Some(number), &close);
                self.channels.remove(&number);
                close.write(out, number);
                return Some(Sequel::ChannelFailed);
            }
            Notice::Disconnected => return Some(Sequel::Disconnected),
        }
        None
    }

    #[inline]
    fn report_sent(&mut self) {
        match self.reports.last_mut() {
            Some(Call { request: Request::Sent(count), .. }) => *count += 1,
            _ => self.reports.push(Call::unanswered(0, Request::Sent(1))),
        }
    }

    /// Gives a message that cannot be sent back to the engine, so that the connection goes on.
    #[cold]
    fn hand_back(
        &mut self,
        out: &mut Vec<u8>,
        channel: u16,
        delivered: &Delivered,
        failure: Unreadable,
    ) {
        let (id, Unreadable { why, may_pass }) = (delivered.id.0, &failure);
        let is_get = matches!(delivered.to, Recipient::Get { .. });
        let mut refusal = None;
        if *may_pass {
            // One line stands for all the deliveries that wait with it.
            if self.reports.last().is_none_or(|it| matches!(it.request, Request::Sent(_))) {
                error!(id, why, "a message cannot be read, and its group waits for it");
            }
            refusal = is_get.then(|| Request::Fail(Refusal::Unreadable(why.clone()).into()));
        } else {
            warn!(id, why, "a message cannot be delivered over AMQP, and is set aside");
            if is_get {
                Method::BasicGetEmpty.write(out, channel);
            }
        }
        let request = match delivered.no_ack {
            true => Request::Unsent(failure.into()),
            false => Request::Unreadable(delivered.tag, failure.into()),
        };
        self.reports.push(Call::unanswered(channel, request));
        self.reports.extend(refusal.map(|it| call(channel, MethodId::BasicGet, it)));
    }

    /// A long body goes out in pieces of this size, which fill whole frames.
    pub(crate) fn piece_bytes(&self) -> usize {
        let frame_bytes = body_frame_bytes(self.frame_max);
        (LONG_BYTES / frame_bytes).max(1) * frame_bytes
    }

    pub(crate) fn write_piece(&self, channel: u16, piece: &[u8], out: &mut Vec<u8>) {
        write_body(out, channel, piece, self.frame_max);
    }

    /// The engine must have them before the frames are written, or the client's next call could
    /// come first.
    pub(crate) fn take_reports(&mut self) -> impl Iterator<Item = Call> {
        self.reports.drain(..)
    }

    /// Adds the confirms that were held back. Call it before each write.
    pub(crate) fn finish(&mut self, out: &mut Vec<u8>) {
        for number in self.confirming.drain(..) {
            if let Some(channel) = self.channels.get_mut(&number) {
                channel.confirms.flush(out, number);
            }
        }
    }
}

impl Channel {
    #[inline]
    fn consumer(&self, subscriber: SubscriberId) -> &str {
        self.consumers.get(&subscriber).map_or("", String::as_str)
    }
}
