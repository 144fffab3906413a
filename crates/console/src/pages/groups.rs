//! The list of a queue's groups.

use std::sync::Arc;

use askama::Template;
use fanq_access::Operation as Need;
use fanq_model::GroupInfo;

use crate::form::Form;
use crate::frame::{Frame, Tab};
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::respond::show;
use crate::scene::Scene;
use crate::show::pager::{Pager, Search};
use crate::show::words;

#[derive(Template)]
#[template(path = "groups.html")]
struct Page {
    frame: Frame,
    scene: Scene,
    query: Form,
    /// Each with the rate at which it takes messages.
    rows: Vec<(Arc<GroupInfo>, f64)>,
    pager: Pager,
}

pub(crate) async fn list(visit: PageRequest) -> PageResult {
    let (scene, search) = (visit.scene().await?, Search::of(&visit.query));
    if scene.sight.groups.is_empty() {
        scene.require(Need::ListConsumerGroups)?;
    }
    let is_found = |it: &&Arc<GroupInfo>| {
        search.finds([words::group_name(it)])
            || (search.finds([it.settings.filter.source()]) && scene.shows_settings_of(it))
    };
    let mut groups = Vec::from_iter(scene.sight.groups.iter().filter(is_found).cloned());
    let pager = Pager::cut(&mut groups, &visit.query);
    let rows = visit.console.history.read(&scene.queue.cell, |history| {
        let rates = history.rates(scene.queue.info.id);
        let with_rate = |group: Arc<GroupInfo>| {
            let rate = rates.map_or(0.0, |rates| rates.accepted_by(group.id));
            (group, rate)
        };
        groups.into_iter().map(with_rate).collect()
    });
    let frame = visit.frame_of(&scene, Tab::Groups);
    show(&Page { frame, scene, query: visit.query.clone(), rows, pager })
}
