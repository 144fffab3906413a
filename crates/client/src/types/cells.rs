//! Cells.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CellSummary {
    pub name: String,
    /// How many it has.
    pub queues: usize,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewCell {
    pub name: String,
    /// In a cluster: the URL of a PostgreSQL database for its journal, in place of the cluster's.
    /// It must have no password: each node takes that from its password file.
    pub database: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CellChange {
    /// Another URL of the database that holds its journal, without a password.
    pub database: Option<String>,
    /// `classic` or `quorum`: what a declare makes if it names no type.
    pub default_queue_type: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CellMove {
    /// A node's name, as in the cluster's status.
    pub node: String,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Assignment {
    pub compartment_id: String,
}
