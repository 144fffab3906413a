//! The demo's tags: one publisher through an exchange, and three consumers on one queue.

use std::convert::Infallible;

use anyhow::{Context, Result};
use bytes::BytesMut;
use fanq_broker::{Cell, Client, NoticeReceiver};
use fanq_engine::{Call, Consume, Notice, Origin, Profile, Publish, QosScope, Request};
use fanq_message::{Draft, Envelope, Properties, Property, TableWriter};

use super::{pause, pick};

const TAGS: [&str; 3] = ["email", "sms", "push"];

pub(super) async fn perform(cell: &Cell) {
    let [email, sms, push] = TAGS.map(|tag| consume(cell, tag));
    _ = tokio::join!(publish(cell), email, sms, push);
}

fn call(request: Request) -> Call {
    Call { session: 1, origin: Origin::default(), no_wait: true, request }
}

async fn connect(cell: &Cell, name: String) -> Result<(Client, NoticeReceiver)> {
    let (client, receiver) = cell.connect(Profile {
        address: "the demo".into(),
        user: "guest".into(),
        name,
        protocol: "AMQP 0-9-1".into(),
        ..Profile::default()
    })?;
    client.submit(vec![call(Request::Open)]).await?;
    Ok((client, receiver))
}

async fn publish(cell: &Cell) -> Result<Infallible> {
    let (client, _mailbox) = connect(cell, "notifier".into()).await?;
    loop {
        let tag = if fastrand::u32(..30) == 0 { "fax" } else { pick(&TAGS) };
        let mut headers = TableWriter::default();
        let mut properties = Properties::default();
        properties.set(Property::Headers, Some(headers.put_text("tag", tag).table().0));
        let routing_key = format!("notify.{tag}");
        let envelope =
            Envelope { exchange: "events", routing_key: &routing_key, ..Envelope::default() };
        let body = b"Your order has shipped.";
        let draft =
            Draft::new(&mut BytesMut::new(), envelope, &properties, &properties.to_vec(), body)?;
        let publish = Publish { draft, mandatory: false, expects_direct_reply: false };
        client.submit(vec![call(Request::Publish(publish))]).await?;
        pause(120.0).await;
    }
}

async fn consume(cell: &Cell, tag: &str) -> Result<Infallible> {
    let (client, mut receiver) = connect(cell, format!("{tag} sender")).await?;
    let tag = format!("{tag}-{:04x}", fastrand::u16(..));
    let consume = Consume { queue: "notifications".into(), tag, ..Consume::default() };
    let requests = [
        Request::Qos { count: 5, scope: QosScope::LaterConsumers },
        Request::Consume(consume.into()),
    ];
    client.submit(requests.map(call).into()).await?;
    loop {
        let mail = receiver.recv().await.context("the server has stopped")?;
        let notices = receiver.open(mail).await.context("the server has stopped")?.notices;
        for (_, notice) in notices {
            if let Notice::Delivered(delivered) = &notice {
                client.note_handed_over(1);
                pause(200.0).await;
                let ack = Request::Acks { first: delivered.tag, last: delivered.tag };
                client.submit(vec![call(ack), call(Request::Drained(notice.cost()))]).await?;
            }
        }
    }
}
