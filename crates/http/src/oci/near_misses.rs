//! Refuses a name that was meant to select what an operation acts on, and would be ignored.

use fanq_model::Selecting;
use fanq_model::text::quoted;

use crate::server::call::Call;
use crate::server::error::{ApiError, Code};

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
fn selection_of(operation: &str) -> (Place, &'static [Selecting]) {
    use Place::{Body, Query};
    match operation {
        "GetMessages" => (Query, &[GROUP, FILTER, CHANNEL_FILTER]),
        "UpdateMessage" | "UpdateMessages" | "DeleteMessage" | "DeleteMessages" => {
            (Query, &[GROUP])
        }
        "GetStats" => (Query, const { &[GROUP, NO_FILTER, Selecting::CHANNEL.by("channelId")] }),
        "ListChannels" => (Query, &[GROUP, NO_FILTER, CHANNEL_FILTER]),
        "PurgeQueue" | "PurgeMessages" => {
            (Body, const { &[GROUP, NO_FILTER, Selecting::CHANNEL.by("channelIds")] })
        }
        "CreateConsumerGroup" | "UpdateConsumerGroup" | "CreateGroup" | "ChangeGroup" => {
            (Body, &[FILTER])
        }
        "ListConsumerGroups" => (
            Query,
            const { &[QUEUE, Selecting::OTHER.by("id"), Selecting::OTHER.by("displayName")] },
        ),
        "PeekMessages" => (Query, &[GROUP, FILTER, NO_CHANNEL, SIDE]),
        "RedriveMessages" => (Body, &[GROUP, FILTER, NO_CHANNEL, SIDE]),
        "ReceiveMessages" => {
            (Body, const { &[GROUP, FILTER, SIDE, Selecting::CHANNEL.by("channelId")] })
        }
        "ExtendLeases" | "SettleMessages" => (Body, &[GROUP, SIDE]),
        "CheckFilter" => (Body, &[FILTER, QUEUE]),
        "ApplyTopology" => (Body, const { &[Selecting::OTHER.by("dryRun")] }),
        _ => (Query, &[]),
    }
}

pub(crate) fn check(operation: &str, call: &Call) -> Result<(), ApiError> {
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
