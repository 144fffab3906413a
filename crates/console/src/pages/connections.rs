//! The connected clients, and what each consumes.

use askama::Template;
use fanq_access::{Operation, Target};
use fanq_broker::Cell;
use fanq_engine::{ClientReport, ConsumerReport, Engine, TagsTaken};

use crate::form::Form;
use crate::problem::Answer;
use crate::show::pager::{Pager, Search};
use crate::show::words;
use crate::visit::{Frame, Queue, Section, Visit, show};

const MOST_CONSUMERS: usize = 50;

#[derive(Template)]
#[template(path = "connections.html")]
struct Page<'a> {
    frame: Frame,
    query: Form,
    rows: Vec<(&'a Cell, &'a ClientReport)>,
    pager: Pager,
}

impl Page<'_> {
    fn queue_of(&self, cell: &Cell, consumer: &ConsumerReport) -> Queue {
        Queue::new(cell.clone(), consumer.queue.clone())
    }
}

pub(crate) async fn list(visit: Visit) -> Answer {
    let mut cells = visit.ask_every_cell(|engine| Engine::clients(engine)).await?;
    cells.retain(|(cell, _)| visit.caller.may(Operation::GetCell, &Target::cell(cell.name())));
    for (cell, clients) in &mut cells {
        let is_visible = |it: &ConsumerReport| {
            visit.caller.may(Operation::GetQueue, &Target::of(cell, &it.queue))
        };
        clients.iter_mut().for_each(|client| client.consumers.retain(is_visible));
    }
    let search = Search::of(&visit.query);
    let is_wanted = |(_, client): &(&Cell, &ClientReport)| {
        let (profile, consumers) = (&client.profile, client.consumers.iter());
        let consumed = consumers.flat_map(|it| [&it.tag, &it.queue.settings.display_name]);
        search.finds(
            [&profile.address, &profile.user, &profile.name]
                .into_iter()
                .chain(consumed)
                .map(String::as_str),
        )
    };
    let all =
        cells.iter().flat_map(|(cell, clients)| clients.iter().map(move |client| (cell, client)));
    let mut rows: Vec<_> = all.filter(is_wanted).collect();
    rows.sort_by_key(|(cell, client)| (client.consumers.is_empty(), cell.name(), client.id));
    let pager = Pager::cut(&mut rows, &visit.query);
    let frame = visit.frame("Connections", Section::Connections);
    show(&Page { frame, query: visit.query.clone(), rows, pager })
}
