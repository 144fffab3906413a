//! Receives, checks and acknowledges one consumer's messages, with an ack for each.

use std::time::{Duration, Instant};

use anyhow::Result;
use fanq_amqp::wire::{ContentHeader, FrameKind, Method};

use super::DELIVERY;
use super::link::{CHANNEL, Link, method_of};
use super::scenario::{Consumer, Route};
use super::schedule::Schedule;
use crate::bench::Run;

/// Once everything is confirmed, a message that stays away this long is lost.
const IDLE_TIMEOUT: Duration = Duration::from_secs(5);
const LOOK_UP_EVERY: Duration = Duration::from_millis(250);

pub(super) fn consume(
    mut link: Link,
    consumer: &Consumer,
    due: u64,
    route: &Route,
    schedule: &Schedule,
    run: &Run,
) -> Result<()> {
    let Consumer { queue, tag, arguments, .. } = consumer;
    let (no_local, no_ack, exclusive, no_wait) = (false, false, false, false);
    let (name, arguments) = (tag.as_str(), arguments.table());
    Method::BasicConsume { queue, consumer: name, no_local, no_ack, exclusive, no_wait, arguments }
        .write(&mut link.output, CHANNEL);
    link.flush()?;
    link.set_patience(LOOK_UP_EVERY)?;

    let mut receiver = Receiver { consumer, route, schedule, run, state: State::default() };
    let mut quiet_since = (Instant::now(), 0);
    while receiver.state.received < due && !(consumer.competes && run.ledger.deleted() >= due) {
        if !link.read_more()? {
            if !run.ledger.is_all_confirmed() || run.ledger.deleted() != quiet_since.1 {
                quiet_since = (Instant::now(), run.ledger.deleted());
            } else if quiet_since.0.elapsed() > IDLE_TIMEOUT {
                break;
            }
        }
        receiver.take_frames(&mut link)?;
    }
    // The answer shows that the acks were taken, and anything sent twice comes before it.
    Method::BasicCancel { consumer: name, no_wait: false }.write(&mut link.output, CHANNEL);
    link.flush()?;
    link.set_patience(IDLE_TIMEOUT * 10)?;
    while !receiver.state.is_cancelled {
        link.expect_more()?;
        receiver.take_frames(&mut link)?;
    }
    // One that competes learns late that the others have taken the rest.
    if !consumer.competes {
        run.timings.note_progress();
    }
    link.close()
}

struct Receiver<'a> {
    consumer: &'a Consumer,
    route: &'a Route,
    schedule: &'a Schedule,
    run: &'a Run,
    state: State,
}

#[derive(Default)]
struct State {
    received: u64,
    is_cancelled: bool,
    tag: u64,
    missing_bytes: u64,
    /// Used only when a body comes in several frames.
    parts: Vec<u8>,
    due_times: Vec<Instant>,
}

impl Receiver<'_> {
    fn take_frames(&mut self, link: &mut Link) -> Result<()> {
        let (arrived, before) = (Instant::now(), self.state.received);
        while let Some((frame, output)) = link.next_frame()? {
            let state = &mut self.state;
            match frame.kind {
                FrameKind::Method => match method_of(frame.payload)? {
                    Method::BasicDeliver { tag, .. } => state.tag = tag,
                    Method::BasicCancelOk { .. } => state.is_cancelled = true,
                    _ => {}
                },
                FrameKind::Header => {
                    state.missing_bytes = ContentHeader::parse(frame.payload)?.body_size;
                    if state.missing_bytes == 0 {
                        self.take(&[], output);
                    }
                }
                FrameKind::Body if frame.payload.len() as u64 >= state.missing_bytes => {
                    self.take(frame.payload, output);
                }
                FrameKind::Body => {
                    state.missing_bytes -= frame.payload.len() as u64;
                    state.parts.extend_from_slice(frame.payload);
                }
                FrameKind::Heartbeat => {}
            }
        }
        link.flush()?;
        self.run.ledger.delete(self.state.received - before);
        if self.consumer.competes && self.state.received > before {
            self.run.timings.note_progress();
        }
        self.run.timings.record_all(DELIVERY, self.state.due_times.drain(..), arrived);
        Ok(())
    }

    #[inline]
    fn take(&mut self, last_part: &[u8], output: &mut Vec<u8>) {
        let Self { consumer, route, schedule, run, state } = self;
        let sequence = if state.parts.is_empty() {
            run.bodies.sequence_of(last_part)
        } else {
            state.parts.extend_from_slice(last_part);
            run.bodies.sequence_of(&state.parts)
        };
        state.parts.clear();
        run.ledger.arrive(consumer.copy, sequence);
        if let Some(sequence) = sequence {
            state.due_times.extend(schedule.due(sequence));
            if consumer.kind.is_some_and(|kind| kind != route.kind_of(sequence)) {
                run.ledger.misdeliver(1);
            }
        }
        state.received += 1;
        Method::BasicAck { tag: state.tag, multiple: false }.write(output, CHANNEL);
    }
}
