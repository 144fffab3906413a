//! The connected clients, and what each consumes.

use askama::Template;
use fanq_broker::Cell;
use fanq_engine::{ClientReport, ConsumerReport, TagsTaken};
use fanq_service::Listing;
use serde::{Deserialize, Serialize};

use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::show::pager::{Pager, Search};
use crate::show::words;

const MAX_CONSUMERS: usize = 50;

#[derive(Template)]
#[template(path = "connections.html")]
struct Page {
    frame: Frame,
    query: Form,
    rows: Vec<Row>,
    pager: Pager,
}

#[derive(Deserialize, Serialize)]
struct Row {
    /// Those with consumers come first, then by cell and age.
    rank: (bool, String, u64),
    /// Empty past the page that was asked for.
    html: String,
}

#[derive(Template)]
#[template(path = "connection.html")]
struct Card<'a> {
    cell: &'a Cell,
    client: &'a ClientReport,
}

impl Card<'_> {
    fn queue_of(&self, consumer: &ConsumerReport) -> Queue {
        Queue::new(self.cell.clone(), consumer.queue.clone())
    }

    fn rank(&self) -> (bool, String, u64) {
        (self.client.consumers.is_empty(), self.cell.name().into(), self.client.id.0)
    }

    fn is_found_by(&self, search: &Search) -> bool {
        let (profile, consumers) = (&self.client.profile, self.client.consumers.iter());
        let consumed = consumers.flat_map(|it| [&it.tag, &it.queue.settings.display_name]);
        let own = [&profile.address, &profile.user, &profile.name];
        search.finds(own.into_iter().chain(consumed).map(String::as_str))
    }
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let Listing { items, missing } = visit.service().clients(&visit.caller, cells).await;
    let (search, reach) = (Search::of(&visit.query), Pager::reach(&visit.query));
    let all = items.iter().map(|(cell, client)| Card { cell, client });
    let mut cards: Vec<_> = all.filter(|card| card.is_found_by(&search)).collect();
    cards.sort_by_cached_key(Card::rank);
    let row = |(index, card): (usize, &Card<'_>)| {
        let html = if index < reach { card.render().unwrap_or_default() } else { String::new() };
        Row { rank: card.rank(), html }
    };
    Listing { items: cards.iter().enumerate().map(row).collect(), missing }
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let page = |frame, mut rows: Vec<Row>| {
        rows.sort_by(|one, other| one.rank.cmp(&other.rank));
        let pager = Pager::cut(&mut rows, &visit.query);
        Page { frame, query: visit.query.clone(), rows, pager }
    };
    visit
        .show_gathered(
            visit.frame("Connections", Section::Connections),
            |cells| rows(&visit, cells),
            page,
        )
        .await
}
