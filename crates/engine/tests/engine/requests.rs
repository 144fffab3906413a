//! The one place where each of a session's requests is built.

use bytes::BytesMut;
use fanq_engine::{
    Call, Consume, DeclareQueue, Origin, Publish, QosScope, Request, Unreadable, Verdict,
};
use fanq_message::{Draft, Envelope, Properties, Property, TableWriter};
use fanq_model::settings::Patch;
use fanq_model::{Bind, ExchangeInfo, ExchangeKind, QueueSettings};

pub(crate) fn call(session: u16, request: Request) -> Call {
    Call { session, origin: Origin::default(), no_wait: false, request }
}

/// `word` is the body, then those that it has of `@channel`, `#team` (its one attribute),
/// `^priority`, `~ttl` in milliseconds, and `!` if it is transient.
pub(crate) fn publish(exchange: &str, routing_key: &str, word: &str) -> Request {
    let mut rest = word;
    let [transient, ttl, priority, team, channel] = ['!', '~', '^', '#', '@'].map(|mark| {
        let (before, after) = rest.split_once(mark)?;
        rest = before;
        Some(after)
    });
    let mut headers = TableWriter::default();
    if let Some(team) = team {
        headers.put_text("team", team);
    }
    let priority = priority.map(|digits| [digits.parse().unwrap()]);
    let mut properties = Properties::default();
    properties.set(Property::Headers, Some(headers.table().0));
    properties.set(Property::DeliveryMode, Some(if transient.is_some() { &[1] } else { &[2] }));
    properties.set(Property::Priority, priority.as_ref().map(|byte| &byte[..]));
    properties.set(Property::Expiration, ttl.map(str::as_bytes));
    let channel = channel.unwrap_or_default();
    let envelope = Envelope { exchange, routing_key, channel, ..Envelope::default() };
    let encoded = properties.to_vec();
    let draft = Draft::new(&mut BytesMut::new(), envelope, &properties, &encoded, rest.as_bytes());
    Request::Publish(Publish {
        draft: draft.unwrap(),
        mandatory: true,
        expects_direct_reply: false,
    })
}

pub(crate) fn declare(name: &str, change: impl FnOnce(&mut DeclareQueue)) -> Request {
    let mut declare = DeclareQueue { name: name.into(), ..DeclareQueue::default() };
    change(&mut declare);
    Request::DeclareQueue(declare.into())
}

pub(crate) fn consume(queue: &str, tag: &str, change: impl FnOnce(&mut Consume)) -> Request {
    let mut consume = Consume { queue: queue.into(), tag: tag.into(), ..Consume::default() };
    change(&mut consume);
    Request::Consume(consume.into())
}

/// A durable fanout, unless it is changed.
pub(crate) fn exchange(name: &str, change: impl FnOnce(&mut ExchangeInfo)) -> Request {
    let mut info = ExchangeInfo::new(name, ExchangeKind::Fanout);
    change(&mut info);
    Request::DeclareExchange(info.into())
}

pub(crate) fn bind(source: &str, destination: &str, key: &str) -> Box<Bind> {
    let [source, destination, key] = [source, destination, key].map(String::from);
    Box::new(Bind { source, destination, to_exchange: false, key, arguments: Vec::new() })
}

pub(crate) fn get(queue: &str, no_ack: bool) -> Request {
    Request::Get { queue: queue.into(), no_ack }
}

pub(crate) fn settle(tag: u64, verdict: Verdict) -> Request {
    Request::Settle { tag, multiple: false, verdict }
}

pub(crate) fn settle_all(verdict: Verdict) -> Request {
    Request::Settle { tag: 0, multiple: true, verdict }
}

pub(crate) fn prefetch(count: u16, scope: QosScope) -> Request {
    Request::Qos { count, scope }
}

pub(crate) fn unreadable(may_pass: bool) -> Box<Unreadable> {
    Box::new(Unreadable { why: "a fault".into(), may_pass })
}

/// The settings of fanq's own that a declare gives.
pub(crate) fn own(change: impl FnOnce(&mut QueueSettings)) -> Patch<QueueSettings> {
    let (plain, mut changed) = (QueueSettings::new("", ""), QueueSettings::new("", ""));
    change(&mut changed);
    Patch::between(&plain, &changed)
}
