//! The scenarios in which each client does one thing after another, and a round counts as a message.

use std::time::Instant;

use anyhow::{Result, ensure};
use fanq_amqp::wire::{ContentHeader, FrameKind, Method, write_content};
use fanq_engine::REPLY_TO;
use fanq_message::{Properties, Property, Table};

use super::address::AmqpUrl;
use super::link::{CHANNEL, Link, method_of};
use super::scenario::{self, Scenario};
use super::{Options, ROUND};
use crate::bench::Run;

/// One client's share of a run. `name` is that of the run, and of its queue.
pub(super) fn work(address: &AmqpUrl, name: &str, options: &Options, run: &Run) -> Result<()> {
    let mut link = Link::open(address)?;
    if options.scenario == Scenario::Replies {
        link.call(consume(REPLY_TO))?;
    }
    let arguments = options.queue_type.arguments();
    while let Some(claimed) = run.ledger.claim(1) {
        let (round, began) = (claimed.start, Instant::now());
        match options.scenario {
            Scenario::Connections => Link::open(address)?.close()?,
            Scenario::Declares => {
                let queue = &format!("{name}-{round}");
                link.call(scenario::declaration(queue, false, arguments.table()))?;
                scenario::bind(&mut link, queue, "amq.direct", queue, Table::default())?;
                scenario::delete(&mut link, queue)?;
            }
            _ => {
                let (mut body, mut properties) = (Vec::new(), Properties::default());
                run.bodies.append(round, &mut body);
                // Transient, since nobody would be left to hear the reply after a restart.
                properties.set(Property::DeliveryMode, Some(&[1]));
                properties.set(Property::ReplyTo, Some(REPLY_TO.as_bytes()));
                send(&mut link, name, &properties.to_vec(), &body);
                ensure!(receive(&mut link)?.1 == body, "a reply differs from its request");
            }
        }
        run.ledger.confirm(1);
        run.timings.record(ROUND, began);
    }
    link.close()
}

/// Sends each request's body back, until its socket is shut.
pub(super) fn answer(mut link: Link, queue: &str) -> Result<()> {
    link.call(consume(queue))?;
    let plain = Properties::default().to_vec();
    loop {
        let (address, body) = receive(&mut link)?;
        send(&mut link, &address, &plain, &body);
    }
}

fn consume(queue: &str) -> Method<'_> {
    let (no_local, no_ack, exclusive, no_wait) = (false, true, false, false);
    let (consumer, arguments) = ("bench", Table::default());
    Method::BasicConsume { queue, consumer, no_local, no_ack, exclusive, no_wait, arguments }
}

fn send(link: &mut Link, key: &str, properties: &[u8], body: &[u8]) {
    Method::BasicPublish { exchange: "", key, mandatory: false, immediate: false }
        .write(&mut link.output, CHANNEL);
    write_content(&mut link.output, CHANNEL, properties, body, link.frame_max);
}

/// The next message's address for a reply, and its body.
fn receive(link: &mut Link) -> Result<(String, Vec<u8>)> {
    let (mut address, mut body, mut size) = (String::new(), Vec::new(), None);
    while size != Some(body.len() as u64) {
        let Some((frame, _)) = link.next_frame()? else {
            link.flush()?;
            link.expect_more()?;
            continue;
        };
        match frame.kind {
            FrameKind::Method => _ = method_of(frame.payload)?,
            FrameKind::Header => {
                let header = ContentHeader::parse(frame.payload)?;
                let given = Properties::parse(header.properties)?.get(Property::ReplyTo);
                address = String::from_utf8_lossy(given.unwrap_or_default()).into();
                size = Some(header.body_size);
            }
            FrameKind::Body => body.extend_from_slice(frame.payload),
            FrameKind::Heartbeat => {}
        }
    }
    Ok((address, body))
}
