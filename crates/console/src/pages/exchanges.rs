//! The exchanges and their bindings.

use askama::Template;
use fanq_broker::Cell;
use fanq_engine::Catalog;
use fanq_message::Table;
use fanq_model::{Bind, ExchangeInfo};
use fanq_service::Listing;
use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::message::attributes;
use crate::show::pager::{Pager, Search};

#[derive(Template)]
#[template(path = "exchanges.html")]
struct Page {
    frame: Frame,
    query: Form,
    shows_cells: bool,
    rows: Vec<Row>,
    pager: Pager,
}

/// One for each binding, or for an exchange that has none.
#[derive(Deserialize, Serialize)]
struct Row {
    cell: String,
    exchange: String,
    badges: Vec<String>,
    alternate: Option<String>,
    binding: Option<Binding>,
    is_first: bool,
}

#[derive(Deserialize, Serialize)]
struct Binding {
    key: String,
    arguments: Vec<(String, String)>,
    destination: String,
    to_exchange: bool,
}

impl Row {
    fn of(cell: &Cell, exchange: &ExchangeInfo, binding: Option<&Bind>) -> Self {
        let badges = [
            (true, exchange.kind.name()),
            (exchange.internal, "internal"),
            (!exchange.durable, "transient"),
        ];
        Self {
            cell: cell.name().into(),
            exchange: exchange.name.clone(),
            badges: badges.into_iter().filter(|it| it.0).map(|(_, badge)| badge.into()).collect(),
            alternate: exchange.alternate.clone(),
            binding: binding.map(|it| Binding {
                key: it.key.clone(),
                arguments: attributes(Table(&it.arguments)),
                destination: it.destination.clone(),
                to_exchange: it.to_exchange,
            }),
            is_first: false,
        }
    }
}

impl Binding {
    fn queue_search(&self) -> String {
        format!("/console{}", Form::default().with("q", &self.destination).query())
    }
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let (Listing { items, missing }, mut rows) =
        (visit.service().catalogs(&visit.caller, cells).await, Vec::new());
    for (cell, Catalog { exchanges, bindings, .. }) in items {
        let mut bindings = bindings.iter().peekable();
        for exchange in &exchanges {
            let (row, before) = (|binding| Row::of(&cell, exchange, binding), rows.len());
            let own = std::iter::from_fn(|| bindings.next_if(|it| it.source == exchange.name));
            rows.extend(own.map(Some).map(row));
            // The built-in ones are always there, and so are of interest only when they are used.
            if rows.len() == before && !exchange.is_built_in() {
                rows.push(row(None));
            }
        }
    }
    let search = Search::of(&visit.query);
    rows.retain(|row| {
        let bound = row.binding.iter().flat_map(|it| [it.destination.as_str(), &it.key]);
        search.finds(bound.chain([row.exchange.as_str()]))
    });
    Listing { items: rows, missing }
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let page = |frame, mut rows: Vec<Row>| {
        rows.sort_by(|one, other| one.cell.cmp(&other.cell));
        let pager = Pager::cut(&mut rows, &visit.query);
        rows.chunk_by_mut(|one, next| (&one.cell, &one.exchange) == (&next.cell, &next.exchange))
            .for_each(|rows| rows[0].is_first = true);
        let query = visit.query.clone();
        Page { frame, query, shows_cells: visit.service().broker().cells().len() > 1, rows, pager }
    };
    visit
        .show_gathered(
            visit.frame("Exchanges", Section::Exchanges),
            |cells| rows(&visit, cells),
            page,
        )
        .await
}
