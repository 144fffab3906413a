//! The list of queues, with those that need attention first.

use std::cmp::Reverse;

use askama::Template;
use fanq_access::Operation;
use fanq_broker::Cell;
use fanq_engine::QueueReport;
use fanq_service::Listing;
use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::history::CellHistory;
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::concern::Concern;
use crate::show::pager::{Pager, Search};
use crate::show::words;

#[derive(Template)]
#[template(path = "queues.html")]
struct Page {
    frame: Frame,
    query: Form,
    is_empty: bool,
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
    groups: u64,
    backlog: u64,
    published: f64,
    delivered: f64,
    dead: u64,
    dropped: u64,
}

impl Row {
    fn of(cell: &Cell, report: &QueueReport, history: &CellHistory) -> Self {
        let (info, rates) = (&report.info, history.rates(report.info.id));
        Self {
            ocid: cell.id().queue(info.id).to_string(),
            name: info.settings.display_name.clone(),
            amqp_name: info.name.clone(),
            cell: cell.name().into(),
            concerns: Concern::of(report, history),
            groups: report.groups.len() as u64,
            backlog: report.groups.iter().map(|group| group.live.stats.held()).sum(),
            published: rates.map_or(0.0, |rates| rates.published),
            delivered: rates.map_or(0.0, |rates| rates.delivered),
            dead: report.groups.iter().map(|group| group.dead.stats.held()).sum(),
            dropped: report.dropped,
        }
    }

    fn rank(&self) -> impl Ord {
        (Reverse(self.concerns.first().copied().map(Reverse)), &self.name, &self.cell)
    }
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let reports = visit.service().reports(&visit.caller, Operation::GetQueue, cells).await;
    reports.map(|(cell, report)| {
        visit.console.history.read(&cell, |history| Row::of(&cell, &report, history))
    })
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let page = |frame, mut rows: Vec<Row>| {
        let (search, is_empty) = (Search::of(&visit.query), rows.is_empty());
        rows.retain(|row| search.finds([&row.name, &row.amqp_name, &row.cell].map(String::as_str)));
        rows.sort_by(|one, other| one.rank().cmp(&other.rank()));
        Page {
            frame,
            is_empty,
            shows_cells: visit.service().broker().cells().len() > 1,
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
