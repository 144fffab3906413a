//! The queue that a page is about, with its addresses in the console.

use std::sync::Arc;

use fanq_access::Target;
use fanq_broker::Cell;
use fanq_model::{GroupInfo, QueueInfo};
use fanq_service::Address;

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) cell: Cell,
    pub(crate) info: Arc<QueueInfo>,
    pub(crate) ocid: String,
}

impl Queue {
    pub(crate) fn new(cell: Cell, info: Arc<QueueInfo>) -> Self {
        Self { ocid: cell.id().queue(info.id).to_string(), cell, info }
    }

    pub(crate) fn target(&self) -> Target<'_> {
        Target::of(&self.cell, &self.info)
    }

    pub(crate) fn name(&self) -> &str {
        &self.info.settings.display_name
    }

    pub(crate) fn url(&self) -> String {
        format!("/console/queues/{}", self.ocid)
    }

    pub(crate) fn groups_url(&self) -> String {
        self.url() + "/groups"
    }

    pub(crate) fn message_url(&self, id: u64) -> String {
        format!("{}/message?id=%23{id}", self.url())
    }

    pub(crate) fn address(&self) -> Address<'_> {
        Address::queue_id(&self.ocid)
    }

    pub(crate) fn ocid_of(&self, group: &GroupInfo) -> String {
        self.cell.id().group(group.queue, group.id).to_string()
    }

    pub(crate) fn url_of(&self, group: &GroupInfo) -> String {
        format!("{}/groups/{}", self.url(), self.ocid_of(group))
    }

    /// By its OCID. Empty text means the primary.
    pub(crate) fn group_address<'a>(&'a self, ocid: &'a str) -> Address<'a> {
        self.address().group(Some(ocid).filter(|ocid| !ocid.is_empty()))
    }
}
