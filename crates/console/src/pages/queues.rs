//! The list of queues, with those that need attention first.

use std::cmp::Reverse;
use std::time::Duration;

use askama::Template;
use fanq_access::{Operation, Target};
use fanq_engine::{Engine, GroupReport, QueueReport};

use crate::form::Form;
use crate::history::{CellHistory, SPAN};
use crate::problem::Answer;
use crate::show::pager::{Pager, Search};
use crate::show::words::{self, held};
use crate::visit::{Frame, Queue, Section, Visit, show};

/// A backlog that is older than this, with nobody to take it, is worth a look.
const PATIENCE: Duration = Duration::from_secs(300);
const TAGS_LOOKED_AT: usize = 20;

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

struct Row {
    queue: Queue,
    concerns: Vec<Concern>,
    groups: String,
    backlog: String,
    published: String,
    delivered: String,
    dead: u64,
    dropped: u64,
}

/// The gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Concern {
    Dropping,
    DeadLetters,
    Unmatched,
    UnclaimedTag,
    Stalled,
}

impl Concern {
    pub(super) fn tone(self) -> &'static str {
        if self == Self::Dropping { "bad" } else { "warn" }
    }

    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Dropping => "dropping messages",
            Self::DeadLetters => "dead letters",
            Self::Unmatched => "unmatched messages",
            Self::UnclaimedTag => "tag without a consumer",
            Self::Stalled => "nobody consumes",
        }
    }

    pub(super) fn of(report: &QueueReport, history: &CellHistory) -> Vec<Self> {
        let any = |test: fn(&GroupReport) -> bool| report.groups.iter().any(test);
        let last_drop = history.of(report.info.id).and_then(|series| series.last_drop);
        let found = [
            (Self::Dropping, last_drop.is_some_and(|at| history.latest < at + SPAN)),
            (Self::DeadLetters, any(|group| held(group.dead.stats) > 0)),
            (Self::Unmatched, held(report.unmatched.stats) > 0),
            (
                Self::UnclaimedTag,
                any(|it| it.tags(TAGS_LOOKED_AT).iter().any(|tag| tag.consumers == 0)),
            ),
            (Self::Stalled, any(is_stalled)),
        ];
        found.into_iter().filter(|&(_, applies)| applies).map(|(concern, _)| concern).collect()
    }
}

fn is_stalled(GroupReport { live, .. }: &GroupReport) -> bool {
    let is_served = live.consumers > 0 || live.stats.leased > 0;
    live.stats.waiting > 0 && !is_served && live.oldest_age.is_some_and(|age| age > PATIENCE)
}

pub(crate) async fn list(visit: Visit) -> Answer {
    let mut cells = visit.ask_every_cell(|engine| Engine::report(engine)).await?;
    for (cell, reports) in &mut cells {
        reports.retain(|it| visit.caller.may(Operation::GetQueue, &Target::of(cell, &it.info)));
    }
    let (search, history) = (Search::of(&visit.query), &visit.console.history);
    let mut found = Vec::new();
    for (cell, reports) in &cells {
        let is_wanted = |report: &&QueueReport| {
            search.finds([
                report.info.settings.display_name.as_str(),
                &report.info.name,
                cell.name(),
            ])
        };
        history.read(cell, |history| {
            let judged =
                reports.iter().filter(is_wanted).map(|it| (cell, it, Concern::of(it, history)));
            found.extend(judged);
        });
    }
    found.sort_by_key(|(cell, report, concerns)| {
        let gravest = Reverse(concerns.first().copied().map(Reverse));
        (gravest, report.info.settings.display_name.as_str(), cell.name())
    });
    let needing_attention = found.iter().filter(|(.., concerns)| !concerns.is_empty()).count();
    let pager = Pager::cut(&mut found, &visit.query);
    let rows = found.into_iter().map(|(cell, report, concerns)| {
        let rates = history.read(cell, |it| it.rates(report.info.id).cloned()).unwrap_or_default();
        Row {
            queue: Queue::new(cell.clone(), report.info.clone()),
            concerns,
            groups: words::count(report.groups.len() as u64),
            backlog: words::count(report.groups.iter().map(|group| held(group.live.stats)).sum()),
            published: words::rate(rates.published),
            delivered: words::rate(rates.delivered),
            dead: report.groups.iter().map(|group| held(group.dead.stats)).sum(),
            dropped: report.dropped,
        }
    });
    show(&Page {
        frame: visit.frame("Queues", Section::Queues),
        is_empty: cells.iter().all(|(_, reports)| reports.is_empty()),
        shows_cells: cells.len() > 1,
        needing_attention,
        rows: rows.collect(),
        pager,
        query: visit.query.clone(),
    })
}
