//! The list of a queue's groups.

use askama::Template;
use fanq_access::Operation;
use fanq_engine::{GroupReport, QueueReport};

use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::problem::PageResult;
use crate::queue::Queue;
use crate::request::PageRequest;
use crate::respond::show;
use crate::show::pager::{Pager, Search};
use crate::show::words;

#[derive(Template)]
#[template(path = "groups.html")]
struct Page {
    frame: Frame,
    queue: Queue,
    query: Form,
    /// Each with the rate at which it takes messages.
    rows: Vec<(GroupReport, f64)>,
    pager: Pager,
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let (queue, QueueReport { mut groups, .. }) = visit.report().await?;
    let (id, search) = (queue.info.id, Search::of(&visit.query));
    groups
        .retain(|it| search.finds([words::group_name(&it.info), it.info.settings.filter.source()]));
    groups.retain(|it| {
        visit.caller.may(Operation::ListConsumerGroups, &queue.target().group(&it.info))
    });
    let pager = Pager::cut(&mut groups, &visit.query);
    let rows = visit.console.history.read(&queue.cell, |history| {
        let with_rate = |group: GroupReport| {
            let rate = history.rates(id).map_or(0.0, |rates| rates.accepted_by(group.info.id));
            (group, rate)
        };
        groups.into_iter().map(with_rate).collect()
    });
    let frame = visit.frame_of(&queue, Tab::Groups);
    show(&Page { frame, queue, query: visit.query.clone(), rows, pager })
}
