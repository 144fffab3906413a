//! What queues and groups have in common: a name, times, a state and tags.

use std::sync::Arc;

use fanq_engine::{CellId, Labels, Ocid, Revision};
use serde_json::{Value, json};

use crate::error::ApiError;
use crate::input::{Field, Object, Query};
use crate::paging::{Key, Order, Paging};
use crate::rules::Range;
use crate::time::rfc3339;

pub(super) const ACTIVE: &str = "ACTIVE";
pub(super) const INACTIVE: &str = "INACTIVE";

/// Changes are instant, so only two of these are ever seen, but a listing may ask for any.
const STATES: [&str; 7] =
    [ACTIVE, INACTIVE, "CREATING", "UPDATING", "DELETING", "DELETED", "FAILED"];

pub(super) fn read_name(field: Field<'_, '_>) -> Result<String, ApiError> {
    field.text_of(Range::NAME_CHARS).map(str::to_owned)
}

/// Replaces a setting if the request gave it.
pub(super) fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(given) = given {
        *setting = given;
    }
}

pub(super) struct Common<'a> {
    pub(super) ocid: Ocid,
    pub(super) number: u64,
    pub(super) name: &'a str,
    pub(super) revision: Revision,
    pub(super) state: &'static str,
    pub(super) labels: &'a Labels,
}

impl<'a> Common<'a> {
    pub(super) fn key(&self) -> Key<'a> {
        Key::new(self.name, self.revision.created, self.number, self.ocid.cell)
    }

    pub(super) fn show(&self) -> Value {
        let tags = |stored: &str| serde_json::from_str(stored).unwrap_or_else(|_| json!({}));
        json!({
            "id": self.ocid.to_string(),
            "displayName": self.name,
            "timeCreated": rfc3339(self.revision.created),
            "timeUpdated": rfc3339(self.revision.updated),
            "lifecycleState": self.state,
            "freeformTags": tags(&self.labels.freeform),
            "definedTags": tags(&self.labels.defined),
            "systemTags": {},
        })
    }
}

/// A resource, and the cell that its OCID needs.
pub(super) type InCell<T> = (CellId, Arc<T>);

/// The parameters that both listings take.
pub(super) struct Listing {
    pub(super) paging: Paging,
    /// The inner `None` is text that is no OCID, and so matches nothing.
    id: Option<Option<Ocid>>,
    name: Option<String>,
    state: Option<&'static str>,
}

impl Listing {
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

/// The tag maps that a request gave, each of which replaces the old one whole.
pub(super) struct LabelsPatch {
    freeform: Option<String>,
    defined: Option<String>,
}

impl LabelsPatch {
    pub(super) fn read(body: Object<'_, '_>) -> Result<Self, ApiError> {
        let freeform = |tags: Field<'_, '_>| read_tags(tags, |value| value.text().map(drop));
        let defined = |tags: Field<'_, '_>| read_tags(tags, |space| space.object().map(drop));
        Ok(Self {
            freeform: body.optional("freeformTags", freeform)?,
            defined: body.optional("definedTags", defined)?,
        })
    }

    pub(super) fn apply(self, labels: &mut Labels) {
        set(&mut labels.freeform, self.freeform);
        set(&mut labels.defined, self.defined);
    }
}

fn read_tags(
    tags: Field<'_, '_>,
    check: impl Fn(Field<'_, '_>) -> Result<(), ApiError>,
) -> Result<String, ApiError> {
    let map = tags.object()?;
    map.members().try_for_each(|(_, value)| check(value))?;
    let empty = map.members().next().is_none();
    Ok(if empty { String::new() } else { tags.canonical().to_string() })
}
