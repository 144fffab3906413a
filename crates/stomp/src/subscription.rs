//! A subscription: one long poll after another, for as long as the rules allow it.
//!
//! Invariant: nothing is awaited between receiving a batch and handing it to the outbox, so ending
//! a subscription costs no message a delivery.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use fanq_access::{Caller, Operation};
use fanq_broker::{Broker, CallError, Received};
use fanq_engine::Poll;
use fanq_filter::Filter;
use fanq_model::Selecting;
use fanq_model::bounds::Bounds;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use crate::Options;
use crate::counts::Counted;
use crate::destination::{Destination, Place, hidden};
use crate::fault::{Cause, ErrorFrame};
use crate::message::Heading;
use crate::outbox::{Kind, Outbox};
use crate::window::Window;
use crate::wire::{Frame, Version};

const NEED: Operation = Operation::GetMessages;
/// Small, because a lease runs while its message waits in the client.
const DEFAULT_PREFETCH: u32 = 20;
const MAX_PREFETCH: u32 = 1000;
const POLL_BYTES: u64 = 256 << 10;
/// About what a frame adds to the stored form of its message.
const HEADERS_BYTES: usize = 512;
const POLL_TIME: Duration = Duration::from_secs(30);
/// After this a queue is looked up again before a poll, since a move changes who may read it.
const LOOK_UP_LASTS: Duration = Duration::from_millis(10);
/// A broker that is stopping answers every poll at once.
const EMPTY_PAUSE: Duration = Duration::from_millis(10);
const GROUP: &str = "consumer-group-id";
const SELECTOR: &str = "selector";
const SELECTING: [Selecting; 3] = [
    Selecting::GROUP.by(GROUP),
    Selecting::FILTER.by(SELECTOR),
    Selecting::CHANNEL.refused("write the channel in destination, as <queue id>/<channel>"),
];

/// What a SUBSCRIBE asks for.
pub(crate) struct SubscribeRequest {
    pub(crate) place: Place,
    heading: Heading,
    channel: Option<String>,
    selector: Option<Filter>,
    visibility: Option<Duration>,
    window: Arc<Window>,
}

impl SubscribeRequest {
    pub(crate) async fn checked(
        frame: &Frame,
        id: &str,
        version: Version,
        broker: &Broker,
        caller: &Caller,
        options: &Options,
    ) -> Result<Self, Cause> {
        if frame.header("ack") != Some("client-individual") {
            return Err("each message must be acknowledged; set ack to client-individual".into());
        }
        for (given, _) in &frame.headers {
            if let Some(remedy) = SELECTING.iter().find_map(|way| way.remedy_for(given)) {
                return Err(format!("the header {given:?} would be ignored; {remedy}").into());
            }
        }
        let destination = Destination::of(frame, options)?;
        let visibility = number(
            frame,
            "visibility",
            Bounds::VISIBILITY_SECONDS.in_force(options.oci_limits).max as u32,
        )?;
        let prefetch = number(frame, "prefetch-count", MAX_PREFETCH)?.unwrap_or(DEFAULT_PREFETCH);
        let selector = frame.header(SELECTOR).map(|text| Filter::parse(text, options.syntax));
        let selector = selector.transpose().map_err(|error| format!("selector: {error}"))?;

        let group = frame.header(GROUP);
        // Most likely a variable that was not set, and not a wish for another group's messages.
        if group == Some("") {
            return Err(format!(
                "{GROUP} is empty; give a group's id, or leave it out for the primary"
            )
            .into());
        }
        let place = destination.place(broker, group).map_err(|it| hidden(caller, NEED, it))?;
        caller.check(NEED, &place.look_up(caller, NEED).await?.target(NEED))?;
        // Asked now, so that a refusal comes before the RECEIPT.
        let source = place.source;
        fanq_service::check_source(&place.cell, source).await?;
        Ok(Self {
            place,
            heading: Heading { version, subscription: id.into(), queue: destination.queue.into() },
            channel: destination.channel.map(Into::into),
            selector,
            visibility: visibility.map(|seconds| Duration::from_secs(seconds.into())),
            window: Arc::new(Window::new(prefetch as usize)),
        })
    }

