//! Replaying, tracing, moving and erasing, and how far each has come.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::types::Message;

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replay {
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// The earliest publish: a time in RFC 3339, or a duration ago such as `2h`.
    pub since: String,
    /// The latest publish, likewise; by default now.
    pub until: Option<String>,
    /// Only the messages that match this as well as the group's own filter.
    pub filter: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct WorkQuery {
    /// The cell (virtual host); by default any.
    pub cell: Option<String>,
    /// Only count, and change nothing.
    pub dry_run: Option<bool>,
    /// A name of your choice, under which you can ask how far the work has come.
    pub progress: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub replayed: u64,
    /// Those that match, but that a TTL or a length limit would have ended at once.
    pub skipped: u64,
    pub since: String,
    pub until: String,
    /// Whether the history has all that was published from `since` on.
    pub is_history_complete: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TraceQuery {
    /// The cell (virtual host); by default any.
    pub cell: Option<String>,
    /// Only this group's line; by default every group's.
    pub consumer_group_id: Option<String>,
    /// Only this message; 404 if the queue does not have it.
    pub id: Option<u64>,
    /// Only the messages that match.
    pub filter: Option<String>,
    /// Only messages with a higher id.
    pub after: Option<u64>,
    /// From 1 to 1000; by default 100. A queue with many groups may give fewer.
    pub limit: Option<u32>,
    /// A name of your choice, under which you can ask how far the search has come.
    pub progress: Option<String>,
}

/// The oldest first.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TracePage {
    pub items: Vec<Trace>,
    /// The `after` of the next page, or null on the last.
    pub next: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trace {
    pub id: u64,
    /// Whether the queue keeps it among the messages that no group took.
    pub is_unmatched: bool,
    /// One for each group that the caller may look into, the primary first.
    pub groups: Vec<GroupTrace>,
    pub message: Message,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupTrace {
    pub group_id: String,
    pub group_name: String,
    /// `waiting`, `inFlight`, `delayed` or `dead`. With a history also `notTaken`, `deleted`, `expired`,
    /// `purged`, `moved`, `deadLettered` or `discarded`, and without one `notHeld` for all of those.
    pub state: String,
    pub delivery_count: u32,
    /// When it died or left, or when its lease or its delay ends.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The reason of a death or of a discarding, as a dead letter gives it, or else a phrase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Move {
    /// The name or OCID of another queue in the same cell.
    pub to: String,
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    /// `live` (the default), `dead` or `unmatched`.
    pub from: Option<String>,
    /// Only the messages that match.
    pub filter: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Moved {
    pub moved: u64,
    /// Those that match, but are in flight, too large, or taken by no group of the other queue.
    pub stayed: u64,
    /// Whether it ended early, since the other queue or the disk is full.
    pub is_stopped: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// It takes one of the two.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Erase {
    pub filter: Option<String>,
    pub ids: Option<Vec<u64>>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Erased {
    pub queue_id: String,
    /// Each message counts once, however many groups held it.
    pub erased: u64,
    /// Whether the bytes of all that the cell no longer holds have left its journal.
    pub is_scrubbed: bool,
    /// The other queues that hold some of these messages, whose bytes therefore stay.
    pub held_elsewhere: Vec<Holder>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// Null where the caller may not list the queue.
    pub display_name: Option<String>,
    pub messages: u64,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Headway {
    /// `searching`, `replaying`, `moving`, `erasing` or `scrubbing`; null before and after the work.
    pub phase: Option<String>,
    /// Of this phase: bytes while scrubbing, and else messages.
    pub done: u64,
    pub total: u64,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct HistoryView {
    pub messages: u64,
    /// As `maxHistoryBytes` counts it.
    pub size_in_bytes: u64,
    /// It has all that was published from then on, but for what was erased.
    pub complete_since: String,
    /// The messages that went before their time, at `maxHistoryBytes`.
    pub dropped_for_size: u64,
    /// Those that did so since the disk was short.
    pub dropped_for_disk: u64,
}
