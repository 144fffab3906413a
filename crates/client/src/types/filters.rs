//! Trying filters and messages out.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::types::{AmqpProperties, Attributes, Message, Outcome};

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Explain {
    /// Strings and numbers.
    #[schema(value_type = Object)]
    pub attributes: Attributes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub properties: Option<Box<AmqpProperties>>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub outcome: Outcome,
    /// The primary comes first.
    pub groups: Vec<GroupExplanation>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupExplanation {
    pub id: String,
    pub display_name: String,
    pub is_enabled: bool,
    pub filter: String,
    /// Whether the filter matches, also if the group is disabled.
    pub matches: bool,
    /// Whether the group would get the message.
    pub receives: bool,
    /// One line for a person.
    pub reason: String,
    pub clauses: Vec<ClauseExplanation>,
}

/// One test of one attribute, with any `NOT` that applies to it alone.
#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClauseExplanation {
    pub text: String,
    /// In bytes of the filter's UTF-8.
    pub start: usize,
    /// Exclusive.
    pub end: usize,
    pub key: String,
    /// Null when the attribute is missing. Cut after 256 bytes.
    pub value: Option<String>,
    pub holds: bool,
    /// Whether this clause is a reason for the filter's outcome.
    pub is_decisive: bool,
    /// A likely slip, such as a key that differs only by case.
    pub hint: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CheckFilter {
    pub filter: String,
    /// Also try the filter on the messages that this queue holds, by name or OCID.
    pub queue_id: Option<String>,
    /// How many of the matches to show: from 0 to 100, by default 5.
    pub limit: Option<u32>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct FilterCheck {
    /// Why this server would refuse the filter, or null.
    pub error: Option<Finding>,
    pub warnings: Vec<Finding>,
    /// Null without a queue, or after an error.
    pub messages: Option<Trial>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Finding {
    /// `invalid`, `neverMatches` or `alwaysMatches`.
    pub code: String,
    pub message: String,
    /// In bytes of the filter's UTF-8.
    pub start: usize,
    /// Exclusive.
    pub end: usize,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    /// Each stored message counts once, whether live, dead or unmatched.
    pub examined: u64,
    pub matched: u64,
    /// The oldest matches.
    pub items: Vec<Message>,
}
