//! Publishes and settlements that a connection has read together, and that share one sync.
//!
//! The connection checks each as it reads it, since it must refuse one before it reads the next.

use std::sync::Arc;
use std::time::Duration;

use fanq_broker::{CallError, Cell, Load};
use fanq_engine::{Engine, Refusal};
use fanq_message::Draft;
use fanq_model::{Lease, QueueId, Source};

use crate::{Found, Result};

pub enum Action<'a> {
    Publish(QueueId, &'a Draft),
    Settle {
        lease: Lease,
        /// Otherwise the lease ends at once.
        is_ack: bool,
        /// Where the lease may be. It is good in one at most.
        sources: &'a [Source],
        may_be_late: bool,
    },
}

pub trait Step: Send + 'static {
    fn action(&self) -> Action<'_>;
}

/// Stops at the first step that is refused, and gives its place.
pub async fn perform_in_order<T: Step>(
    cell: &Cell,
    steps: Vec<T>,
) -> Result<(Vec<T>, Option<(usize, Refusal)>)> {
    let bytes = steps.iter().map(|step| match step.action() {
        Action::Publish(_, draft) => draft.payload.as_bytes().len(),
        Action::Settle { .. } => 0,
    });
    let load = Load { messages: steps.len(), bytes: bytes.sum() };
    let permit = cell.admit(load.bytes).await?;
    let turn = move |engine: &mut Engine| {
        let mut all = steps.iter().enumerate();
        let refused = all.find_map(|(at, step)| Some((at, perform(engine, step.action()).err()?)));
        (steps, refused, permit)
    };
    let (steps, refused, _permit) = cell.run_on(load, turn).await?;
    Ok((steps, refused))
}

fn perform(engine: &mut Engine, action: Action<'_>) -> Result<(), Refusal> {
    match action {
        // One at a time, so that how frames fall into reads never decides what is refused.
        Action::Publish(queue, draft) => {
            engine.publish(queue, std::slice::from_ref(draft)).map(drop)
        }
        Action::Settle { lease, is_ack, sources, may_be_late } => {
            let succeeds = sources.iter().any(|&source| match is_ack {
                true => matches!(engine.delete(source, &[lease]).as_deref(), Ok([Ok(())])),
                false => matches!(
                    engine.extend(source, &[(lease, Duration::ZERO)]).as_deref(),
                    Ok([Ok(_)])
                ),
            });
            if succeeds || may_be_late { Ok(()) } else { Err(Refusal::StaleReceipt) }
        }
    }
}

/// Refuses what a poll of `source` would.
pub async fn check_source(cell: &Cell, source: Source) -> Result<()> {
    Ok(cell.run(move |engine| engine.check_source(source)).await??)
}

/// For checking a permission. It does not wait for a sync, so nothing of it may be shown to a client.
pub async fn glance_at(
    cell: &Cell,
    Source { queue, group, .. }: Source,
) -> Result<Found, CallError> {
    let find = move |engine: &Engine| {
        let group = engine
            .group(group)
            .and_then(|it| (it.queue == queue).then_some(it).ok_or(Refusal::NoGroup))?;
        Ok::<_, Refusal>((Arc::clone(engine.queue(queue)?), Arc::clone(group)))
    };
    let (queue, group) = cell.glance(find).await??;
    Ok(Found { cell: cell.clone(), queue, group })
}
