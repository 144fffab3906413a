//! The list of queues, with those that need attention first.

use std::cmp::Reverse;

use askama::Template;
use fanq_access::{Operation, Target};
use fanq_broker::Cell;
use fanq_engine::GroupReport;
use fanq_service::{Listing, Sight};
use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::history::CellHistory;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::concern::Concern;
use crate::show::pager::{Pager, Search};
use crate::show::snippets::Way;
use crate::show::words;

#[derive(Template)]
#[template(path = "queues.html")]
struct Page {
    frame: Frame,
    query: Form,
    is_empty: bool,
    /// Whether an empty list means that there is no queue.
    sees_all: bool,
    may_create: bool,
    first_commands: String,
    shows_cells: bool,
    needing_attention: usize,
    rows: Vec<Row>,
    pager: Pager,
}

#[derive(Deserialize, Serialize)]
struct Row {
    ocid: String,
    name: String,
    amqp_name: String,
    cell: String,
    concerns: Vec<Concern>,
    /// Each is as the page shows it, with a dash for what the visitor may not read.
    groups: String,
    backlog: String,
    published: String,
    delivered: String,
    dead: String,
    dropped: String,
}

impl Row {
    fn of(sight: &Sight, history: &CellHistory) -> Self {
        let Sight { found, report, groups, has_totals } = sight;
        let (info, rates) = (&report.info, history.rates(report.info.id));
        let shown = |is_known: bool, text: String| if is_known { text } else { "–".into() };
        let sum = |of: fn(&GroupReport) -> u64| {
            shown(!report.groups.is_empty(), words::count(report.groups.iter().map(of).sum()))
        };
        Self {
            ocid: found.queue_ocid().to_string(),
            name: info.settings.display_name.clone(),
            amqp_name: info.name.clone(),
            cell: found.cell.name().into(),
            concerns: Concern::of(sight, history),
            groups: shown(!groups.is_empty(), words::count(groups.len() as u64)),
            backlog: sum(|group| group.live.stats.held()),
            published: shown(*has_totals, words::rate(rates.map_or(0.0, |rates| rates.published))),
            delivered: shown(*has_totals, words::rate(rates.map_or(0.0, |rates| rates.delivered))),
            dead: sum(|group| group.dead.stats.held()),
            dropped: shown(*has_totals, words::count(report.dropped)),
        }
    }

    /// For a count that is worth a look unless it is nothing.
    fn tone(&self, count: &str, tone: &'static str) -> &'static str {
        if ["0", "–"].contains(&count) { "quiet" } else { tone }
    }

    fn rank(&self) -> impl Ord {
        (Reverse(self.concerns.first().copied().map(Reverse)), &self.name, &self.cell)
    }
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let sights = visit.service().sights(&visit.caller, cells).await;
    sights.map(|sight| {
        visit.console.history.read(&sight.found.cell, |history| Row::of(&sight, history))
    })
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let page = |frame: Frame, mut rows: Vec<Row>| {
        let (search, is_empty) = (Search::of(&visit.query), rows.is_empty());
        rows.retain(|row| search.finds([&row.name, &row.amqp_name, &row.cell].map(String::as_str)));
        rows.sort_by(|one, other| one.rank().cmp(&other.rank()));
        Page {
            sees_all: frame.warning.is_none()
                && visit.caller.may(Operation::ListQueues, &Target::everything()),
            may_create: visit.caller.may_somewhere(Operation::CreateQueue, None),
            first_commands: Way::of(&visit).first_commands(),
            frame,
            is_empty,
            shows_cells: visit
                .service()
                .broker()
                .cells()
                .iter()
                .filter(|it| visit.service().may_enter(&visit.caller, it))
                .nth(1)
                .is_some(),
            needing_attention: rows.iter().filter(|row| !row.concerns.is_empty()).count(),
            pager: Pager::cut(&mut rows, &visit.query),
            rows,
            query: visit.query.clone(),
        }
    };
    visit
        .show_gathered(visit.frame("Queues", Section::Queues), |cells| rows(&visit, cells), page)
        .await
}
