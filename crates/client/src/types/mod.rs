//! The queries, bodies and answers of `/v1`. Their comments are the OpenAPI document's.
//!
//! Invariant: a request refuses a field that it does not know, and an answer does not.

mod amqp;
mod cells;
mod fields;
mod filters;
mod incidents;
mod messages;
mod operators;
mod queues;
mod routing;
mod topology;

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

pub use self::amqp::*;
pub use self::cells::*;
pub use self::fields::*;
pub use self::filters::*;
pub use self::incidents::*;
pub use self::messages::*;
pub use self::operators::*;
pub use self::queues::*;
pub use self::routing::*;
pub use self::topology::*;

#[derive(Deserialize, Serialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InCell {
    /// The cell (virtual host); by default any for a queue, and `/` for an exchange.
    pub cell: Option<String>,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct List<T> {
    #[schema(inline)]
    pub items: Vec<T>,
    /// The cells that gave no answer, whose items are missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unavailable_cells: Vec<String>,
}

/// The body of every refusal. OCI's routes give only the first two fields.
#[derive(Clone, Debug, Deserialize, Serialize, ToSchema)]
#[schema(as = Error)]
pub struct ErrorBody {
    #[schema(example = "InvalidParameter")]
    pub code: String,
    /// The cause and the remedy, for a person.
    pub message: String,
    /// The setting that was refused, as a flag or a key of a topology names it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setting: Option<String>,
    /// The message without the field's name, or without the remedy of `ConfirmationRequired`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
