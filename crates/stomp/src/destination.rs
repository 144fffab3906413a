//! What a frame's `destination` names, and whether the caller may use it.
//!
//! Invariant: where there are rules, what does not exist gets the answer of what is forbidden.

use std::sync::Arc;

use fanq_access::{Caller, Operation, Target};
use fanq_broker::{Broker, CallError, Cell};
use fanq_engine::Refusal;
use fanq_model::bounds::Bounds;
use fanq_model::{CellId, GroupInfo, Ocid, QueueInfo, Resource, Source};

use crate::Options;
use crate::fault::{Cause, required};
use crate::wire::Frame;

/// `<queue id>[-dlq][/<channel>]`
pub(crate) struct Destination<'f> {
    /// All that comes before the channel.
    pub(crate) queue: &'f str,
    pub(crate) channel: Option<&'f str>,
}

impl<'f> Destination<'f> {
    pub(crate) fn of(frame: &'f Frame, options: &Options) -> Result<Self, Cause> {
        let text = required(frame, "destination")?;
        let (queue, channel) = text.split_once('/').map_or((text, None), |(q, c)| (q, Some(c)));
        if !queue.starts_with("ocid1.") {
            return Err(
                "destination must start with a queue's id, which `fanq queue list --json` shows \
                        (ocid1.queue...), or with /queue/, /amq/queue/, /topic/ or /exchange/"
                    .into(),
            );
        }
        let most = Bounds::CHANNEL_CHARS.in_force(options.oci_limits).max as usize;
        if channel.is_some_and(|channel| channel.chars().count() > most) {
            return Err(format!("the channel id is too long; use at most {most} characters").into());
        }
        Ok(Self { queue, channel })
    }

    pub(crate) fn cell(&self) -> Option<CellId> {
        Ocid::cell_of(self.queue)
    }

    /// `None` as `group` means the primary.
    pub(crate) fn place(&self, broker: &Broker, group: Option<&str>) -> Result<Place, Refusal> {
        let (ocid, side) = Ocid::split_side(self.queue);
        let Some(Ocid { cell, resource: Resource::Queue(queue) }) = Ocid::parse(ocid) else {
            return Err(Refusal::NoQueue);
        };
        let group = match group {
            // Numbers repeat between cells.
            Some(ocid) => Ocid::parse(ocid).filter(|it| it.cell == cell).and_then(Ocid::as_group),
            None => Some(queue.primary()),
        };
        Ok(Place {
            cell: broker.cell(cell).ok_or(Refusal::NoQueue)?,
            source: Source { queue, group: group.ok_or(Refusal::NoGroup)?, side },
        })
    }
}

/// A backlog, which may not exist.
#[derive(Clone)]
pub(crate) struct Place {
    pub(crate) cell: Cell,
    pub(crate) source: Source,
}

impl PartialEq for Place {
    fn eq(&self, other: &Self) -> bool {
        self.cell.id() == other.cell.id() && self.source == other.source
    }
}

impl Place {
    pub(crate) async fn look_up(&self, caller: &Caller, need: Operation) -> Result<Found, Cause> {
        let found = fanq_service::glance_at(&self.cell, self.source).await;
        let fanq_service::Found { queue, group, .. } =
            found.map_err(|error| hidden(caller, need, error))?;
        Ok(Found { place: self.clone(), queue, group })
    }
}

/// A place as policies saw it a moment ago. A queue can move, and a group be renamed.
pub(crate) struct Found {
    pub(crate) place: Place,
    pub(crate) queue: Arc<QueueInfo>,
    group: Arc<GroupInfo>,
}

impl Found {
    pub(crate) fn target(&self, need: Operation) -> Target<'_> {
        let queue = Target::of(&self.place.cell, &self.queue);
        if need == Operation::PutMessages { queue } else { queue.group(&self.group) }
    }
}

pub(crate) fn hidden(caller: &Caller, need: Operation, error: impl Into<CallError>) -> Cause {
    match error.into() {
        CallError::Refused(_) if !caller.is_unrestricted() => caller.denial(need).into(),
        // A primary group is missing only with its queue.
        CallError::Refused(Refusal::NoQueue | Refusal::NoGroup) => {
            "there is no such queue or consumer group; check its id".into()
        }
        error => error.into(),
    }
}
