//! Queues and their groups.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::{IntoParams, ToSchema};

use crate::types::{GroupFields, HistoryView, QueueFields};

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct QueueQuery {
    /// Only those in this cell.
    pub cell: Option<String>,
    pub compartment_id: Option<String>,
    pub display_name: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ChangeQuery {
    /// The cell (virtual host); by default any for a queue, and `/` for an exchange.
    pub cell: Option<String>,
    /// Say in `notes` what the change would do, and make none.
    pub dry_run: Option<bool>,
    /// Make the change also if it removes stored messages.
    pub confirm: Option<bool>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RemovalQuery {
    /// The cell (virtual host); by default any for a queue, and `/` for an exchange.
    pub cell: Option<String>,
    /// Only count what would go.
    pub dry_run: Option<bool>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ActivityQuery {
    /// Only this queue, by name or OCID.
    pub queue_id: Option<String>,
    /// Only this cell.
    pub cell: Option<String>,
}

/// What OCI shows of every queue and group.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub id: String,
    pub time_created: String,
    pub time_updated: String,
    /// `ACTIVE`, or `INACTIVE` for a disabled group.
    pub lifecycle_state: String,
    #[schema(value_type = Object)]
    pub system_tags: Map<String, Json>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueSummary {
    #[serde(flatten)]
    pub resource: Resource,
    pub cell: String,
    pub messages_endpoint: String,
    pub capabilities: Vec<String>,
    /// Of the primary group. Null where the caller may not read them.
    pub stats: Option<Stats>,
    /// The messages and dead letters of the other groups.
    pub other_group_messages: u64,
    #[serde(flatten)]
    pub settings: QueueFields,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueView {
    #[serde(flatten)]
    pub resource: Resource,
    pub cell: String,
    pub messages_endpoint: String,
    /// As OCI shows them.
    #[schema(value_type = Vec<Object>)]
    pub capabilities: Vec<Json>,
    /// Of the primary group. Null where the caller may not read them.
    pub stats: Option<Stats>,
    pub unmatched_messages: u64,
    /// Publishes so far that were repeats, and so not stored.
    pub repeated_messages: u64,
    /// Null if the queue keeps none.
    pub history: Option<HistoryView>,
    pub amqp: AmqpView,
    /// Where each setting comes from that does not have its default, by its name as a flag.
    #[serde(default)]
    pub origins: std::collections::BTreeMap<String, String>,
    /// One for each group, the primary's first.
    pub backlogs: Vec<GroupView>,
    /// After a change: what it does to stored messages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// After a change: how many stored messages it removes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub removed_messages: Option<u64>,
    #[serde(flatten)]
    pub settings: QueueFields,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct AmqpView {
    pub name: String,
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    /// RabbitMQ's arguments, as a client's `queue.declare` is to give them.
    #[schema(value_type = Object)]
    pub arguments: Map<String, Json>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupList {
    pub has_consumer_groups: bool,
    pub items: Vec<GroupView>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupView {
    #[serde(flatten)]
    pub resource: Resource,
    pub queue_id: String,
    pub group_id: String,
    pub group_name: String,
    /// Null where the caller may not read them.
    pub stats: Option<Stats>,
    /// Messages that are not due yet, because of a delay or the backoff.
    pub delayed_messages: u64,
    /// Messages that a backfill has yet to judge. The group delivers once this is 0.
    pub backfilling_messages: u64,
    pub consumers: u64,
    /// The most frequent tags of the waiting messages.
    pub tags: Vec<TagView>,
    pub other_tag_messages: u64,
    /// Waiting messages whose tag no consumer takes.
    pub unclaimed_messages: u64,
    /// After a change: what looks like a mistake, such as a filter that can never match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub settings: GroupFields,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewGroup {
    /// The queue's name or OCID, unless the path gives it.
    pub queue_id: Option<String>,
    /// Whether the group also gets the matching messages that the queue still holds.
    pub backfill: Option<bool>,
    #[serde(flatten)]
    pub settings: GroupFields,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TagView {
    pub tag: String,
    pub waiting_messages: u64,
    pub consumers: u64,
    pub unclaimed: bool,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stats {
    pub queue: Counts,
    pub dlq: Counts,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub visible_messages: u64,
    pub in_flight_messages: u64,
    pub size_in_bytes: u64,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Purge {
    /// The group's name or OCID; by default the primary group.
    pub consumer_group_id: Option<String>,
    pub all_groups: Option<bool>,
    /// Any of `live` (the default), `dead` and `unmatched`.
    pub from: Option<Vec<String>>,
    /// Only these channels.
    pub channel_ids: Option<Vec<String>>,
}

/// What a delete or a purge removed, or would. A message counts once for each group that holds it.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    /// Of the group that was deleted, or else of the queue.
    pub id: String,
    pub display_name: String,
    pub messages: u64,
    pub dead_letters: u64,
    pub unmatched_messages: u64,
    /// Of a deleted queue's history. These count once.
    pub history_messages: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct QueueActivity {
    pub id: String,
    pub display_name: String,
    pub cell: String,
    pub published_total: u64,
    /// Messages that no group took and the queue did not keep.
    pub dropped_total: u64,
    /// Messages that no group took and the queue holds now.
    pub unmatched: u64,
    /// The primary comes first.
    pub groups: Vec<GroupActivity>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupActivity {
    pub id: String,
    pub display_name: String,
    pub is_enabled: bool,
    pub is_paused: bool,
    pub waiting: u64,
    pub in_flight: u64,
    pub delayed: u64,
    pub dead: u64,
    /// Null when the group holds no live message.
    pub oldest_age_in_seconds: Option<f64>,
    /// AMQP consumers, and polls that are waiting now.
    pub consumers: u64,
    /// Redriven messages included.
    pub accepted_total: u64,
    pub delivered_total: u64,
    pub deleted_total: u64,
}

impl GroupActivity {
    pub fn live(&self) -> u64 {
        self.waiting.saturating_add(self.in_flight).saturating_add(self.delayed)
    }
}

impl Counts {
    pub fn messages(&self) -> u64 {
        self.visible_messages.saturating_add(self.in_flight_messages)
    }
}
