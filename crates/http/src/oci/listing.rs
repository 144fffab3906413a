//! The parameters that the listings of queues and of groups both take.

use fanq_model::Ocid;

use super::common::{ACTIVE, Common, INACTIVE};
use crate::input::Query;
use crate::oci::paging::{Order, Paging};
use crate::server::error::ApiError;

/// Changes are instant, so only two of these are ever seen, but a listing may ask for any.
const STATES: [&str; 7] =
    [ACTIVE, INACTIVE, "CREATING", "UPDATING", "DELETING", "DELETED", "FAILED"];

pub(super) struct ListQuery {
    pub(super) paging: Paging,
    /// The inner `None` is text that is no OCID, and so matches nothing.
    id: Option<Option<Ocid>>,
    name: Option<String>,
    state: Option<&'static str>,
}

impl ListQuery {
    pub(super) fn asked(query: Query<'_>) -> Result<Self, ApiError> {
        Ok(Self {
            paging: Paging::asked(query, Order::asked(query)?)?,
            id: query.text("id").map(|id| Ocid::parse(&id)),
            name: query.text("displayName").map(Into::into),
            state: query.word("lifecycleState", &STATES.map(|state| (state, state)))?,
        })
    }

    pub(super) fn includes(&self, item: &Common<'_>) -> bool {
        self.id.is_none_or(|id| id == Some(item.ocid))
            && self.name.as_ref().is_none_or(|name| name == item.name)
            && self.state.is_none_or(|state| state == item.state)
    }
}
