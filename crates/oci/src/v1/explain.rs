//! Shows which groups would get a message, and why.

use bytes::BytesMut;
use fanq_broker::Cell;
use fanq_engine::{GroupForecast, Outcome};
use fanq_filter::Clause;
use fanq_message::Draft;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::call::Call;
use crate::error::ApiError;
use crate::messages::read_attributes;
use crate::reply::Reply;

#[derive(Serialize, ToSchema)]
struct ExplainRequest {
    /// Strings and numbers, as in `customProperties`.
    #[schema(value_type = Object)]
    attributes: Map<String, Value>,
}

#[derive(Serialize, ToSchema)]
struct Explanation {
    /// `accepted` by at least one group; else `kept` as unmatched, or `dropped`.
    outcome: &'static str,
    /// The primary comes first.
    groups: Vec<GroupExplanation>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct GroupExplanation {
    id: String,
    display_name: String,
    is_enabled: bool,
    filter: String,
    /// Whether the filter matches, also if the group is disabled.
    matches: bool,
    /// Whether the group would get the message.
    receives: bool,
    /// One line for a person.
    reason: String,
    clauses: Vec<ClauseExplanation>,
}

/// One test of one attribute, with any `NOT` that applies to it alone.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ClauseExplanation {
    text: String,
    /// In bytes of the filter's UTF-8, like `end`, which is exclusive.
    start: usize,
    end: usize,
    key: String,
    /// Null when the attribute is missing. Cut after 256 bytes.
    value: Option<String>,
    holds: bool,
    /// Whether this clause is a reason for the filter's outcome.
    is_decisive: bool,
    /// A likely slip, such as a key that differs only by case.
    hint: Option<String>,
}

/// Say which groups would get a message with these attributes, without publishing it
#[utoipa::path(post, path = "/v1/queues/{id}/actions/explain", operation_id = "ExplainMessage",
    tag = "filters",
    params(("id" = String, Path, description = "The queue's OCID")),
    request_body = ExplainRequest,
    responses((status = 200, description = "Every group's verdict", body = Explanation)))]
pub(super) async fn explain(call: &Call<'_>) -> Result<Reply, ApiError> {
    let (cell, queue) = call.api.find_queue(call.id())?;
    let forecast = cell.explain(queue, read_draft(call)?).await?;
    let outcome = match forecast.outcome {
        Outcome::Accepted => "accepted",
        Outcome::Kept => "kept",
        Outcome::Dropped => "dropped",
    };
    // Thousands of groups take a while to write out, which must not hold up other requests.
    let write = move || {
        let groups = forecast.groups.into_iter().map(|group| show_group(&cell, group)).collect();
        Reply::json(&Explanation { outcome, groups })
    };
    Ok(tokio::task::spawn_blocking(write).await?)
}

/// The message that PutMessages would make, so that the filters see just what they would see then.
fn read_draft(call: &Call<'_>) -> Result<Draft, ApiError> {
    let document = call.json_with_attributes("attributes")?;
    let body = document.object()?;
    let (given, mut attributes) = (body.required("attributes")?, Vec::new());
    read_attributes(given.object()?, &mut attributes)?;
    Draft::native(&mut BytesMut::new(), "", attributes.drain(..), b"")
        .map_err(|cause| given.invalid(format_args!("are refused: {cause}")))
}

fn show_group(cell: &Cell, forecast: GroupForecast) -> GroupExplanation {
    let group = &forecast.group;
    GroupExplanation {
        id: cell.id().group(group.queue, group.id).to_string(),
        display_name: group.settings.name.clone(),
        is_enabled: group.settings.enabled,
        filter: group.settings.filter.source().to_owned(),
        matches: forecast.explanation.matches,
        receives: forecast.takes(),
        reason: forecast.reason(),
        clauses: forecast.explanation.clauses.into_iter().map(show_clause).collect(),
    }
}

fn show_clause(clause: Clause) -> ClauseExplanation {
    let Clause { span, text, key, value, holds, decisive, hint } = clause;
    let (start, end) = (span.start, span.end);
    ClauseExplanation { text, start, end, key, value, holds, is_decisive: decisive, hint }
}
