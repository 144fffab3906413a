//! Queue policies, stored users and connections.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::{IntoParams, ToSchema};

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct QueuePolicyView {
    pub name: String,
    /// By default the query's, else `/`.
    pub cell: Option<String>,
    /// An operator policy is laid over the other kind, and over a queue's own settings.
    #[serde(default)]
    pub is_operator_policy: bool,
    /// A regular expression that is searched for in each name.
    pub pattern: String,
    /// `all` (the default), `queues`, `classic_queues`, `quorum_queues` or `exchanges`.
    pub apply_to: Option<String>,
    /// Of the policies that match, only the highest applies.
    #[serde(default)]
    pub priority: i64,
    /// By the settings' names as flags. A duration is text such as `5m`, or counts milliseconds.
    #[schema(value_type = Object)]
    pub settings: Map<String, Json>,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PolicyRemovalQuery {
    /// By default `/`.
    pub cell: Option<String>,
    pub is_operator_policy: Option<bool>,
    /// Delete it also if the policy that then applies removes stored messages.
    pub confirm: Option<bool>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changed {
    /// `created`, `updated`, `unchanged` or `deleted`.
    pub effect: String,
    pub notes: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct UserView {
    pub name: String,
    pub tags: Vec<String>,
    pub has_password: bool,
    pub permissions: Vec<Permission>,
}

/// It has no `Debug`, since it holds a password.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserFields {
    /// For a new user.
    pub name: Option<String>,
    pub password: Option<String>,
    /// Any of `management`, `policymaker`, `monitoring`, `administrator` and `impersonator`.
    pub tags: Option<Vec<String>>,
}

/// Each pattern is a regular expression. One that is empty or absent allows nothing.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Permission {
    /// By default `/`.
    pub cell: Option<String>,
    /// With this, `write` and `read` are patterns of the routing keys of that exchange.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configure: Option<String>,
    pub write: Option<String>,
    pub read: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionView {
    /// The client's address and port.
    pub address: String,
    pub protocol: String,
    pub has_tls: bool,
    pub user: String,
    pub cell: String,
    /// The name that the client gives itself, or its library's.
    pub client: String,
    pub time_connected: String,
    pub channels: usize,
    pub consumers: usize,
    pub unacknowledged_messages: usize,
}

/// It closes the connections that match all that is given, of which there must be something.
#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CloseConnections {
    pub address: Option<String>,
    pub user: Option<String>,
    /// The clients are told it.
    pub reason: Option<String>,
}
