//! Which of a queue's messages a form means: a place, a group and a filter.

use std::sync::Arc;

use fanq_access::Operation as Need;
use fanq_filter::Filter;
use fanq_model::{GroupInfo, Side};
use fanq_service::Address;

use crate::form::Form;
use crate::problem::{PageResult, Problem};
use crate::request::PageRequest;
use crate::scene::Scene;
use crate::show::words;

/// `None` is the history. Each has its word in a form, and its label.
pub(super) const PLACES: [(Option<Side>, &str, &str); 4] = [
    (Some(Side::Live), "", "Waiting"),
    (Some(Side::Dead), "dead", "Dead letters"),
    (Some(Side::Unmatched), "unmatched", "Unmatched"),
    (None, "history", "History"),
];

pub(crate) struct Pick {
    pub(super) scene: Scene,
    pub(super) group: Arc<GroupInfo>,
    pub(super) side: Option<Side>,
    /// The fields that make it, with the group spelt out.
    pub(super) fields: Form,
}

impl Pick {
    /// Without a group it is the first on which the visitor has what `need` takes.
    pub(super) async fn of(visit: &PageRequest, given: &Form, need: Need) -> PageResult<Self> {
        let scene = visit.scene_with(given.get("group")).await?;
        let first = scene.groups_allowing(need).next().filter(|_| !given.has("group"));
        let group = Arc::clone(first.unwrap_or(scene.group()));
        let place = PLACES.iter().find(|(_, word, _)| *word == given.get("from"));
        let fields = given.only(&["from", "filter"]).with("group", scene.queue.ocid_of(&group));
        Ok(Self { scene, group, side: place.map_or(Some(Side::Live), |it| it.0), fields })
    }

    /// Unmatched messages and the history are the whole queue's.
    pub(super) fn is_of_a_group(&self) -> bool {
        matches!(self.side, Some(Side::Live | Side::Dead))
    }

    pub(super) fn address(&self) -> Address<'_> {
        self.scene.queue.group_address(if self.is_of_a_group() {
            self.fields.get("group")
        } else {
            ""
        })
    }

    /// On the group, or on the whole queue if that is what was picked.
    pub(super) fn allows(&self, need: Need) -> bool {
        if self.is_of_a_group() {
            self.scene.may_on(need, &self.group)
        } else {
            self.scene.may(need)
        }
    }

    /// `None` if the field is blank.
    pub(super) fn filter(&self, visit: &PageRequest) -> PageResult<Option<Filter>> {
        let filter = Filter::parse(self.fields.get("filter"), visit.service().rules().syntax);
        let filter =
            filter.map_err(|why| Problem::invalid(format!("The filter is not valid: {why}")))?;
        Ok(Some(filter).filter(|filter| !filter.is_empty()))
    }

    /// As in "dead letters of billing".
    pub(super) fn words(&self) -> String {
        match self.side {
            Some(Side::Live) => format!("messages of {}", words::group_name(&self.group)),
            Some(Side::Dead) => format!("dead letters of {}", words::group_name(&self.group)),
            Some(Side::Unmatched) => "unmatched messages".into(),
            None => "messages of the history".into(),
        }
    }

    /// Of the list of messages, with these fields.
    pub(super) fn url(&self, fields: &Form) -> String {
        format!("{}/messages{}", self.scene.queue.url(), fields.query())
    }
}
