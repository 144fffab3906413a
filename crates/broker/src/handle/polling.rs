//! A poll, from its request to the moment that its messages are in the caller's hands.
//!
//! Invariant: a delivery that never gets there does not count, and a lease starts when it does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fanq_engine::{Delivery, Engine, Poll, Refusal, Regular, Unreadable};
use fanq_message::Payload;
use fanq_model::{Lease, Location, PollId, Source, Timestamp};
use tokio::sync::oneshot;

use crate::error::{CallError, Unavailable};
use crate::handle::cell::{Cell, Load};
use crate::memory::{Charge, SMALL_BYTES};
use crate::reading::bodies::Foresight;
use crate::reading::pins::Reading;
use crate::writer::Event;

pub struct Received {
    /// They may share their memory with other messages, so encode them before any wait.
    pub messages: Vec<(Delivery, Payload)>,
    /// To be kept until they have been written to the client.
    pub charge: Charge,
}

impl Cell {
    pub(crate) fn start_poll(&self, poll: Poll) -> Result<(PollId, PollAnswer), Unavailable> {
        let id = PollId(self.new_id());
        let (reply, answer) = oneshot::channel();
        let handover = Handover { cell: self.clone(), source: poll.source, reply };
        Load::of(poll.limit).way_in()(self.inbox(), Event::Poll(id, poll, handover))?;
        Ok((id, answer))
    }

    /// Dropping the future before it is done takes nothing and costs no delivery.
    pub async fn receive(&self, poll: Poll) -> Result<Received, CallError> {
        self.receive_if(poll, async { Ok::<_, CallError>(()) }).await?
    }

    /// Awaits `allowed` once there are messages. If it fails they go back, at no cost of a delivery.
    pub async fn receive_if<E>(
        &self,
        mut poll: Poll,
        allowed: impl Future<Output = Result<(), E>>,
    ) -> Result<Result<Received, CallError>, E> {
        if self.memory().sending.is_short() {
            poll.max_bytes = poll.max_bytes.min(SMALL_BYTES as u64 / 2);
        }
        let (undelivered, reading) = match self.wait_for(poll.clone()).await {
            Ok(leased) => leased,
            Err(error) => return Ok(Err(error)),
        };
        if !undelivered.deliveries.is_empty() {
            allowed.await?;
        }
        Ok(undelivered.load(reading, &mut NextPoll { cell: self, poll }).await)
    }

    async fn wait_for(&self, poll: Poll) -> Result<(Undelivered, Reading), CallError> {
        let (id, answer) = self.start_poll(poll)?;
        let waiting = Waiting { cell: self, id };
        let answer = answer.await;
        std::mem::forget(waiting);
        Ok(answer.map_err(|_| Unavailable)??)
    }
}

/// Cancels a poll whose caller has gone.
struct Waiting<'a> {
    cell: &'a Cell,
    id: PollId,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        _ = self.cell.inbox().send(Event::CancelPoll(self.id));
    }
}

struct NextPoll<'a> {
    cell: &'a Cell,
    poll: Poll,
}

impl Foresight for NextPoll<'_> {
    fn consumer(&self) -> Option<u64> {
        Some(self.poll.source.group.0)
    }

    async fn upcoming(&mut self, count: usize) -> (Vec<Location>, Option<Reading>) {
        let reading =
            self.cell.upcoming(vec![Regular::Poll(self.poll.clone().into())], count).await;
        (reading.as_ref().map(|it| it.locations.clone()).unwrap_or_default(), reading)
    }
}

pub(crate) type PollAnswer = oneshot::Receiver<Result<(Undelivered, Reading), Refusal>>;

/// The way back to the caller of a poll.
pub(crate) struct Handover {
    cell: Cell,
    source: Source,
    reply: oneshot::Sender<Result<(Undelivered, Reading), Refusal>>,
}

