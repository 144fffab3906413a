//! Turns the engine's notices into frames, for as long as the link lasts.
//!
//! Invariant: nothing is awaited between framing a delivery and saying that it was handed over.

use std::collections::HashMap;

use fanq_broker::{Client, NoticeReceiver, Opened};
use fanq_engine::{Call, Delivered, Notice, Origin, Request, Unreadable};
use fanq_message::Payload;
use tokio::sync::{mpsc, watch};

use super::{destination, headers};
use crate::counts::Counted;
use crate::fault::{ErrorFrame, FrameRef};
use crate::outbox::{Kind, Outbox};
use crate::wire::{FrameWriter, Version};

/// A frame whose calls end with one that is answered.
pub(super) struct Awaited {
    pub(super) frame: FrameRef,
    /// The number of its publish, if it is a SEND.
    pub(super) publish: Option<u64>,
}

pub(super) struct Pump {
    pub(super) client: Client,
    pub(super) outbox: Outbox,
    pub(super) version: Version,
    pub(super) awaited: mpsc::UnboundedReceiver<Awaited>,
    pub(super) answered: watch::Sender<u64>,
    /// The id of each session's subscription.
    pub(super) ids: HashMap<u16, String>,
    /// Deliveries without acknowledgement that the engine has yet to hear of.
    pub(super) sent: usize,
}

impl Pump {
    /// `None` if the cell has gone.
    pub(super) async fn run(&mut self, mut receiver: NoticeReceiver) -> Option<ErrorFrame> {
        let mut cost = 0;
        loop {
            let batch = receiver.recv().await?;
            let Opened { notices, payloads, charge } = receiver.open(batch).await?;
            let (mut out, mut unframed) = (Vec::new(), payloads.iter());
            let (mut deliveries, mut answers, mut fault) = (0, 0, None);
            for (session, notice) in notices {
                cost += notice.cost();
                if let Notice::Delivered(delivered) = notice {
                    deliveries += 1;
                    match unframed.next().expect("a payload for each delivery") {
                        Ok(payload) => {
                            self.write_message(&mut out, session, &delivered, &payload);
                            self.sent += usize::from(delivered.no_ack);
                        }
                        Err(failure) => self.hand_back(session, &delivered, failure.into()),
                    }
                } else if let Notice::Replied(..) = notice {
                    answers += 1;
                    self.awaited
                        .try_recv()
                        .iter()
                        .for_each(|it| it.frame.confirm(&mut out, self.version));
                } else if let Some(failure) = self.hear(session, notice) {
                    fault = Some(failure);
                    break;
                }
            }
            drop(unframed);
            drop(payloads);
            self.report_sent();
            self.client.note_handed_over(deliveries as u64);
            Counted::Message.add(deliveries);
            self.outbox.push_charged(Kind::Messages, out, Some(charge));
            if fault.is_some() {
                return fault;
            }
            self.answered.send_modify(|count| *count += answers);
            self.outbox.room(Kind::Messages).await;
            if cost >= Notice::WINDOW / 4 {
                self.client.tell(Call::unanswered(0, Request::Drained(std::mem::take(&mut cost))));
            }
        }
    }

    fn report_sent(&mut self) {
        if self.sent > 0 {
            self.client.tell(Call::unanswered(0, Request::Sent(std::mem::take(&mut self.sent))));
        }
    }

    fn hand_back(&mut self, session: u16, delivered: &Delivered, failure: Box<Unreadable>) {
        self.report_sent();
        let request = if delivered.no_ack {
            Request::Unsent(failure)
        } else {
            Request::Unreadable(delivered.tag, failure)
        };
        self.client.tell(Call::unanswered(session, request));
    }

    fn hear(&mut self, session: u16, notice: Notice) -> Option<ErrorFrame> {
        match notice {
            Notice::Subscribed(_, id) => _ = self.ids.insert(session, id),
            Notice::Unsubscribed { by_server, .. } => {
                let id = self.ids.remove(&session).filter(|_| by_server)?;
                return Some(ErrorFrame::new(format_args!(
                    "Server cancelled subscription {id:?}, since its queue was deleted"
                )));
            }
            Notice::Failed(Origin(0), fault) => return Some(ErrorFrame::new(fault)),
            Notice::Failed(Origin(number), fault) => {
                let frame = self
                    .awaited
                    .try_recv()
                    .map(|it| it.frame)
                    .ok()
                    .filter(|it| it.origin() == Origin(number));
                return Some(frame.unwrap_or(FrameRef::numbered(number.into())).fault(fault));
            }
            Notice::Confirmed { up_to, accepted: false } => {
                let why = "the message was refused: a queue is at one of its limits, or the disk is nearly full";
                let refused = self.awaited.try_recv().ok().filter(|it| it.publish == Some(up_to));
                return Some(refused.map_or(ErrorFrame::new(why), |it| it.frame.fault(why)));
            }
            _ => {}
        }
        None
    }

    fn write_message(
        &self,
        out: &mut Vec<u8>,
        session: u16,
        delivered: &Delivered,
        payload: &Payload<&[u8]>,
    ) {
        let (head, id) = (payload.head(), self.ids.get(&session).map_or("", String::as_str));
        let message_id = format!("T_{id}@@session-{session}@@{}", delivered.tag);
        let mut frame = FrameWriter::new(out, self.version, "MESSAGE");
        frame.header("subscription", id);
        frame.header("destination", &destination::spell(head.exchange, head.routing_key));
        frame.header("message-id", &message_id);
        frame.plain("redelivered", delivered.redelivered);
        if self.version == Version::V1_2 && !delivered.no_ack {
            frame.header("ack", &message_id);
        }
        if delivered.earlier_deliveries > 0 {
            frame.plain("x-delivery-count", delivered.earlier_deliveries);
        }
        headers::write_properties(&mut frame, &head);
        frame.end_with(payload.body());
    }
}

/// The session and the delivery tag in a message's id.
pub(super) fn read_message_id(id: &str) -> Option<(u16, u64)> {
    let (rest, tag) = id.rsplit_once("@@")?;
    Some((rest.rsplit_once("@@session-")?.1.parse().ok()?, tag.parse().ok()?))
}
