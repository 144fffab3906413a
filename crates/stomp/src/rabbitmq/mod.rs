//! STOMP as RabbitMQ's plugin speaks it. Each frame becomes what an AMQP client would ask, so these
//! destinations have AMQP's rules and permissions.
//!
//! Every connection has such a link, whichever destinations it uses, since operators see it by that.

mod destination;
mod headers;
mod pump;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::BytesMut;
use data_encoding::BASE64URL_NOPAD;
use fanq_broker::{Cell, Client, Unavailable};
use fanq_engine::{
    Call, Consume, DeclareQueue, Profile, QosScope, QueueFlags, Request, Verdict, check_name,
    read_consumer, read_queue,
};
use fanq_model::Bind;
use fanq_service::{Outgoing, Service};
use siphasher::sip128::SipHasher13;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::destination::Destination;
use self::headers::flag;
use self::pump::{Awaited, Pump, read_message_id};
use crate::fault::{Cause, ErrorFrame, FrameRef, detail, required};
use crate::handshake::Terms;
use crate::outbox::Outbox;
use crate::wire::{Command, Frame, Version};

const PUBLISHING: u16 = 1;
const MAX_SUBSCRIPTIONS: usize = 2047;
/// Ended subscriptions whose messages can still be acknowledged. An older one's return to their queue.
const MAX_FORMER: usize = 64;
const MAX_REMEMBERED_QUEUES: usize = 1024;
/// For a client to read what stands before its receipts.
const ANSWER_TIME: Duration = Duration::from_secs(30);

struct Subscription {
    session: u16,
    /// The queue that was made for it.
    own_queue: Option<String>,
}

pub(crate) struct Link {
    pub(crate) cell: Cell,
    client: Client,
    /// Until then the connection does not depend on the cell.
    is_used: Arc<AtomicBool>,
    pump: JoinHandle<()>,
    calls: Vec<Call>,
    awaited: mpsc::UnboundedSender<Awaited>,
    asked: u64,
    answered: watch::Receiver<u64>,
    published: u64,
    /// How each queue was first declared, and whether it has been since the last submit.
    declared: HashMap<String, (DeclareQueue, bool)>,
    subscriptions: HashMap<String, Subscription>,
    /// For each open session but the first: whether an ACK covers the messages before it.
    is_cumulative: HashMap<u16, bool>,
    former: VecDeque<u16>,
    last_session: u16,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.pump.abort();
    }
}

impl Link {
    pub(crate) fn open(
        cell: Cell,
        profile: Profile,
        (version, outbox): (Version, Outbox),
        faults: mpsc::Sender<ErrorFrame>,
    ) -> Result<Self, Unavailable> {
        let (client, receiver) = cell.connect(profile)?;
        let ((awaited, for_pump), (count, answered)) =
            (mpsc::unbounded_channel(), watch::channel(0));
        let mut pump = Pump {
            client: client.clone(),
            outbox,
            version,
            awaited: for_pump,
            answered: count,
            ids: HashMap::new(),
            sent: 0,
        };
        let is_used = Arc::<AtomicBool>::default();
        let depends = Arc::clone(&is_used);
        let pump = tokio::spawn(async move {
            let fault = pump
                .run(receiver)
                .await
                .or_else(|| depends.load(Relaxed).then(|| ErrorFrame::new(Unavailable)));
            fault.into_iter().for_each(|fault| _ = faults.try_send(fault));
        });
        let (calls, declared, subscriptions, is_cumulative, former) = Default::default();
        Ok(Self {
            cell,
            client,
            is_used,
            pump,
            calls,
            awaited,
            asked: 0,
            answered,
            published: 0,
            declared,
            subscriptions,
            is_cumulative,
            former,
            last_session: PUBLISHING,
        })
    }

    /// No frame of it follows, and its unacknowledged messages return.
    pub(crate) async fn close(mut self) {
        self.pump.abort();
        _ = (&mut self.pump).await;
    }

    pub(crate) fn is_used(&self) -> bool {
        self.is_used.load(Relaxed)
    }

    pub(crate) fn has_subscription(&self, id: &str) -> bool {
        self.subscriptions.contains_key(id)
    }

    /// Whether the id is of a message that a link has delivered.
    pub(crate) fn is_message_id(id: &str) -> bool {
        read_message_id(id).is_some()
    }