impl Handover {
    /// For leases that began `now`.
    pub(crate) fn leases(&self, deliveries: &[Delivery], now: Timestamp) -> Arc<UnstartedLeases> {
        let spans = deliveries.iter().map(|it| (it.lease, it.visible_after.since(now)));
        let spans = spans.filter(|(_, span)| !span.is_zero()).collect();
        Arc::new(UnstartedLeases { source: self.source, spans, were_renewed: false.into() })
    }

    pub(crate) fn refuse(self, refusal: Refusal) {
        _ = self.reply.send(Err(refusal));
    }

    pub(crate) fn send(
        self,
        deliveries: Vec<Delivery>,
        leases: Arc<UnstartedLeases>,
        reading: Reading,
    ) {
        let Self { cell, source, reply } = self;
        _ = reply
            .send(Ok((Undelivered { cell, source, deliveries, leases: Some(leases) }, reading)));
    }
}

/// The writer loop keeps these from running out for as long as they exist.
pub(crate) struct UnstartedLeases {
    source: Source,
    spans: Vec<(Lease, Duration)>,
    were_renewed: AtomicBool,
}

impl UnstartedLeases {
    /// Gives the new end of each lease that is still good.
    pub(crate) fn renew(&self, engine: &mut Engine) -> Vec<(Lease, Timestamp)> {
        self.were_renewed.store(true, Ordering::Relaxed);
        let ends =
            self.spans.iter().zip(engine.extend(self.source, &self.spans).unwrap_or_default());
        ends.filter_map(|(&(lease, _), end)| Some((lease, end.ok()?))).collect()
    }
}

/// Leases that their caller has yet to get. They are taken back if it never does.
pub(crate) struct Undelivered {
    cell: Cell,
    source: Source,
    pub(crate) deliveries: Vec<Delivery>,
    leases: Option<Arc<UnstartedLeases>>,
}

impl Undelivered {
    async fn load(
        mut self,
        reading: Reading,
        foresight: &mut impl Foresight,
    ) -> Result<Received, CallError> {
        let (payloads, charge) = reading.fetch(foresight).await?;
        self.start_leases().await?;
        let (mut messages, mut error) = (Vec::with_capacity(self.deliveries.len()), None);
        for (delivery, read) in
            std::mem::take(&mut self.deliveries).into_iter().zip(payloads.owned())
        {
            match read {
                Ok(payload) => messages.push((delivery, payload)),
                // Its lease is taken back, and costs no delivery.
                Err(Unreadable { why, may_pass: true }) => {
                    self.deliveries.push(delivery);
                    error = Some(Refusal::Unreadable(why).into());
                }
                // A damaged message stays leased, so that it holds up neither its batch nor the next.
                Err(Unreadable { why, .. }) => {
                    tracing::error!(id = delivery.lease.message.0, error = why, "cannot deliver");
                    error = Some(CallError::Damaged(why));
                }
            }
        }
        if let Some(error @ CallError::Refused(_)) = &error {
            tracing::error!(%error, "cannot deliver yet");
        }
        error.filter(|_| messages.is_empty()).map_or(Ok(Received { messages, charge }), Err)
    }

    /// It waits for no sync, which could use the leases up again. The deliveries are durable, and a
    /// crash can only end their leases as early as the renewal before.
    async fn start_leases(&mut self) -> Result<(), Unavailable> {
        let is_late = |leases: &Arc<UnstartedLeases>| leases.were_renewed.load(Ordering::Relaxed);
        let Some(leases) = self.leases.take().filter(is_late) else { return Ok(()) };
        let ends = self.cell.ask_unsynced(move |engine, _| leases.renew(engine)).await?;
        let mut ends = ends.into_iter().peekable();
        for delivery in &mut self.deliveries {
            if let Some((_, end)) = ends.next_if(|(lease, _)| *lease == delivery.lease) {
                delivery.visible_after = end;
            }
        }
        Ok(())
    }
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        // First, or a renewal could follow the return.
        self.leases = None;
        let (source, deliveries) = (self.source, std::mem::take(&mut self.deliveries));
        if !deliveries.is_empty() {
            let leases = deliveries.into_iter().map(|delivery| delivery.lease);
            self.cell.tell(move |engine| engine.take_back(source, leases));
        }
    }
}
