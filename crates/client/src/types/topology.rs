//! The whole server's topology, which travels as TOML inside JSON.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyFile {
    /// Cells, queues, groups, exchanges and bindings.
    pub toml: String,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ApplyTopology {
    pub toml: String,
    /// Only plan.
    pub dry_run: Option<bool>,
    /// Make also the changes that remove stored messages.
    pub confirm: Option<bool>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyPlan {
    pub dry_run: bool,
    pub changes: Vec<TopologyChange>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyChange {
    /// `create` or `update`.
    pub action: String,
    /// `cell`, `queue`, `group`, `exchange` or `binding`.
    pub kind: String,
    pub cell: String,
    /// A group's is `QUEUE/GROUP`, and a binding's is `SOURCE -> DESTINATION`.
    pub name: String,
    /// What an update changes, or a new binding's key and arguments.
    pub settings: Vec<SettingChange>,
    /// What it does to stored messages, and what looks like a mistake.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The values are TOML, and null where the setting is not given.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SettingChange {
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
}
