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
    /// Of an import: what it passes over.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// It has no `Debug`, since the file holds passwords.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportDefinitions {
    /// The text of a file that RabbitMQ has exported.
    pub json: String,
    /// For one virtual host's file: the cell that it goes to.
    pub cell: Option<String>,
    /// Only plan.
    pub dry_run: Option<bool>,
    /// Go on without what fanq cannot honour, such as streams and shovels.
    pub skip_unsupported: Option<bool>,
    /// Import also the policies that remove stored messages.
    pub confirm: Option<bool>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TopologyChange {
    /// `create`, `update`, or in an import `keep`.
    pub action: String,
    /// `cell`, `queue`, `group`, `exchange`, `binding`, a kind of policy, `user`, or a kind of permission.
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
