//! The exchanges and their bindings.

use std::collections::BTreeMap;

use askama::Template;
use fanq_access::{Caller, Operation, Target};
use fanq_broker::Cell;
use fanq_engine::{Catalog, pattern_takes};
use fanq_model::{Bind, ExchangeInfo, ExchangeKind, QueueInfo};
use fanq_service::{Listing, may_bind};
use serde::{Deserialize, Serialize};

use super::cells::{Coverage, key_of, link};
use super::table_text;
use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::show::pager::{Pager, Search};

#[derive(Template)]
#[template(path = "exchanges.html")]
struct Page {
    frame: Frame,
    query: Form,
    shows_cells: bool,
    coverage: Coverage,
    /// No binding in a cell that is shown can have been left out.
    sees_every_queue: bool,
    may_declare: bool,
    may_bind: bool,
    rows: Vec<Row>,
    pager: Pager,
}

/// One for each binding, or for an exchange that has none.
#[derive(Clone, Deserialize, Serialize)]
struct Row {
    cell: String,
    exchange: String,
    badges: Vec<String>,
    alternate: Option<String>,
    is_internal: bool,
    may_delete: bool,
    binding: Option<Binding>,
    is_first: bool,
}

#[derive(Clone, Deserialize, Serialize)]
struct Binding {
    id: String,
    key: String,
    arguments: Vec<(String, String)>,
    destination: String,
    to_exchange: bool,
    /// It is a pattern that takes the search's text as a routing key.
    takes_search: bool,
    may_delete: bool,
}

impl Row {
    fn of(caller: &Caller, cell: &Cell, catalog: &Catalog, exchange: &ExchangeInfo) -> Self {
        let badges = [
            (true, exchange.kind.name()),
            (exchange.delayed_type.is_some(), exchange.routes_as().name()),
            (exchange.internal, "internal"),
            (exchange.auto_delete, "auto-delete"),
            (!exchange.durable, "transient"),
        ];
        let by_policy = || catalog.policies.of_exchange(&exchange.name)?.alternate_exchange();
        let alternate = exchange.alternate.as_deref().or_else(by_policy);
        let target = Target::cell(cell.name()).exchange(&exchange.name);
        Self {
            cell: cell.name().into(),
            exchange: exchange.name.clone(),
            badges: badges.into_iter().filter(|it| it.0).map(|(_, badge)| badge.into()).collect(),
            alternate: alternate.filter(|name| !name.is_empty()).map(Into::into),
            is_internal: exchange.internal,
            may_delete: !exchange.is_built_in() && caller.may(Operation::ChangeExchange, &target),
            binding: None,
            is_first: false,
        }
    }

    fn key(&self) -> String {
        key_of((&self.cell, &self.exchange, self.binding.as_ref().map(|it| &it.id)))
    }

    fn url(&self, page: &str, (name, text): (&str, &str)) -> String {
        let fields = [("cell", &*self.cell), ("exchange", &self.exchange), (name, text)];
        link(&format!("exchanges/{page}"), &fields)
    }

    fn try_url(&self, query: &Form) -> String {
        let is_a_key = self.binding.as_ref().is_some_and(|it| it.takes_search);
        self.url("try", ("key", if is_a_key { query.get("q").trim() } else { "" }))
    }

    fn delete_url(&self) -> String {
        link("exchanges/delete", &[("cell", &self.cell), ("exchange", &self.exchange)])
    }

    fn unbind_url(&self, binding: &Binding) -> String {
        self.url("unbind", ("binding", &binding.id))
    }

    fn is_found_by(&self, search: &Search) -> bool {
        let own = [&self.exchange].into_iter().chain(&self.alternate);
        let bound = self.binding.iter().flat_map(|it| {
            let arguments = it.arguments.iter().flat_map(|(key, value)| [key, value]);
            [&it.destination, &it.key].into_iter().chain(arguments)
        });
        self.binding.as_ref().is_some_and(|it| it.takes_search)
            || search.finds(own.chain(bound).map(String::as_str))
    }
}

impl Binding {
    fn queue_search(&self) -> String {
        format!("/console{}", Form::default().with("q", &self.destination).query())
    }
}

fn rows_of(visit: &PageRequest, cell: &Cell, catalog: &Catalog) -> Vec<Row> {
    let (caller, sought) = (&visit.caller, visit.query.get("q").trim());
    let queues: BTreeMap<&str, &QueueInfo> =
        catalog.queues.iter().map(|(it, _)| (it.name.as_str(), &**it)).collect();
    let (mut bindings, mut rows) = (catalog.bindings.iter().peekable(), Vec::new());
    for exchange in &catalog.exchanges {
        let (row, before) = (Row::of(caller, cell, catalog, exchange), rows.len());
        let has_patterns = exchange.routes_as() == ExchangeKind::Topic && !sought.is_empty();
        let bound = |bind: &Bind| {
            let queue = queues.get(&*bind.destination).filter(|_| !bind.to_exchange);
            let binding = Binding {
                id: key_of(bind),
                key: bind.key.clone(),
                arguments: table_text::pairs(&bind.arguments),
                destination: bind.destination.clone(),
                to_exchange: bind.to_exchange,
                takes_search: has_patterns && pattern_takes(&bind.key, sought),
                may_delete: may_bind(caller, cell, bind, queue.copied()),
            };
            Row { binding: Some(binding), ..row.clone() }
        };
        let own = std::iter::from_fn(|| bindings.next_if(|it| it.source == exchange.name));
        rows.extend(own.map(bound));
        // The built-in ones are always there, and so are of interest only when they are used.
        if rows.len() == before && !exchange.is_built_in() {
            rows.push(row);
        }
    }
    rows
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let Listing { items, missing } = visit.service().catalogs(&visit.caller, cells).await;
    let search = Search::of(&visit.query);
    let all = items.iter().flat_map(|(cell, catalog)| rows_of(visit, cell, catalog));
    let only = Some(visit.query.get("exchange")).filter(|name| !name.is_empty());
    let is_wanted =
        |row: &Row| only.is_none_or(|it| it == row.exchange) && row.is_found_by(&search);
    Listing { items: all.filter(is_wanted).collect(), missing }
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let page = |frame, mut rows: Vec<Row>| {
        rows.sort_by(|one, other| one.cell.cmp(&other.cell));
        let pager = Pager::cut(&mut rows, &visit.query);
        rows.chunk_by_mut(|one, next| (&one.cell, &one.exchange) == (&next.cell, &next.exchange))
            .for_each(|rows| rows[0].is_first = true);
        Page {
            frame,
            query: visit.query.clone(),
            shows_cells: visit.cells_to_read().len() > 1,
            coverage: visit.coverage_of_cells(),
            sees_every_queue: visit.caller.is_stored()
                || visit.caller.may(Operation::ListQueues, &Target::everything()),
            may_declare: !visit.cells_to_declare_in().is_empty(),
            may_bind: !visit.cells_to_bind_in().is_empty(),
            rows,
            pager,
        }
    };
    visit
        .show_gathered(
            visit.frame("Exchanges", Section::Exchanges),
            |cells| rows(&visit, cells),
            page,
        )
        .await
}
