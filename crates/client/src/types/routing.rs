//! Exchanges and bindings.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use utoipa::{IntoParams, ToSchema};

use crate::types::ExchangeFields;

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NewExchange {
    pub name: String,
    #[serde(flatten)]
    pub settings: ExchangeFields,
}

#[derive(Clone, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExchangeView {
    pub name: String,
    pub cell: String,
    pub durable: bool,
    #[serde(flatten)]
    pub settings: ExchangeFields,
}

#[derive(Clone, Default, Deserialize, Serialize, IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BindingQuery {
    /// Only those in this cell.
    pub cell: Option<String>,
    /// Only those from this exchange.
    pub exchange: Option<String>,
    /// Only those to the queue of this AMQP name.
    pub queue: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Binding {
    /// By default the query's, else `/`.
    pub cell: Option<String>,
    pub exchange: String,
    /// A request gives its name or OCID, and an answer its AMQP name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    /// In place of `queue`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_exchange: Option<String>,
    #[serde(default)]
    pub key: String,
    /// Strings, numbers, booleans, or `{}` for any value.
    #[serde(default)]
    #[schema(value_type = Object)]
    pub arguments: Map<String, Json>,
    /// In place of `arguments`, for an AMQP table that JSON cannot say exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments_base64: Option<String>,
}
