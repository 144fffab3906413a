//! The routes that send, receive, settle, look at and redrive messages.

use std::time::Duration;

use bytes::BytesMut;
use fanq_access::Operation as Need;
use fanq_client::types::{
    Confirmation, Death, InCell, Message, MessagePage, NewMessages, Nothing, Outcome, PeekQuery,
    Receipts, Receive, Received, Redrive, Redriven, Sent, Settled, Settlement,
};
use fanq_engine::{Delivery, Listed, Poll, Published, Refusal, Status};
use fanq_message::Payload;
use fanq_model::bounds::Bounds;
use fanq_model::{MessageId, Side, Timestamp};
use fanq_service::{Backlog, Search};

use super::contents::{draft, message_contents};
use crate::input::{choose, integer, within};
use crate::oci::paging::DEFAULT_PAGE_ITEMS;
use crate::server::call::Call;
use crate::server::error::{ApiError, Code, Handled};
use crate::time::{TimeText, rfc3339};

pub(super) const SIDES: [(&str, Side); 3] = [
    (Side::Live.name(), Side::Live),
    (Side::Dead.name(), Side::Dead),
    (Side::Unmatched.name(), Side::Unmatched),
];

/// The first of `allowed` is the default.
pub(super) fn side(given: &Option<String>, allowed: &[(&str, Side)]) -> Result<Side, ApiError> {
    given.as_ref().map_or(Ok(allowed[0].1), |word| choose("from", word, allowed))
}

fn seconds(name: &str, given: Option<u32>, bounds: Bounds) -> Result<Option<Duration>, ApiError> {
    given
        .map(|count| integer(name, count.into(), bounds).map(|_| Duration::from_secs(count.into())))
        .transpose()
}

pub(super) fn outcome(outcome: fanq_engine::Outcome) -> Outcome {
    match outcome {
        fanq_engine::Outcome::Accepted => Outcome::Accepted,
        fanq_engine::Outcome::Kept => Outcome::Kept,
        fanq_engine::Outcome::Dropped => Outcome::Dropped,
    }
}

pub(super) async fn send(
    call: &Call,
    query: InCell,
    NewMessages { messages }: NewMessages,
) -> Handled<Sent> {
    let (at, limits) = (call.address(&query.cell).await?, &call.api.limits);
    let backlog = call.service().backlog(&call.caller, Need::PutMessages, at, Side::Live).await?;
    within("messages", limits.batch.check_entries(messages.len()))?;
    let mut arena = BytesMut::with_capacity(call.body.len());
    let drafts = messages.iter().enumerate().map(|(at, message)| {
        draft(&mut arena, message, limits.channel_chars)
            .map_err(|why| Code::InvalidParameter.because(format!("messages[{at}].{why}")))
    });
    let drafts = drafts.collect::<Result<_, _>>()?;
    let published = call
        .metered(Need::PutMessages, &backlog, async { Ok(backlog.publish(drafts).await?) }, |_| 0)
        .await?;
    let mut time = TimeText::default();
    let confirm = |it: Published| Confirmation {
        id: it.id.0,
        expire_after: time.of(it.expires_at.unwrap_or(Timestamp::YEAR_9999)).into(),
        outcome: outcome(it.outcome),
        is_repeat: it.is_repeat,
    };
    let queue_id = backlog.cell().id().queue(backlog.source.queue).to_string();
    Ok(Sent { queue_id, messages: published.into_iter().map(confirm).collect() })
}

async fn open(
    call: &Call,
    need: Need,
    query: &InCell,
    group: &Option<String>,
    from: &Option<String>,
) -> Handled<Backlog> {
    let at = call.address(&query.cell).await?.group(group.as_deref());
    Ok(call.service().backlog(&call.caller, need, at, side(from, &SIDES[..2])?).await?)
}

pub(super) async fn receive(call: &Call, query: InCell, asked: Receive) -> Handled<Received> {
    let backlog =
        open(call, Need::GetMessages, &query, &asked.consumer_group_id, &asked.from).await?;
    let (limits, source, cell) = (&call.api.limits, backlog.source, backlog.cell());
    within(
        "channelId",
        limits.channel_chars.check_chars(asked.channel_id.as_deref().unwrap_or_default()),
    )?;
    let poll = Poll {
        source,
        limit: integer(
            "limit",
            limits.batch.max.min(asked.limit.unwrap_or(1).into()),
            limits.batch,
        )? as usize,
        max_bytes: limits.receive_bytes,
        visibility: seconds(
            "visibilityInSeconds",
            asked.visibility_in_seconds,
            limits.lease_seconds,
        )?,
        wait: seconds("timeoutInSeconds", asked.timeout_in_seconds, limits.poll_seconds)?,
        channel: asked.channel_id,
        selector: asked.filter.map(|source| call.parse_filter(&source)).transpose()?,
    };
    let bytes = |received: &fanq_broker::Received| {
        received.messages.iter().map(|(_, payload)| payload.as_bytes().len()).sum()
    };
    let received = call
        .metered(Need::GetMessages, &backlog, async { Ok(backlog.receive(poll).await?) }, bytes)
        .await?;
    call.hold(Some(received.charge));
    let show = |(delivery, payload): (Delivery, Payload)| Message {
        delivery_count: Some(delivery.count),
        visible_after: Some(rfc3339(delivery.visible_after)),
        receipt: Some(cell.receipt(delivery.lease).as_str().into()),
        ..message(delivery.lease.message, delivery.published, delivery.expires_at, Ok(payload))
    };
    Ok(Received {
        queue_id: cell.id().queue(source.queue).to_string(),
        consumer_group_id: cell.id().group(source.queue, source.group).to_string(),
        messages: received.messages.into_iter().map(show).collect(),
    })
}

