//! The routes that replay, trace, move and erase, and the one that says how far they have come.

use fanq_broker::{Chosen, Traced};
use fanq_client::types::{
    Erase, Erased, GroupTrace, Headway, Holder, InCell, Move, Moved, Nothing, Replay, Replayed,
    Trace, TracePage, TraceQuery, WorkQuery,
};
use fanq_engine::Whereabouts;
use fanq_model::MessageId;
use fanq_model::units::Moment;
use fanq_service::{Search, Traces, reason_for};
use tokio::task::spawn_blocking;

use super::messages::{SIDES, search, side, stored};
use crate::server::call::Call;
use crate::server::error::{ApiError, Code, Handled};
use crate::time::rfc3339;

fn moment(name: &str, text: &str) -> Result<Moment, ApiError> {
    Moment::parse(text).map_err(|why| Code::InvalidParameter.because(format!("{name} {why}")))
}

pub(super) async fn replay(call: &Call, query: WorkQuery, asked: Replay) -> Handled<Replayed> {
    let at = call.address(&query.cell).await?.group(asked.consumer_group_id.as_deref());
    let replay = fanq_service::Replay {
        since: moment("since", &asked.since)?,
        until: asked.until.as_deref().map(|text| moment("until", text)).transpose()?,
        filter: asked.filter.as_deref().map(|text| call.parse_filter(text)).transpose()?,
        is_dry_run: query.dry_run.unwrap_or_default(),
    };
    let progress = call.service().watch(&call.caller, query.progress.clone());
    let done = call.service().replay(&call.caller, at, replay, progress).await?;
    Ok(Replayed {
        replayed: done.messages,
        skipped: done.skipped,
        since: rfc3339(done.since),
        until: rfc3339(done.until),
        is_history_complete: done.is_complete,
        notes: done.notes,
    })
}

fn state(whereabouts: Whereabouts) -> &'static str {
    match whereabouts {
        Whereabouts::Waiting => "waiting",
        Whereabouts::InFlight => "inFlight",
        Whereabouts::Delayed => "delayed",
        Whereabouts::Dead => "dead",
        Whereabouts::NotHeld => "notHeld",
        Whereabouts::NotTaken => "notTaken",
        Whereabouts::Deleted => "deleted",
        Whereabouts::Expired => "expired",
        Whereabouts::Purged => "purged",
        Whereabouts::DeadLettered => "deadLettered",
        Whereabouts::Discarded => "discarded",
        Whereabouts::Moved => "moved",
    }
}

pub(super) async fn trace(call: &Call, query: TraceQuery, _: Nothing) -> Handled<TracePage> {
    let at = call.address(&query.cell).await?.group(query.consumer_group_id.as_deref());
    let progress = call.service().watch(&call.caller, query.progress.clone());
    let search = Search { progress, ..search(call, &query.filter, query.after, query.limit)? };
    let Traces { found, page, traced, gap } =
        call.service().trace(&call.caller, at, (query.id.map(MessageId), search)).await?;
    call.hold(page.charge);
    let show = move |(message, Traced { is_unmatched, groups })| {
        let line = |it: &fanq_engine::GroupTrace| GroupTrace {
            group_id: found.cell.id().group(it.group.queue, it.group.id).to_string(),
            group_name: it.group.settings.name.clone(),
            state: state(it.whereabouts).into(),
            delivery_count: it.deliveries,
            time: it.time.map(rfc3339),
            reason: reason_for(it, &message).map(Into::into),
        };
        let groups = groups.iter().map(line).collect();
        Trace { id: message.0.id.0, is_unmatched, groups, message: stored(message) }
    };
    let items =
        spawn_blocking(|| page.messages.into_iter().zip(traced).map(show).collect()).await?;
    Ok(TracePage { items, next: page.next.map(|id| id.0), notes: gap.into_iter().collect() })
}

pub(super) async fn move_messages(call: &Call, query: WorkQuery, asked: Move) -> Handled<Moved> {
    let at = call.address(&query.cell).await?.group(asked.consumer_group_id.as_deref());
    let asked = fanq_service::Move {
        side: side(&asked.from, &SIDES)?,
        to: &asked.to,
        filter: asked.filter.as_deref().map(|text| call.parse_filter(text)).transpose()?,
        is_dry_run: query.dry_run.unwrap_or_default(),
    };
    let progress = call.service().watch(&call.caller, query.progress.clone());
    let (done, notes) = call.service().move_messages(&call.caller, at, asked, progress).await?;
    let stayed = done.stayed();
    Ok(Moved { moved: done.moved, stayed, is_stopped: done.stopped.is_some(), notes })
}

pub(super) async fn erase(call: &Call, query: WorkQuery, asked: Erase) -> Handled<Erased> {
    let at = call.address(&query.cell).await?;
    let chosen = match (asked.filter, asked.ids) {
        (Some(filter), None) => Chosen::Matching(call.parse_filter(&filter)?),
        (None, ids) => Chosen::Ids(ids.into_iter().flatten().map(MessageId).collect()),
        _ => {
            return Err(Code::InvalidParameter
                .because("give a filter or ids, and not both")
                .into());
        }
    };
    let progress = call.service().watch(&call.caller, query.progress.clone());
    let asked = (chosen, query.dry_run.unwrap_or_default());
    let done = call.service().erase(&call.caller, at, asked, progress).await?;
    let holder = |(display_name, messages)| Holder { display_name, messages };
    Ok(Erased {
        queue_id: done.found.queue_ocid().to_string(),
        erased: done.messages,
        is_scrubbed: done.is_scrubbed,
        held_elsewhere: done.elsewhere.into_iter().map(holder).collect(),
        notes: done.notes,
    })
}

pub(super) async fn progress(call: &Call, query: InCell, _: Nothing) -> Handled<Headway> {
    // The queue only leads to the node that is doing the work.
    call.address(&query.cell).await?;
    let headway = call.service().headway(&call.caller, call.name("name").unwrap_or_default());
    let Some(fanq_broker::Headway { phase, done, total }) = headway else {
        return Ok(Headway::default());
    };
    Ok(Headway { phase: Some(phase.name().into()), done, total })
}
