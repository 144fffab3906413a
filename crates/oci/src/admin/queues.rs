//! The operations on queues.

use fanq_access::{Operation as Need, Target};
use fanq_broker::{Cell, CellError};
use fanq_engine::{Engine, Operation, Purge, QueueId, QueueSettings, Side};

use super::capabilities::{check_added, name_the_field};
use super::change::{Changed, IfMatch, commit, etag, retry_token};
use super::listing::Listing;
use super::queue_fields::{self as fields, common};
use crate::api::group_in;
use crate::call::Call;
use crate::error::ApiError;
use crate::guard::check_rename;
use crate::input::Field;
use crate::paging::Listed;
use crate::reply::Reply;
use crate::rules::Rules;

const PURGE_TYPES: [(&str, &[Side]); 3] =
    [("NORMAL", &[Side::Live]), ("DLQ", &[Side::Dead]), ("BOTH", &[Side::Live, Side::Dead])];

pub(super) async fn create(call: &Call<'_>) -> Result<Reply, ApiError> {
    let document = call.json()?;
    let settings = fields::read_new(document.object()?, &call.api.rules)?;
    let retry = retry_token(call, Operation::CreateQueue, &document)?;
    let cell = call.api.broker().cell_for_compartment(&settings.compartment);
    commit(call, cell, Operation::CreateQueue, retry, move |engine| {
        let id = engine.create_queue(settings).map_err(name_the_field)?;
        Ok(Changed::queue(engine.queue(id)?))
    })
    .await
}

pub(super) async fn get(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, id) = call.api.find_queue(call.id())?;
    let queue = cell.run(move |engine| engine.queue(id).cloned()).await??;
    let etag = etag(queue.revision);
    let shown = fields::show(&(cell.id(), queue), &call.api.site.endpoint(&call.head.headers));
    Ok(Reply::json(&shown).with_header("etag", etag))
}

pub(super) async fn list(call: &Call<'_>) -> Result<Reply, ApiError> {
    let listing = Listing::asked(call.query())?;
    let only = call.query().text("cell");
    if let Some(name) = only.as_deref().filter(|name| call.api.broker().cell_named(name).is_none())
    {
        return Err(CellError::Missing(name.into()).into());
    }
    let is_wanted = |cell: &Cell| only.as_deref().is_none_or(|name| name == cell.name());
    let share = |cells| list_in(call, &listing, cells);
    Ok(listing.paging.merge(call.spread().gather_among("list", is_wanted, share).await?))
}

async fn list_in(
    call: &Call<'_>,
    listing: &Listing,
    cells: Vec<Cell>,
) -> Result<Vec<Listed>, ApiError> {
    let compartment = call.query().text("compartmentId");
    let all = |engine: &mut Engine| engine.queues().cloned().collect::<Vec<_>>();
    let mut queues = Vec::new();
    for (cell, all) in call.api.broker().ask_each(cells, all).await? {
        let visible = all
            .into_iter()
            .filter(|queue| call.caller.may(Need::ListQueues, &Target::of(&cell, queue)));
        queues.extend(visible.map(|queue| (cell.id(), queue)));
    }
    queues.retain(|queue| {
        compartment.as_ref().is_none_or(|wanted| *wanted == queue.1.settings.compartment)
            && listing.includes(&common(queue))
    });
    let endpoint = call.api.site.endpoint(&call.head.headers);
    let show = |queue: &_| fields::show_summary(queue, &endpoint);
    Ok(listing.paging.share(queues, |queue| common(queue).key(), show))
}

pub(super) async fn update(call: &Call<'_>) -> Result<Reply, ApiError> {
    let found = call.api.find_queue(call.id())?;
    let patch = fields::read_update(call.json()?.object()?, &call.api.rules)?;
    edit(call, found, Operation::UpdateQueue, |settings| patch.apply(settings)).await
}

/// The queue stays in its cell, which its OCID names.
pub(super) async fn change_compartment(call: &Call<'_>) -> Result<Reply, ApiError> {
    let found = call.api.find_queue(call.id())?;
    let compartment = fields::read_compartment(call.json()?.object()?)?;
    edit(call, found, Operation::MoveQueue, |settings| settings.compartment = compartment).await
}

async fn edit(
    call: &Call<'_>,
    (cell, id): (Cell, QueueId),
    operation: Operation,
    change: impl FnOnce(&mut QueueSettings) + Send + 'static,
) -> Result<Reply, ApiError> {
    let (if_match, caller, home) = (IfMatch::of(call), call.caller.clone(), cell.clone());
    commit(call, cell, operation, None, move |engine| {
        let queue = engine.queue(id)?;
        if_match.check(queue.revision)?;
        let mut settings = queue.settings.clone();
        change(&mut settings);
        if let (None, Some(options)) =
            (queue.settings.primary_options(), settings.primary_options())
        {
            check_added(options)?;
        }
        // Here and not in the guard, since another request could turn groups off in between.
        if let Some(name) = queue.settings.primary_name_after(&settings) {
            let primary = engine.group(id.primary())?;
            if name != primary.settings.name {
                check_rename(&caller, Target::of(&home, queue).group(primary), &name)?;
            }
        }
        engine.update_queue(id, settings).map_err(name_the_field)?;
        Ok(Changed::queue(engine.queue(id)?))
    })
    .await
}

pub(super) async fn delete(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, id) = call.api.find_queue(call.id())?;
    let (key, if_match) = ((cell.id(), id), IfMatch::of(call));
    let reply = commit(call, cell, Operation::DeleteQueue, None, move |engine| {
        let queue = engine.queue(id)?.clone();
        if_match.check(queue.revision)?;
        engine.delete_queue(id)?;
        Ok(Changed::queue(&queue))
    })
    .await?;
    call.api.traffic.forget(key);
    Ok(reply)
}

pub(super) async fn purge(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, id) = call.api.find_queue(call.id())?;
    let (purge, if_match) = (read_purge(call, &cell, id)?, IfMatch::of(call));
    commit(call, cell, Operation::PurgeQueue, None, move |engine| {
        let queue = engine.queue(id)?.clone();
        if_match.check(queue.revision)?;
        Ok(Changed::queue(&queue).purged(engine.purge(id, &purge)?))
    })
    .await
}

fn read_purge(call: &Call<'_>, cell: &Cell, queue: QueueId) -> Result<Purge, ApiError> {
    let document = call.json()?;
    let body = document.object()?;
    Ok(Purge {
        sides: body.required("purgeType")?.word(&PURGE_TYPES)?.to_vec(),
        channels: body.optional("channelIds", |list| read_channels(list, &call.api.rules))?,
        group: match body.optional("consumerGroupId", |group| group.text())? {
            None => Some(queue.primary()),
            Some("all") => None,
            Some(ocid) => Some(group_in(cell, ocid)?),
        },
    })
}

fn read_channels(list: Field<'_, '_>, rules: &Rules) -> Result<Vec<String>, ApiError> {
    let channels = list.items()?;
    // It could mean none or all, and a wrong guess would destroy messages or silently keep them.
    if channels.len() == 0 {
        return Err(list.invalid("must name a channel; leave it out to purge every channel"));
    }
    channels.map(|channel| channel.text_of(rules.channel_chars).map(Into::into)).collect()
}
