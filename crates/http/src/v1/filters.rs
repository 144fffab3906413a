//! The routes that try a filter or a message out.

use std::fmt::Display;

use fanq_broker::Cell;
use fanq_client::types::{
    CheckFilter, ClauseExplanation, Explain, Explanation, FilterCheck, Finding, GroupExplanation,
    InCell, NewMessage, Trial,
};
use fanq_engine::GroupForecast;
use fanq_filter::{Clause, Filter, Warning, WarningKind};
use fanq_model::bounds::Bounds;
use fanq_service::Search;
use tokio::task::spawn_blocking;

use super::contents::draft;
use super::messages::{outcome, stored};
use crate::input::integer;
use crate::server::call::Call;
use crate::server::error::{Code, Handled};

const SAMPLE_SIZES: Bounds = Bounds::new(0, 100);
const DEFAULT_SAMPLE_SIZE: u32 = 5;

pub(super) async fn explain(
    call: &Call,
    query: InCell,
    Explain { attributes, channel_id, routing_key, properties }: Explain,
) -> Handled<Explanation> {
    let at = call.address(&query.cell).await?;
    // The message that a send would make, so that the filters see just what they would see then.
    let draft = draft(
        &mut Default::default(),
        &NewMessage { attributes, channel_id, routing_key, properties, ..NewMessage::default() },
        Bounds::CHANNEL_CHARS,
    );
    let draft = draft.map_err(|why| Code::InvalidParameter.because(why))?;
    let (found, forecast) = call.service().explain(&call.caller, at, draft).await?;
    let groups = forecast.groups.into_iter().map(|group| show_group(&found.cell, group));
    Ok(Explanation { outcome: outcome(forecast.outcome), groups: groups.collect() })
}

fn show_group(cell: &Cell, forecast: GroupForecast) -> GroupExplanation {
    let group = &forecast.group;
    let show_clause =
        |Clause { span, text, key, value, holds, decisive, hint }| ClauseExplanation {
            text,
            start: span.start,
            end: span.end,
            key,
            value,
            holds,
            is_decisive: decisive,
            hint,
        };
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

pub(super) async fn check(call: &Call, query: InCell, asked: CheckFilter) -> Handled<FilterCheck> {
    let limit =
        integer("limit", asked.limit.unwrap_or(DEFAULT_SAMPLE_SIZE).into(), SAMPLE_SIZES)? as usize;
    let mut check = FilterCheck { error: None, warnings: Vec::new(), messages: None };
    let filter = match Filter::parse(&asked.filter, call.service().rules().syntax) {
        Ok(filter) => filter,
        Err(error) => {
            return Ok(FilterCheck {
                error: Some(finding("invalid", &error, error.span())),
                ..check
            });
        }
    };
    if let Some(queue) = &asked.queue_id {
        let search = Search::new(filter.clone(), limit);
        let page = call
            .service()
            .try_filter(&call.caller, call.queue_called(queue, &query.cell).await?, search)
            .await?;
        let items = page.messages.into_iter().map(stored).collect();
        check.messages = Some(Trial { examined: page.examined, matched: page.matched, items });
    }
    let show = |warning: &Warning| match warning.kind {
        WarningKind::NeverMatches => finding("neverMatches", warning, warning.span.clone()),
        WarningKind::AlwaysMatches => finding("alwaysMatches", warning, warning.span.clone()),
    };
    check.warnings = spawn_blocking(move || filter.warnings().iter().map(show).collect()).await?;
    Ok(check)
}

fn finding(code: &str, message: &dyn Display, span: std::ops::Range<usize>) -> Finding {
    Finding { code: code.into(), message: message.to_string(), start: span.start, end: span.end }
}
