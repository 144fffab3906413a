//! Refuses a name that was meant to select what an operation acts on, and would be ignored.

use fanq_text::Selecting;

use crate::admin::AdminOperation as Admin;
use crate::call::Call;
use crate::error::{ApiError, Code, quoted};
use crate::messages::MessagesOperation as Messages;
use crate::routes::Operation;
use crate::v1::V1Operation as V1;

const GROUP: Selecting = Selecting::GROUP.by("consumerGroupId");
const FILTER: Selecting = Selecting::FILTER.by("filter");
const CHANNEL_FILTER: Selecting = Selecting::CHANNEL.by("channelFilter");
const QUEUE: Selecting = Selecting::OTHER.by("queueId");
const SIDE: Selecting = Selecting::OTHER.by("from");
const NO_FILTER: Selecting =
    Selecting::FILTER.refused("this operation selects by group and channel only, so leave it out");
const NO_CHANNEL: Selecting =
    Selecting::CHANNEL.refused("this operation selects by group and filter only, so leave it out");

enum Place {
    Query,
    Body,
}

/// How an operation selects, and where it reads those names.
const fn selection_of(operation: Operation) -> (Place, &'static [Selecting]) {
    use Operation::{Admin as A, Messages as M, V1 as V};
    use Place::{Body, Query};
    match operation {
        M(Messages::GetMessages) => (Query, &[GROUP, FILTER, CHANNEL_FILTER]),
        M(Messages::UpdateMessage | Messages::UpdateMessages) => (Query, &[GROUP]),
        M(Messages::DeleteMessage | Messages::DeleteMessages) => (Query, &[GROUP]),
        M(Messages::GetStats) => {
            (Query, const { &[GROUP, NO_FILTER, Selecting::CHANNEL.by("channelId")] })
        }
        M(Messages::ListChannels) => (Query, &[GROUP, NO_FILTER, CHANNEL_FILTER]),
        A(Admin::PurgeQueue) => {
            (Body, const { &[GROUP, NO_FILTER, Selecting::CHANNEL.by("channelIds")] })
        }
        A(Admin::CreateConsumerGroup | Admin::UpdateConsumerGroup)
        | V(V1::CreateGroup | V1::ChangeGroup) => (Body, &[FILTER]),
        A(Admin::ListConsumerGroups) => (
            Query,
            const { &[QUEUE, Selecting::OTHER.by("id"), Selecting::OTHER.by("displayName")] },
        ),
        V(V1::PeekMessages) => (Query, &[GROUP, FILTER, NO_CHANNEL, SIDE]),
        V(V1::RedriveMessages) => (Body, &[GROUP, FILTER, NO_CHANNEL, SIDE]),
        V(V1::CheckFilter) => (Body, &[FILTER, QUEUE]),
        V(V1::ApplyTopology) => (Body, const { &[Selecting::OTHER.by("dryRun")] }),
        _ => (Query, &[]),
    }
}

pub(crate) fn check(operation: Operation, call: &Call<'_>) -> Result<(), ApiError> {
    let (place, ways) = selection_of(operation);
    let mut in_query = call.query().names();
    if let Place::Query = place {
        return in_query.try_for_each(|given| check_name(&given, ways));
    }
    for given in in_query {
        if let Some(name) =
            ways.iter().find(|way| way.is_meant_by(&given)).and_then(|way| way.name())
        {
            return Err(refusal(&given, &format!("write {name} in the body, not in the query")));
        }
        check_name(&given, ways)?;
    }
    // A body that is no object is left for the operation to refuse.
    let Ok(document) = call.json() else { return Ok(()) };
    let Ok(body) = document.object() else { return Ok(()) };
    body.members().try_for_each(|(given, _)| check_name(given, ways))
}

pub(crate) fn check_name(given: &str, ways: &[Selecting]) -> Result<(), ApiError> {
    if ways.iter().any(|way| way.name() == Some(given)) {
        return Ok(());
    }
    match ways.iter().find_map(|way| way.remedy_for(given)) {
        Some(remedy) => Err(refusal(given, &remedy)),
        None => Ok(()),
    }
}

fn refusal(given: &str, remedy: &str) -> ApiError {
    Code::InvalidParameter.because(format!("{} would be ignored here; {remedy}", quoted(given)))
}
