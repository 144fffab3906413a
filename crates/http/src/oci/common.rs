//! What answers show of queues and groups alike: a name, times and a state.

use fanq_broker::Cell;
use fanq_model::settings::{InOci, Setting};
use fanq_model::{GroupInfo, Ocid, QueueInfo, Revision};
use serde_json::{Map, Value as Json, json};

use super::paging::Key;
use crate::time::rfc3339;

pub(super) const ACTIVE: &str = "ACTIVE";
pub(super) const INACTIVE: &str = "INACTIVE";

pub(crate) struct Common<'a> {
    pub(super) ocid: Ocid,
    number: u64,
    pub(super) name: &'a str,
    revision: Revision,
    pub(super) state: &'static str,
}

impl<'a> Common<'a> {
    pub(crate) fn of_queue(cell: &Cell, queue: &'a QueueInfo) -> Self {
        let (ocid, name) = (cell.id().queue(queue.id), &queue.settings.display_name);
        Self { ocid, number: queue.id.0, name, revision: queue.revision, state: ACTIVE }
    }

    pub(crate) fn of_group(cell: &Cell, group: &'a GroupInfo) -> Self {
        let (ocid, name) = (cell.id().group(group.queue, group.id), &group.settings.name);
        let state = if group.settings.enabled { ACTIVE } else { INACTIVE };
        Self { ocid, number: group.id.0, name, revision: group.revision, state }
    }

    pub(super) fn key(&self) -> Key<'a> {
        Key::new(self.name, self.revision.created, self.number, self.ocid.cell)
    }

    pub(crate) fn resource(&self) -> fanq_client::types::Resource {
        fanq_client::types::Resource {
            id: self.ocid.to_string(),
            time_created: rfc3339(self.revision.created),
            time_updated: rfc3339(self.revision.updated),
            lifecycle_state: self.state.into(),
            system_tags: Map::new(),
        }
    }

    pub(super) fn show(&self, settings: Map<String, Json>) -> Json {
        let mut shown = json!(self.resource());
        settings.into_iter().for_each(|(name, value)| shown[name] = value);
        shown
    }
}

pub(super) fn is_shown<T>(row: &Setting<T>) -> bool {
    row.in_oci == InOci::TakenAndShown
}

pub(crate) fn is_in_summary<T>(row: &Setting<T>) -> bool {
    ["name", "display-name", "compartment", "filter", "freeform-tags", "defined-tags"]
        .contains(&row.name)
}