    /// Adds the frame's calls to those that the next `submit` makes. A refusal adds none.
    pub(crate) fn take(
        &mut self,
        frame: &Frame,
        (service, terms): (&Service, &Terms),
        arena: &mut BytesMut,
    ) -> Result<(), Cause> {
        if !self.is_used.swap(true, Relaxed) {
            self.calls.extend(
                [Request::Open, Request::SelectConfirms].map(|it| Call::unanswered(PUBLISHING, it)),
            );
        }
        let requests = match frame.command {
            Command::Send => self.send(frame, service, terms, arena),
            Command::Subscribe => self.subscribe(frame, service, terms.subscription_id(frame)?),
            Command::Unsubscribe => self.unsubscribe(frame, terms.subscription_id(frame)?),
            _ => self.settle(frame, required(frame, terms.settling_header())?),
        }?;
        let frame_ref = FrameRef::of(frame);
        let origin = frame_ref.origin();
        self.calls.extend(requests.into_iter().map(|(session, request)| Call {
            session,
            origin,
            no_wait: true,
            request,
        }));
        if frame_ref.wants_receipt() {
            self.ask(frame_ref, (frame.command == Command::Send).then_some(self.published));
        }
        Ok(())
    }

    fn ask(&mut self, frame: FrameRef, publish: Option<u64>) {
        self.calls.push(Call { no_wait: false, ..Call::unanswered(0, Request::Sync) });
        self.asked += 1;
        _ = self.awaited.send(Awaited { frame, publish });
    }

    pub(crate) async fn submit(&mut self) -> Result<(), ErrorFrame> {
        if self.calls.is_empty() {
            return Ok(());
        }
        self.declared.values_mut().for_each(|(_, is_fresh)| *is_fresh = false);
        self.client.submit(std::mem::take(&mut self.calls)).await.map_err(ErrorFrame::new)
    }

    /// Waits until all frames so far are durable and answered. False if one of them has failed.
    pub(crate) async fn catch_up(&mut self) -> Result<bool, ErrorFrame> {
        self.ask(FrameRef::numbered(0), None);
        self.submit().await?;
        let asked = self.asked;
        let answered = timeout(ANSWER_TIME, self.answered.wait_for(|count| *count >= asked)).await;
        answered
            .map(|it| it.is_ok())
            .or(Err(ErrorFrame::new("the client has stopped reading its messages")))
    }

    /// Again after each submit, so that a message is not lost to a queue that has gone meanwhile.
    fn declare(
        &mut self,
        name: &str,
        frame: &Frame,
        service: &Service,
    ) -> Result<Option<Request>, Cause> {
        if !self.declared.contains_key(name) {
            let declare = self.read_declare(
                name.into(),
                frame,
                QueueFlags { durable: true, ..QueueFlags::default() },
                service,
            )?;
            if self.declared.len() >= MAX_REMEMBERED_QUEUES {
                self.declared.clear();
            }
            self.declared.insert(name.into(), (declare, false));
        }
        let (declare, is_fresh) = self.declared.get_mut(name).expect("it was just put there");
        Ok((!std::mem::replace(is_fresh, true))
            .then(|| Request::DeclareQueue(declare.clone().into())))
    }

    fn read_declare(
        &self,
        name: String,
        frame: &Frame,
        usual: QueueFlags,
        service: &Service,
    ) -> Result<DeclareQueue, Cause> {
        let (flags, arguments) = headers::read_queue_terms(frame, usual)?;
        read_queue(name, flags, arguments.table(), self.cell.name(), service.rules())
            .map_err(detail)
    }

    fn send(
        &mut self,
        frame: &Frame,
        service: &Service,
        terms: &Terms,
        arena: &mut BytesMut,
    ) -> Result<Vec<(u16, Request)>, Cause> {
        let (destination, properties) = (
            Destination::parse(required(frame, "destination")?)?,
            headers::read_properties(frame)?,
        );
        let (exchange, key) = destination.route();
        let outgoing = Outgoing { exchange, key, properties: &properties, body: &frame.body };
        let publish = service.draft(&terms.caller, &terms.user, outgoing, arena).map_err(detail)?;
        let declare = match &destination {
            Destination::Queue { name, is_declared: true } => self.declare(name, frame, service)?,
            _ => None,
        };
        self.published += 1;
        Ok(declare
            .into_iter()
            .chain([Request::Publish(publish)])
            .map(|it| (PUBLISHING, it))
            .collect())
    }

