//! The messages API: everything under `/queues/{id}` that producers and consumers call.

mod get;
mod inspect;
mod leases;
pub(crate) mod metadata;
mod put;

use fanq_access::Operation as Need;
use fanq_model::Ocid;
use fanq_service::Address;

use crate::server::call::Call;
use crate::server::error::Handled;
use crate::server::reply::Reply;

/// A handler that opens the backlog of the path and the query, and counts against its queue's limits.
macro_rules! handlers {
    ($($name:ident: $operation:ident => $handler:path;)+) => {$(
        pub(super) async fn $name(call: &Call) -> Handled {
            let (queue, side) = Ocid::split_side(call.id());
            let group = call.query().text("consumerGroupId").filter(|_| Need::$operation != Need::PutMessages);
            let at = Address::queue_id(queue).group(group.as_deref());
            let backlog = call.service().backlog(&call.caller, Need::$operation, at, side).await?;
            Ok(call.metered(Need::$operation, &backlog, $handler(call, &backlog), Reply::body_bytes).await?)
        }
    )+};
}

handlers! {
    put: PutMessages => put::put;
    get: GetMessages => get::get;
    update_one: UpdateMessage => leases::update_one;
    delete_one: DeleteMessage => leases::delete_one;
    update_many: UpdateMessages => leases::update_many;
    delete_many: DeleteMessages => leases::delete_many;
    stats: GetStats => inspect::stats;
    channels: ListChannels => inspect::channels;
}
