//! Browsing and searching stored messages.

use std::sync::Arc;

use askama::Template;
use fanq_access::Operation as Need;
use fanq_engine::GroupReport;
use fanq_model::{GroupInfo, MessageId, Side};
use fanq_service::Search;

use super::pick::{PLACES, Pick};
use crate::frame::{Frame, Link, Tab};
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::respond::show_form;
use crate::show::message::Message;
use crate::show::words;

const PAGE_MESSAGES: usize = 20;
/// Enough to point the way, when there are thousands.
const MAX_OTHERS_NAMED: usize = 5;

#[derive(Template)]
#[template(path = "messages.html")]
struct Page {
    frame: Frame,
    pick: Pick,
    /// Each with how many messages it has, if the visitor may know.
    places: Vec<(Link, Option<u64>)>,
    groups: Vec<Arc<GroupInfo>>,
    /// Some other groups that have such messages: the name, the count and the address.
    others: Vec<(String, u64, String)>,
    is_newest_first: bool,
    refusal: Option<Problem>,
    messages: Vec<Message>,
    is_first_page: bool,
    examined: u64,
    next: Option<String>,
}

impl Page {
    /// The buttons that act on what the form picks: the path, and the label.
    fn actions(&self) -> Vec<(&'static str, &'static str)> {
        let (pick, scene) = (&self.pick, &self.pick.scene);
        let on_any = |need| scene.groups_allowing(need).next().is_some();
        let may = |need| if pick.is_of_a_group() { on_any(need) } else { scene.may(need) };
        let redrives = match pick.side {
            Some(Side::Dead) => may(Need::RedriveDeadLetters),
            Some(Side::Unmatched) => may(Need::RedriveUnmatched),
            _ => false,
        };
        let all = [
            (redrives, "redrive", "Redrive…"),
            (
                matches!(pick.side, Some(Side::Live) | None) && on_any(Need::ReplayMessages),
                "replay",
                "Replay…",
            ),
            (
                pick.side.is_some() && may(Need::MoveMessages) && scene.may_send_somewhere(),
                "move",
                "Move…",
            ),
            (scene.may(Need::EraseMessages), "erase", "Erase…"),
        ];
        all.into_iter().filter(|it| it.0).map(|(_, path, label)| (path, label)).collect()
    }
}

fn held(group: &GroupReport, side: Side) -> u64 {
    if side == Side::Dead { group.dead.stats.held() } else { group.live.stats.held() }
}

/// The groups that the visitor may look into, and that have messages on this side.
fn holding(pick: &Pick, side: Side) -> impl Iterator<Item = &GroupReport> {
    let groups = pick.scene.sight.report.groups.iter();
    groups.filter(move |it| held(it, side) > 0 && pick.scene.may_on(Need::PeekMessages, &it.info))
}

/// Dead letters are counted in every group, and their link leads to one that has some.
fn places(pick: &Pick) -> Vec<(Link, Option<u64>)> {
    let (scene, report) = (&pick.scene, &pick.scene.sight.report);
    let own = |side| scene.counts_of(&pick.group).map(|group| held(group, side));
    let place = |(side, word, label): (Option<Side>, &str, _)| {
        let mut fields = pick.fields.clone().with("from", word);
        let count = match side {
            Some(Side::Live) => own(Side::Live),
            Some(Side::Dead) => {
                if let Some(other) =
                    holding(pick, Side::Dead).next().filter(|_| own(Side::Dead) == Some(0))
                {
                    fields = fields.with("group", scene.queue.ocid_of(&other.info));
                }
                Some(holding(pick, Side::Dead).map(|group| held(group, Side::Dead)).sum())
            }
            _ if !scene.may(Need::PeekMessages) => return None,
            Some(Side::Unmatched) => scene.sight.has_totals.then(|| report.unmatched.stats.held()),
            None => {
                scene.queue.info.settings.history.map(|_| report.history.map(|it| it.messages))?
            }
        };
        Some((Link { label, url: pick.url(&fields), is_current: side == pick.side }, count))
    };
    PLACES.into_iter().filter_map(place).collect()
}

fn others(pick: &Pick) -> Vec<(String, u64, String)> {
    let Some(side) = pick.side.filter(|_| pick.is_of_a_group()) else { return Vec::new() };
    let describe = |it: &GroupReport| {
        let url = pick.url(&pick.fields.clone().with("group", pick.scene.queue.ocid_of(&it.info)));
        (words::group_name(&it.info).into(), held(it, side), url)
    };
    holding(pick, side)
        .filter(|it| it.info.id != pick.group.id)
        .take(MAX_OTHERS_NAMED)
        .map(describe)
        .collect()
}

pub(crate) async fn browse(visit: PageRequest) -> PageResult {
    let mut pick = Pick::of(&visit, &visit.query, Need::PeekMessages).await?;
    let is_newest_first = visit.query.get("order") == "newest";
    pick.fields = pick.fields.with("order", if is_newest_first { "newest" } else { "" });
    let peek = async {
        let search = Search {
            after: MessageId(visit.query.get("after").parse().unwrap_or_default()),
            is_newest_first,
            progress: visit.watch(&visit.query),
            ..Search::new(pick.filter(&visit)?.unwrap_or_default(), PAGE_MESSAGES)
        };
        Ok(match pick.side {
            Some(side) => visit.service().peek(&visit.caller, pick.address(), side, search).await?,
            None => visit.service().peek_history(&visit.caller, pick.address(), search).await?,
        })
    };
    // A refusal still shows the form, in which another group can be chosen.
    let (found, refusal) = peek
        .await
        .map_or_else(|refusal: Problem| (Default::default(), Some(refusal)), |page| (page, None));
    let page = Page {
        frame: visit.frame_of(&pick.scene, Tab::Messages),
        places: places(&pick),
        groups: pick.scene.groups_allowing(Need::PeekMessages).cloned().collect(),
        others: others(&pick),
        is_newest_first,
        messages: found.messages.iter().map(Message::new).collect(),
        is_first_page: !visit.query.has("after"),
        examined: found.examined,
        next: found.next.map(|id| pick.url(&pick.fields.clone().with("after", id.0))),
        refusal,
        pick,
    };
    show_form(&page, page.refusal.as_ref())
}