pub(super) async fn extend(call: &Call, query: InCell, given: Receipts) -> Handled<Settled> {
    let span =
        seconds("visibilityInSeconds", given.visibility_in_seconds, call.api.limits.lease_seconds)?;
    let span =
        span.ok_or_else(|| Code::MissingParameter.because("visibilityInSeconds is required"))?;
    settle(call, Need::UpdateMessages, query, given, Some(span)).await
}

pub(super) async fn delete(call: &Call, query: InCell, given: Receipts) -> Handled<Settled> {
    if given.visibility_in_seconds.is_some() {
        return Err(Code::InvalidParameter
            .because("visibilityInSeconds is for actions/extend; leave it out to delete")
            .into());
    }
    settle(call, Need::DeleteMessages, query, given, None).await
}

async fn settle(
    call: &Call,
    need: Need,
    query: InCell,
    given: Receipts,
    extension: Option<Duration>,
) -> Handled<Settled> {
    let backlog = open(call, need, &query, &given.consumer_group_id, &given.from).await?;
    within("receipts", call.api.limits.batch.check_entries(given.receipts.len()))?;
    let leases = Vec::from_iter(given.receipts.iter().map(|receipt| backlog.cell().lease(receipt)));
    let good = Vec::from_iter(leases.iter().flatten().copied());
    let work = async {
        Ok::<Vec<Result<_, Refusal>>, _>(match extension {
            Some(span) => {
                let extended =
                    backlog.extend(good.into_iter().map(|lease| (lease, span)).collect()).await?;
                extended.into_iter().map(|it| it.map(|(_, end)| Some(end))).collect()
            }
            None => backlog.delete(good).await?.into_iter().map(|it| it.map(|()| None)).collect(),
        })
    };
    let mut outcomes = call.metered(need, &backlog, work, |_| 0).await?.into_iter();
    let entries = Vec::from_iter(leases.into_iter().map(|lease| {
        let outcome = lease.map_err(|it| it.to_string());
        let outcome = outcome.and_then(|_| {
            outcomes.next().expect("one for each lease").map_err(|it| it.to_string())
        });
        Settlement {
            visible_after: outcome.clone().ok().flatten().map(rfc3339),
            error: outcome.err(),
        }
    }));
    Ok(Settled { failures: entries.iter().filter(|it| it.error.is_some()).count() as u64, entries })
}

pub(super) fn search(
    call: &Call,
    filter: &Option<String>,
    after: Option<u64>,
    limit: Option<u32>,
) -> Result<Search, ApiError> {
    let filter = call.parse_filter(filter.as_deref().unwrap_or_default())?;
    let limit = integer("limit", limit.unwrap_or(DEFAULT_PAGE_ITEMS).into(), Bounds::PAGE_ITEMS)?;
    Ok(Search {
        after: MessageId(after.unwrap_or_default()),
        ..Search::new(filter, limit as usize)
    })
}

pub(super) async fn peek(call: &Call, query: PeekQuery, _: Nothing) -> Handled<MessagePage> {
    let at = call.address(&query.cell).await?.group(query.consumer_group_id.as_deref());
    let search = search(call, &query.filter, query.after, query.limit)?;
    let places = [&SIDES.map(|(word, side)| (word, Some(side)))[..], &[("history", None)]].concat();
    let page = match choose("from", query.from.as_deref().unwrap_or(SIDES[0].0), &places)? {
        Some(side) => call.service().peek(&call.caller, at, side, search).await?,
        None => call.service().peek_history(&call.caller, at, search).await?,
    };
    call.hold(page.charge);
    Ok(MessagePage {
        items: page.messages.into_iter().map(stored).collect(),
        next: page.next.map(|id| id.0),
    })
}

pub(super) async fn redrive(call: &Call, query: InCell, asked: Redrive) -> Handled<Redriven> {
    let at = call.address(&query.cell).await?.group(asked.consumer_group_id.as_deref());
    let filter = call.parse_filter(asked.filter.as_deref().unwrap_or_default())?;
    let done =
        call.service().redrive(&call.caller, at, side(&asked.from, &SIDES[1..])?, filter).await?;
    Ok(Redriven { moved: done.moved, stayed: done.stayed })
}

fn message(
    id: MessageId,
    published: Timestamp,
    expires: Option<Timestamp>,
    payload: Result<Payload, String>,
) -> Message {
    let (created_at, expire_after) =
        (rfc3339(published), rfc3339(expires.unwrap_or(Timestamp::YEAR_9999)));
    let contents = match payload {
        Ok(payload) => message_contents(&payload),
        Err(why) => Message { unreadable: Some(why), ..Message::default() },
    };
    Message { id: id.0, created_at, expire_after, ..contents }
}

pub(super) fn stored((listed, payload): (Listed, Result<Payload, String>)) -> Message {
    let (state, visible_after) = match listed.status {
        None => (None, None),
        Some(Status::Waiting) => (Some("waiting"), None),
        Some(Status::Leased { until }) => (Some("inFlight"), until),
        Some(Status::Delayed { until }) => (Some("delayed"), Some(until)),
    };
    Message {
        delivery_count: state.and(Some(listed.deliveries)),
        state: state.map(Into::into),
        visible_after: visible_after.map(rfc3339),
        death: listed
            .death
            .map(|it| Death { reason: it.cause.name().into(), time: rfc3339(it.at) }),
        ..message(listed.id, listed.published, listed.expires_at, payload)
    }
}
