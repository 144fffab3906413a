//! Browsing stored messages, and redriving those that died or matched nothing.

use std::sync::Arc;

use askama::Template;
use axum::response::{IntoResponse, Redirect};
use fanq_engine::Stats;
use fanq_filter::Filter;
use fanq_model::{GroupInfo, MessageId, Side};
use fanq_service::Found;

use super::confirm::Confirm;
use crate::form::Form;
use crate::frame::{Frame, Link, Tab};
use crate::problem::{PageResult, Problem};
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::message::Message;
use crate::show::words::{self, counted};

/// A filter is tried on this many messages for one page, so that the page comes at once.
pub(super) const MAX_EXAMINED: u64 = 40_000;
const PAGE_MESSAGES: usize = 20;
/// Further groups are reached from the list of groups.
const GROUP_CHOICES: usize = 100;
const SIDES: [(Side, &str, &str); 3] = [
    (Side::Live, "", "Waiting"),
    (Side::Dead, "dead", "Dead letters"),
    (Side::Unmatched, "unmatched", "Unmatched"),
];

#[derive(Template)]
#[template(path = "messages.html")]
struct Page {
    frame: Frame,
    queue: Queue,
    query: Form,
    /// Each with how many messages it has.
    sides: Vec<(Link, u64)>,
    side: Side,
    group: Arc<GroupInfo>,
    groups: Vec<Arc<GroupInfo>>,
    refusal: Option<Problem>,
    messages: Vec<Message>,
    note: Option<String>,
    next: Option<String>,
    redrive: Option<String>,
}

/// What the query names.
struct View {
    found: Found,
    queue: Queue,
    group: Arc<GroupInfo>,
    side: Side,
    /// Without its place in the list.
    query: Form,
}

impl View {
    async fn of(visit: &PageRequest) -> PageResult<Self> {
        let asked = &visit.query;
        let (queue, found) = visit.find(asked.get("group")).await?;
        let side = SIDES
            .iter()
            .find(|(_, word, _)| *word == asked.get("from"))
            .map_or(Side::Live, |it| it.0);
        let keep = |query: Form, name| query.with(name, asked.get(name));
        let query = ["group", "from", "filter"].into_iter().fold(Form::default(), keep);
        Ok(Self { queue, group: Arc::clone(&found.group), found, side, query })
    }

    fn address(&self) -> fanq_service::Address<'_> {
        self.queue.group_address(if self.side == Side::Unmatched {
            ""
        } else {
            self.query.get("group")
        })
    }

    fn filter(&self, visit: &PageRequest) -> PageResult<Filter> {
        let filter = Filter::parse(self.query.get("filter"), visit.service().rules().syntax);
        filter.map_err(|mistake| Problem::invalid(format!("The filter is not valid: {mistake}")))
    }

    fn url(&self, query: &Form) -> String {
        format!("{}/messages{}", self.queue.url(), query.query())
    }
}

pub(crate) async fn browse(visit: PageRequest) -> PageResult {
    let view = View::of(&visit).await?;
    let (report, own) = (view.found.queue_report().await?, view.found.group_report().await?);
    let mut groups =
        Vec::from_iter(report.groups.iter().take(GROUP_CHOICES).map(|it| Arc::clone(&it.info)));
    let counts = [own.live.stats, own.dead.stats, report.unmatched.stats].map(Stats::held);
    if !groups.contains(&view.group) {
        groups.push(Arc::clone(&view.group));
    }
    let peek = async {
        let (filter, after) =
            (view.filter(&visit)?, MessageId(visit.query.get("after").parse().unwrap_or_default()));
        let search = fanq_service::Search {
            filter,
            after,
            limit: PAGE_MESSAGES,
            max_examined: MAX_EXAMINED,
        };
        Ok(visit.service().peek(&visit.caller, view.address(), view.side, search).await?)
    };
    // A refusal still shows the form, in which another group can be chosen.
    let (found, refusal) = peek
        .await
        .map_or_else(|refusal: Problem| (Default::default(), Some(refusal)), |page| (page, None));
    let link = |(side, word, label)| Link {
        label,
        url: view.url(&view.query.clone().with("from", word)),
        is_current: side == view.side,
    };
    let gave_up =
        found.is_partial && found.messages.len() < PAGE_MESSAGES && view.query.has("filter");
    let can_redrive =
        view.side != Side::Live && counts[view.side as usize] > 0 && refusal.is_none();
    let page = Page {
        frame: visit.frame_of(&view.queue, Tab::Messages),
        sides: SIDES.map(link).into_iter().zip(counts).collect(),
        messages: found.messages.iter().map(Message::new).collect(),
        note: gave_up
            .then(|| format!("Searched {}; there are more.", counted(found.examined, "message"))),
        next: found.next.map(|id| view.url(&view.query.clone().with("after", id.0))),
        redrive: can_redrive.then(|| format!("{}/redrive{}", view.queue.url(), view.query.query())),
        refusal,
        groups,
        side: view.side,
        group: view.group,
        query: view.query,
        queue: view.queue,
    };
    show_form(&page, page.refusal.as_ref())
}

pub(crate) async fn ask_redrive(visit: PageRequest) -> PageResult {
    let view = View::of(&visit).await?;
    let (what, fate) = match view.side {
        Side::Unmatched => (
            "unmatched messages".into(),
            "go through today's filters. Those that still match no group stay.",
        ),
        _ => (
            format!("dead letters of {}", words::group_name(&view.group)),
            "return to that group only, with a fresh count of deliveries.",
        ),
    };
    let which = match view.query.get("filter").trim() {
        "" => "All of them".into(),
        filter => format!("Those that match {filter}"),
    };
    let frame = visit.frame_of(&view.queue, Tab::Messages);
    let confirm =
        Confirm::new(frame, view.url(&view.query), "Redrive", format!("Redrive the {what}?"));
    Confirm { consequence: format!("{which} {fate}"), is_destructive: false, ..confirm }.show()
}

pub(crate) async fn redrive(visit: PageRequest) -> PageResult {
    let view = View::of(&visit).await?;
    let side = if view.side == Side::Live { Side::Dead } else { view.side };
    let done =
        visit.service().redrive(&visit.caller, view.address(), side, view.filter(&visit)?).await?;
    let query = view
        .query
        .clone()
        .with("done", "redriven")
        .with("moved", done.moved)
        .with("stayed", done.stayed);
    Ok(Redirect::to(&view.url(&query)).into_response())
}
