//! The exchanges and their bindings.

use askama::Template;
use fanq_access::{Operation, Target};
use fanq_broker::Cell;
use fanq_engine::{Bind, Catalog, Engine, ExchangeInfo};
use fanq_message::Table;
use foldhash::HashSet;

use crate::form::Form;
use crate::problem::Answer;
use crate::show::message::attributes;
use crate::show::pager::{Pager, Search};
use crate::visit::{Frame, Section, Visit, show};

#[derive(Template)]
#[template(path = "exchanges.html")]
struct Page<'a> {
    frame: Frame,
    query: Form,
    shows_cells: bool,
    rows: Vec<Row<'a>>,
    pager: Pager,
}

/// One for each binding, or for an exchange that has none.
struct Row<'a> {
    cell: &'a Cell,
    exchange: &'a ExchangeInfo,
    binding: Option<&'a Bind>,
    is_first: bool,
}

impl Row<'_> {
    fn arguments(&self) -> Vec<(String, String)> {
        self.binding.map(|binding| attributes(Table(&binding.arguments))).unwrap_or_default()
    }

    fn queue_search(&self, name: &str) -> String {
        format!("/console{}", Form::default().with("q", name).query())
    }
}

pub(crate) async fn list(visit: Visit) -> Answer {
    let mut cells = visit.ask_every_cell(|engine| Engine::catalog(engine)).await?;
    cells.retain(|(cell, _)| visit.caller.may(Operation::GetCell, &Target::cell(cell.name())));
    for (cell, Catalog { queues, bindings, .. }) in &mut cells {
        let hidden = queues
            .iter()
            .filter(|(it, _)| !visit.caller.may(Operation::ListQueues, &Target::of(cell, it)));
        let hidden: HashSet<_> = hidden.map(|(queue, _)| &queue.name).collect();
        bindings.retain(|binding| binding.to_exchange || !hidden.contains(&binding.destination));
    }
    let mut rows = Vec::new();
    for (cell, Catalog { exchanges, bindings, .. }) in &cells {
        let mut bindings = bindings.iter().peekable();
        for exchange in exchanges {
            let (row, before) =
                (|binding| Row { cell, exchange, binding, is_first: false }, rows.len());
            rows.extend(
                std::iter::from_fn(|| bindings.next_if(|it| it.source == exchange.name))
                    .map(Some)
                    .map(row),
            );
            // The built-in ones are always there, and so are of interest only when they are used.
            if rows.len() == before && !exchange.is_built_in() {
                rows.push(row(None));
            }
        }
    }
    let search = Search::of(&visit.query);
    rows.retain(|row| {
        let bound = row.binding.into_iter().flat_map(|it| [it.destination.as_str(), &it.key]);
        search.finds(bound.chain([row.exchange.name.as_str()]))
    });
    let pager = Pager::cut(&mut rows, &visit.query);
    rows.chunk_by_mut(|one, next| std::ptr::eq(one.exchange, next.exchange))
        .for_each(|rows| rows[0].is_first = true);
    let frame = visit.frame("Exchanges", Section::Exchanges);
    show(&Page { frame, query: visit.query.clone(), shows_cells: cells.len() > 1, rows, pager })
}
