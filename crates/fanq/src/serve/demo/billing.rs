//! The demo's fan-out: one publisher, and a polling consumer for each group.

use std::convert::Infallible;

use anyhow::{Context, Result};
use bytes::BytesMut;
use fanq_broker::Cell;
use fanq_engine::{Engine, Poll};
use fanq_filter::Value;
use fanq_message::{Draft, Field};
use fanq_model::{QueueId, Side, Source};
use serde_json::json;
use tokio::task::JoinSet;

use super::{pause, pick};

pub(super) async fn perform(cell: &Cell) {
    let find = |engine: &mut Engine| {
        let queue = engine.queue_named("billing")?.id;
        let groups = engine.groups_of(queue).ok()?.skip(1);
        Some((
            queue,
            groups.map(|it| Source { queue, group: it.id, side: Side::Live }).collect::<Vec<_>>(),
        ))
    };
    let Ok(Some((queue, groups))) = cell.run(find).await else { return };
    let consumers: JoinSet<_> =
        groups.into_iter().map(|group| consume(cell.clone(), group)).collect();
    _ = publish(cell, queue).await;
    consumers.join_all().await;
}

async fn publish(cell: &Cell, queue: QueueId) -> Result<Infallible> {
    let mut number = 1000;
    loop {
        number += 1;
        let amount = pick(&[9, 40, 125, 480, 650, 2400]);
        let currency = if fastrand::u32(..20) == 0 { "XXX" } else { "EUR" };
        let texts = [
            ("team", pick(&["exec-expenses", "office", "travel"])),
            ("kind", pick(&["invoice", "invoice", "receipt"])),
            ("region", pick(&["de", "fr", "nl", "de", "fr", "us"])),
            ("currency", currency),
        ];
        let texts = texts.map(|(key, text)| (key, Value::Text(text.as_bytes())));
        let attributes = texts.into_iter().chain([("amount", Value::Integer(amount))]);
        let body = json!({ "number": number, "amount": amount, "currency": currency }).to_string();
        let customer = pick(&["acme", "globex", "initech"]);
        let draft = Draft::native(&mut BytesMut::new(), customer, attributes, body.as_bytes())?;
        cell.publish(queue, vec![draft]).await?;
        pause(70.0).await;
    }
}

async fn consume(cell: Cell, source: Source) -> Result<Infallible> {
    let has_maximum = move |engine: &mut Engine| {
        Some(engine.group(source.group).ok()?.settings.max_deliveries.is_some())
    };
    let is_fussy = cell.run(has_maximum).await?.context("the group has gone")?;
    loop {
        let (visibility, wait, channel, selector) = Default::default();
        let poll =
            Poll { source, limit: 10, max_bytes: u64::MAX, visibility, wait, channel, selector };
        let mut taken = cell.receive(poll).await?.messages;
        taken.retain(|(_, payload)| {
            !is_fussy || payload.head().attributes().field("currency") != Some(Field::Text(b"XXX"))
        });
        let leases: Vec<_> = taken.iter().map(|(delivery, _)| delivery.lease).collect();
        pause(40.0 * leases.len() as f64).await;
        cell.run(move |engine| engine.delete(source, &leases)).await??;
    }
}
