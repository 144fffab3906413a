//! The messages API: everything under `/queues/{id}` that producers and consumers call.

mod get;
mod inspect;
mod leases;
mod metadata;
mod put;

use fanq_broker::Cell;
use fanq_engine::{Ocid, QueueId, Side, Source};

pub use self::metadata::ENCODING_PROPERTY;
pub(crate) use self::metadata::{attribute_texts, read_attributes};
use crate::api::group_in;
use crate::call::Call;
use crate::error::ApiError;
use crate::reply::Reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MessagesOperation {
    PutMessages,
    GetMessages,
    UpdateMessage,
    DeleteMessage,
    UpdateMessages,
    DeleteMessages,
    GetStats,
    ListChannels,
}

impl MessagesOperation {
    pub(crate) const COUNT: usize = Self::ListChannels as usize + 1;
}

/// What the path names: a queue, or its dead letters.
struct QueueSide {
    cell: Cell,
    queue: QueueId,
    side: Side,
}

impl QueueSide {
    fn of(call: &Call<'_>) -> Result<Self, ApiError> {
        let (ocid, side) = Ocid::split_side(call.id());
        let (cell, queue) = call.api.find_queue(ocid)?;
        Ok(Self { cell, queue, side })
    }

    fn source(&self, call: &Call<'_>) -> Result<Source, ApiError> {
        let group = match call.query().text("consumerGroupId") {
            Some(ocid) => group_in(&self.cell, &ocid)?,
            None => self.queue.primary(),
        };
        Ok(Source { queue: self.queue, group, side: self.side })
    }
}

pub(crate) async fn answer(
    operation: MessagesOperation,
    call: &Call<'_>,
) -> Result<Reply, ApiError> {
    let target = QueueSide::of(call)?;
    let traffic = call.api.traffic.of(&target.cell, target.queue).await?;
    let outcome = match traffic.admit(operation, call) {
        Ok(()) => perform(operation, call, &target).await,
        Err(throttled) => Err(throttled),
    };
    traffic.record(operation, call, &outcome);
    outcome
}

async fn perform(
    operation: MessagesOperation,
    call: &Call<'_>,
    target: &QueueSide,
) -> Result<Reply, ApiError> {
    match operation {
        MessagesOperation::PutMessages => put::put(call, target).await,
        MessagesOperation::GetMessages => get::get(call, target).await,
        MessagesOperation::UpdateMessage => leases::update_one(call, target).await,
        MessagesOperation::DeleteMessage => leases::delete_one(call, target).await,
        MessagesOperation::UpdateMessages => leases::update_many(call, target).await,
        MessagesOperation::DeleteMessages => leases::delete_many(call, target).await,
        MessagesOperation::GetStats => inspect::stats(call, target).await,
        MessagesOperation::ListChannels => inspect::channels(call, target).await,
    }
}
