//! A connected client with one open session.

use bytes::BytesMut;
use fanq_broker::{Cell, Client, NoticeBatch, NoticeReceiver, Opened};
use fanq_engine::{Call, Consume, Notice, Origin, Publish, Request};
use fanq_message::{Draft, Envelope, Properties, Property};

use crate::rig::patiently;

pub(crate) struct Peer {
    pub(crate) client: Client,
    pub(crate) receiver: NoticeReceiver,
}

impl Peer {
    /// Waits for the replies to `requests`.
    pub(crate) async fn new(cell: &Cell, requests: impl IntoIterator<Item = Request>) -> Self {
        let (client, receiver) = cell.connect(Default::default()).unwrap();
        let mut peer = Self { client, receiver };
        for request in [Request::Open].into_iter().chain(requests) {
            peer.send([request]).await;
            assert_eq!(peer.hear(1).await, "reply");
        }
        peer
    }

    pub(crate) async fn send(&self, requests: impl IntoIterator<Item = Request>) {
        patiently(self.client.submit(requests.into_iter().map(call).collect())).await.unwrap();
    }

    /// Waits for at least `count` words.
    pub(crate) async fn hear(&mut self, count: usize) -> String {
        let mut words = Vec::new();
        while words.len() < count {
            let mail = patiently(self.receiver.recv()).await.expect("mail");
            words.extend(self.read(mail).await);
        }
        words.join(" ")
    }

    pub(crate) async fn read(&mut self, mail: NoticeBatch) -> Vec<String> {
        let opened = self.receiver.open(mail).await.unwrap();
        self.client.note_handed_over(opened.payloads.iter().count() as u64);
        words(opened)
    }

    /// All that has come so far.
    pub(crate) async fn heard(&mut self) -> String {
        let mut words = Vec::new();
        while let Some(mail) = self.receiver.try_recv() {
            words.extend(self.read(mail).await);
        }
        words.join(" ")
    }
}

/// A word for each notice: of a delivery, its body without the padding dots.
fn words(Opened { notices, payloads, .. }: Opened) -> Vec<String> {
    let mut payloads = payloads.iter();
    let word = |(_, notice)| match notice {
        Notice::Delivered(_) => {
            let payload = payloads.next().unwrap().unwrap();
            let start =
                payload.body().iter().rposition(|&byte| byte == b'.').map_or(0, |at| at + 1);
            Some(String::from_utf8_lossy(&payload.body()[start..]).into())
        }
        Notice::Confirmed { up_to, accepted: true } => Some(format!("ack{up_to}")),
        Notice::Replied(..) => Some("reply".into()),
        Notice::Returned(_) => Some("return".into()),
        Notice::Subscribed(..) => None,
        other => Some(format!("{other:?}")),
    };
    notices.into_iter().filter_map(word).collect()
}

pub(crate) fn call(request: Request) -> Call {
    Call { session: 1, origin: Origin::default(), no_wait: false, request }
}

fn publish(routing_key: &str, delivery_mode: u8, body: &str) -> Request {
    let (mut properties, mode) = (Properties::default(), [delivery_mode]);
    properties.set(Property::DeliveryMode, Some(&mode));
    let (envelope, encoded) =
        (Envelope { routing_key, ..Envelope::default() }, properties.to_vec());
    let draft = Draft::new(&mut BytesMut::new(), envelope, &properties, &encoded, body.as_bytes());
    Request::Publish(Publish {
        draft: draft.unwrap(),
        mandatory: true,
        expects_direct_reply: false,
    })
}

pub(crate) fn persistent(queue: &str, body: &str) -> Request {
    publish(queue, 2, body)
}

pub(crate) fn transient(queue: &str, body: &str) -> Request {
    publish(queue, 1, body)
}

pub(crate) fn consume(queue: &str) -> Request {
    Request::Consume(
        Consume { queue: queue.into(), tag: queue.into(), ..Consume::default() }.into(),
    )
}