    fn subscribe(
        &mut self,
        frame: &Frame,
        service: &Service,
        id: &str,
    ) -> Result<Vec<(u16, Request)>, Cause> {
        check_name("id", id).map_err(detail)?;
        if id.is_empty() || self.has_subscription(id) {
            return Err(
                "Duplicated subscription identifier; give each subscription an id of its own"
                    .into(),
            );
        }
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(format!("a connection has at most {MAX_SUBSCRIPTIONS} subscriptions; end one, or open another connection").into());
        }
        let (no_ack, is_cumulative) = match frame.header("ack").unwrap_or("auto") {
            "auto" => (true, false),
            "client" => (false, true),
            "client-individual" => (false, false),
            _ => return Err("ack must be auto, client or client-individual".into()),
        };
        let prefetch = frame.header("prefetch-count").map_or(Ok(0), |it| it.trim().parse());
        let count = prefetch.or(Err("prefetch-count must be a whole number from 0 to 65535"))?;
        let mut requests =
            vec![Request::Open, Request::Qos { count, scope: QosScope::LaterConsumers }];
        let text = required(frame, "destination")?;
        let (queue, own_queue) = match Destination::parse(text)? {
            Destination::Queue { name, is_declared } => {
                requests.extend(
                    is_declared.then(|| self.declare(&name, frame, service)).transpose()?.flatten(),
                );
                (name.into_owned(), None)
            }
            Destination::Exchange { name, key } => {
                let durable =
                    flag(frame, "durable")?.or(flag(frame, "persistent")?).unwrap_or_default();
                let usual = QueueFlags { durable, auto_delete: true, ..QueueFlags::default() };
                let declare = self.read_declare(
                    own_queue_name(frame, (text, id), durable)?,
                    frame,
                    usual,
                    service,
                )?;
                let bind = Bind {
                    source: name.into(),
                    destination: declare.name.clone(),
                    key: key.into(),
                    ..Bind::default()
                };
                let queue = declare.name.clone();
                // The exchange first, so that a misspelt one leaves no queue behind.
                requests.extend([
                    Request::InspectExchange(bind.source.clone()),
                    Request::DeclareQueue(declare.into()),
                    Request::Bind(bind.into()),
                ]);
                (queue.clone(), Some(queue))
            }
        };
        let arguments = headers::read_consumer_arguments(frame)?;
        let consume =
            read_consumer(&queue, arguments.table(), self.cell.name(), service.rules().syntax)
                .map_err(detail)?;
        requests.push(Request::Consume(Consume { tag: id.into(), no_ack, ..consume }.into()));
        // Numbers come round as late as they can, so that an old message's id settles no new one.
        let mut numbers = (self.last_session..=u16::MAX).skip(1).chain(PUBLISHING + 1..);
        let session = numbers
            .find(|it| !self.is_cumulative.contains_key(it))
            .expect("there are more numbers than subscriptions");
        self.last_session = session;
        self.is_cumulative.insert(session, is_cumulative);
        self.subscriptions.insert(id.into(), Subscription { session, own_queue });
        Ok(requests.into_iter().map(|it| (session, it)).collect())
    }

    fn unsubscribe(&mut self, frame: &Frame, id: &str) -> Result<Vec<(u16, Request)>, Cause> {
        let is_for_good =
            flag(frame, "durable")?.or(flag(frame, "persistent")?).unwrap_or_default();
        let Subscription { session, own_queue } =
            self.subscriptions.remove(id).ok_or("no subscription has this id")?;
        let mut requests = vec![(session, Request::Cancel(id.into()))];
        let delete =
            |queue| (session, Request::DeleteQueue { queue, if_unused: false, if_empty: false });
        requests.extend(own_queue.filter(|_| is_for_good).map(delete));
        self.former.push_front(session);
        for oldest in self.former.drain(MAX_FORMER.min(self.former.len())..) {
            self.is_cumulative.remove(&oldest);
            requests.push((oldest, Request::Close));
        }
        Ok(requests)
    }

    fn settle(&self, frame: &Frame, id: &str) -> Result<Vec<(u16, Request)>, Cause> {
        let known = read_message_id(id)
            .and_then(|(session, tag)| Some((session, tag, *self.is_cumulative.get(&session)?)));
        // A cumulative tag of 0 would settle everything.
        let (session, tag, multiple) = known
            .filter(|it| it.1 > 0)
            .ok_or("Subscription not found: the id names no message of this connection")?;
        let verdict = match (frame.command, flag(frame, "requeue")?) {
            (Command::Ack, _) => Verdict::Ack,
            (_, Some(false)) => Verdict::Reject,
            _ => Verdict::Requeue,
        };
        Ok(vec![(session, Request::Settle { tag, multiple, verdict })])
    }
}

/// A durable subscription finds its queue again by its destination and its id.
fn own_queue_name(
    frame: &Frame,
    (destination, id): (&str, &str),
    is_durable: bool,
) -> Result<String, Cause> {
    let mut mark = [0; 16];
    match frame.header("x-queue-name").filter(|name| !name.is_empty()) {
        Some(name) => {
            return check_name("x-queue-name", name).map(|()| name.into()).map_err(detail);
        }
        None if is_durable => {
            mark = SipHasher13::new().hash(format!("{id}\n{destination}").as_bytes()).as_bytes()
        }
        None => getrandom::fill(&mut mark)
            .map_err(|cause| format!("the system gives no random numbers: {cause}"))?,
    }
    Ok(format!("stomp-subscription-{}", BASE64URL_NOPAD.encode(&mark)))
}