    pub(crate) fn start(
        self,
        caller: Caller,
        outbox: Outbox,
        faults: mpsc::Sender<ErrorFrame>,
    ) -> Subscription {
        let (id, place) = (self.heading.subscription.clone(), self.place.clone());
        let window = Arc::clone(&self.window);
        let task = tokio::spawn(async move {
            let Err(cause) = self.deliver(&caller, &outbox).await;
            let id = &self.heading.subscription;
            // The first fault ends the connection, so a second needs no room.
            _ = faults.try_send(ErrorFrame::new(format_args!("subscription {id:?}: {cause}")));
        });
        Subscription { id, place, window, task }
    }

    async fn deliver(&self, caller: &Caller, outbox: &Outbox) -> Result<Infallible, Cause> {
        loop {
            let found = self.place.look_up(caller, NEED).await?;
            let target = found.target(NEED);
            let visibility = self.visibility.unwrap_or(found.queue.settings.visibility);
            tokio::select! {
                biased;
                () = caller.revoked(|caller| caller.may(NEED, &target)) => {
                    // Asked again for the log.
                    return Err(caller.check(NEED, &target).err().unwrap_or(caller.denial(NEED)).into());
                }
                turn = self.take_turn(caller, outbox, visibility) => turn?,
            }
        }
    }

    /// Polls once, unless the wait for room was long.
    async fn take_turn(
        &self,
        caller: &Caller,
        outbox: &Outbox,
        visibility: Duration,
    ) -> Result<(), Cause> {
        let began = Instant::now();
        let limit = self.window.room().await;
        outbox.room(Kind::Messages).await;
        if began.elapsed() > LOOK_UP_LASTS {
            return Ok(());
        }
        let poll = Poll {
            source: self.place.source,
            limit,
            max_bytes: POLL_BYTES,
            visibility: Some(visibility),
            wait: Some(POLL_TIME),
            channel: self.channel.clone(),
            selector: self.selector.clone(),
        };
        // While the poll waits, its queue may move or its group be renamed.
        let still_allowed = async {
            if !caller.is_unrestricted() {
                caller.check(NEED, &self.place.look_up(caller, NEED).await?.target(NEED))?;
            }
            Ok::<_, Cause>(())
        };
        let received = match self.place.cell.receive_if(poll, still_allowed).await? {
            // The broker has logged it and keeps it leased, so the next poll gets past it.
            Err(CallError::Damaged(_)) => None,
            other => Some(other?),
        };
        let Some(Received { messages, charge }) = received.filter(|it| !it.messages.is_empty())
        else {
            sleep(EMPTY_PAUSE).await;
            return Ok(());
        };
        let leases = messages.iter().map(|(delivery, _)| delivery.lease);
        self.window.hold(leases, Instant::now() + visibility);
        let bytes = messages.iter().map(|(_, payload)| payload.as_bytes().len() + HEADERS_BYTES);
        let mut out = Vec::with_capacity(bytes.sum());
        for (delivery, payload) in &messages {
            self.heading.write(&mut out, &self.place.cell, delivery, payload);
        }
        Counted::Message.add(messages.len());
        outbox.push_charged(Kind::Messages, out, Some(charge));
        Ok(())
    }
}

fn number(frame: &Frame, name: &str, most: u32) -> Result<Option<u32>, String> {
    let read = |text: &str| text.trim().parse().ok().filter(|it| (1..=most).contains(it));
    let wrong = || format!("{name} must be a whole number from 1 to {most}");
    frame.header(name).map(|text| read(text).ok_or_else(wrong)).transpose()
}

pub(crate) struct Subscription {
    pub(crate) id: String,
    pub(crate) place: Place,
    pub(crate) window: Arc<Window>,
    task: JoinHandle<()>,
}

impl Subscription {
    /// No message of it follows. Its leases run on.
    pub(crate) async fn end(mut self) {
        self.task.abort();
        _ = (&mut self.task).await;
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.task.abort();
    }
}
