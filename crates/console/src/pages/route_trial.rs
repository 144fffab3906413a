//! Tries an exchange, a routing key and headers, and shows the way that a message would take.

use std::collections::BTreeSet;

use askama::Template;
use fanq_engine::{HopEnd, HopReason, RouteStop};
use fanq_message::Property;
use fanq_service::{RouteTrial, TrialMessage};

use super::table_text;
use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::words::counted;

/// Of exchanges, and of the ways out of them all.
const MAX_SHOWN: usize = 200;

#[derive(Template)]
#[template(path = "route_trial.html")]
struct Page {
    frame: Frame,
    cells: Vec<String>,
    form: Form,
    refusal: Option<Problem>,
    way: Option<Way>,
}

struct Way {
    tone: &'static str,
    headline: String,
    stops: Vec<RouteStop>,
    is_partial: bool,
    is_cut: bool,
}

impl Way {
    fn of(RouteTrial { mut stops, is_partial }: RouteTrial) -> Self {
        let queues = stops.iter().flat_map(|it| &it.hops).filter_map(|hop| match &hop.to {
            HopEnd::Queue(queue) => Some(queue.id),
            HopEnd::Exchange(_) => None,
        });
        let (tone, fate) = match (BTreeSet::from_iter(queues).len() as u64, is_partial) {
            (0, false) => ("bad", "go nowhere: dropped, or returned if it is mandatory".into()),
            (0, true) => ("warn", "reach no queue that you may see".into()),
            (count, false) => ("good", format!("reach {}", counted(count, "queue"))),
            (count, true) => {
                ("good", format!("reach {} that you may see", counted(count, "queue")))
            }
        };
        let (mut room, mut is_cut) = (MAX_SHOWN, false);
        stops.retain_mut(|stop| {
            let (has_room, cost) = (room > 0, stop.hops.len().max(1));
            is_cut |= cost > room;
            stop.hops.truncate(room);
            room = room.saturating_sub(cost);
            has_room
        });
        Self { tone, headline: format!("Not sent. It would {fate}."), stops, is_partial, is_cut }
    }
}

/// Those that a consistent-hash exchange can hash.
fn properties(text: &str) -> PageResult<Vec<(Property, Vec<u8>)>> {
    let read = |(name, value): (&str, Option<&str>)| {
        let wrong = |why| Problem::invalid(format!("The property {name} {why}."));
        let property = match name {
            "correlation_id" => Property::CorrelationId,
            "message_id" => Property::MessageId,
            "timestamp" => Property::Timestamp,
            _ => return Err(wrong("routes nothing; give correlation_id, message_id or timestamp")),
        };
        Ok((property, property.encode(value.unwrap_or_default()).map_err(wrong)?))
    };
    table_text::lines(text, "properties")?.into_iter().map(read).collect()
}

async fn way(visit: &PageRequest) -> PageResult<Way> {
    let query = &visit.query;
    let message = TrialMessage {
        exchange: query.get("exchange"),
        key: query.get("key"),
        headers: table_text::read(query.get("headers"), "headers")?,
        properties: properties(query.get("properties"))?,
    };
    Ok(Way::of(visit.service().try_route(&visit.caller, visit.named_cell(), message).await?))
}

/// A link that names only an exchange fills the form in, and the form always sends a key.
pub(crate) async fn try_out(visit: PageRequest) -> PageResult {
    let tried = if visit.query.is_given("key") { Some(way(&visit).await) } else { None };
    let (way, refusal) = tried.transpose().map_or_else(|it| (None, Some(it)), |way| (way, None));
    let frame = visit.frame("Try a route", Section::Exchanges);
    let page =
        Page { frame, cells: visit.cells_to_read(), form: visit.query.clone(), refusal, way };
    show_form(&page, page.refusal.as_ref())
}
