//! The connected clients, and what each consumes.

use std::sync::Arc;

use askama::Template;
use fanq_broker::Cell;
use fanq_engine::{ClientReport, ConsumerReport, TagsTaken};
use fanq_service::{Listing, may_close};
use serde::{Deserialize, Serialize};

use super::cells::{Coverage, key_of, link};
use crate::form::Form;
use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::show::pager::{Pager, Search};
use crate::show::words;

const MAX_CONSUMERS: usize = 50;
const MAX_TAGS: usize = 20;

#[derive(Template)]
#[template(path = "connections.html")]
struct Page {
    frame: Frame,
    query: Form,
    coverage: Coverage,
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
    visit: &'a PageRequest,
    search: &'a Search,
    cell: &'a Cell,
    client: &'a ClientReport,
    key: String,
    /// Those that the search finds, or all if it finds the connection itself.
    consumers: Vec<&'a ConsumerReport>,
    /// Of those, how many are on earlier pages.
    skipped: usize,
}

/// Ids start again when a cell is opened, and addresses are used again, so neither is enough.
pub(super) fn connection_key(cell: &str, client: &ClientReport) -> String {
    key_of((cell, client.id.0, client.connected_at.0, &client.profile.address))
}

pub(super) fn is_stomp(client: &ClientReport) -> bool {
    client.profile.protocol.starts_with("STOMP")
}

fn tags_of(consumer: &ConsumerReport) -> &[Arc<str>] {
    match &consumer.takes {
        TagsTaken::Any | TagsTaken::Untagged => &[],
        TagsTaken::Words(tags) | TagsTaken::Parts(tags) | TagsTaken::Only(tags) => tags,
    }
}

fn texts_of(consumer: &ConsumerReport) -> impl Iterator<Item = &str> {
    let ConsumerReport { tag, queue, group, selector, .. } = consumer;
    [tag.as_str(), &queue.name, &queue.settings.display_name]
        .into_iter()
        .chain((!group.is_primary()).then_some(group.settings.name.as_str()))
        .chain(selector.as_ref().map(|it| it.source()))
        .chain(tags_of(consumer).iter().map(|it| &**it))
}

impl<'a> Card<'a> {
    /// `None` if the query leaves it out.
    fn new(
        visit: &'a PageRequest,
        search: &'a Search,
        (cell, client): &'a (Cell, ClientReport),
    ) -> Option<Self> {
        let (query, profile) = (&visit.query, &client.profile);
        let key = connection_key(cell.name(), client);
        if query.has("connection") && query.get("connection") != key {
            return None;
        }
        let is_found = search.finds([
            &*profile.address,
            &profile.user,
            &profile.name,
            &profile.protocol,
            cell.name(),
        ]);
        let consumers = Vec::from_iter(
            client.consumers.iter().filter(|it| is_found || search.finds(texts_of(it))),
        );
        let last_page = consumers.len().saturating_sub(1) / MAX_CONSUMERS * MAX_CONSUMERS;
        let skipped = query.get("from").parse().unwrap_or(0).min(last_page);
        (is_found || !consumers.is_empty()).then_some(Self {
            visit,
            search,
            cell,
            client,
            key,
            consumers,
            skipped,
        })
    }

    fn queue_of(&self, consumer: &ConsumerReport) -> Queue {
        Queue::new(self.cell.clone(), consumer.queue.clone())
    }

    fn rank(&self) -> (bool, String, u64) {
        (self.client.consumers.is_empty(), self.cell.name().into(), self.client.id.0)
    }

    fn row_key(&self, consumer: &ConsumerReport) -> String {
        key_of((&self.key, consumer.session, &consumer.tag))
    }

    fn has_hidden_consumers(&self) -> bool {
        self.client.sessions.iter().map(|it| it.consumers).sum::<usize>()
            > self.client.consumers.len()
    }

    /// The first few, and how many more there are. One that was searched for is among the few.
    fn tags(&self, consumer: &'a ConsumerReport) -> (Vec<&'a str>, usize) {
        let mut tags = Vec::from_iter(tags_of(consumer).iter().map(|it| &**it));
        let more = tags.len().saturating_sub(MAX_TAGS);
        if more > 0 {
            tags.sort_by_cached_key(|tag| !self.search.finds([*tag]));
            tags.truncate(MAX_TAGS);
        }
        (tags, more)
    }

    fn close_url(&self) -> Option<String> {
        may_close(&self.visit.caller, self.cell, self.client).then(|| {
            link("connections/close", &[("cell", self.cell.name()), ("connection", &self.key)])
        })
    }

    fn pager(&self) -> Pager {
        let (total, end) = (self.consumers.len(), self.skipped + MAX_CONSUMERS);
        let page = |from: usize| {
            let (search, from) = (self.visit.query.get("q"), from.to_string());
            link("connections", &[("q", search), ("connection", &self.key), ("from", &from)])
        };
        let [first, last, all] =
            [self.skipped + 1, end.min(total), total].map(|it| words::count(it as u64));
        Pager {
            summary: format!("Consumers {first}–{last} of {all}"),
            previous: (self.skipped > 0).then(|| page(self.skipped.saturating_sub(MAX_CONSUMERS))),
            next: (end < total).then(|| page(end)),
        }
    }
}

async fn rows(visit: &PageRequest, cells: Vec<Cell>) -> Listing<Row> {
    let Listing { items, missing } = visit.service().clients(&visit.caller, cells).await;
    let (search, reach) = (Search::of(&visit.query), Pager::reach(&visit.query));
    let mut cards = Vec::from_iter(items.iter().filter_map(|it| Card::new(visit, &search, it)));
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
        Page { frame, query: visit.query.clone(), coverage: visit.coverage_of_cells(), rows, pager }
    };
    visit
        .show_gathered(
            visit.frame("Connections", Section::Connections),
            |cells| rows(&visit, cells),
            page,
        )
        .await
}
