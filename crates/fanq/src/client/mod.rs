//! A client of the OCI Queue REST API and of fanq's additions, for the commands and the benchmark.

mod admin;
mod backoff;
mod credentials;
mod endpoint;
pub(crate) mod filters;
mod http;
pub(crate) mod insight;
mod messages;
mod model;
mod names;
mod oci_config;
mod options;
pub(crate) mod tls;
pub(crate) mod topology;
mod v1;

pub(crate) use self::admin::Search;
pub(crate) use self::backoff::Backoff;
pub(crate) use self::endpoint::Endpoint;
use self::http::Target;
pub(crate) use self::http::{Client, ClientError, Reply};
pub(crate) use self::messages::{Message, Messages, Poll, Source};
pub(crate) use self::model::{Group, GroupFields, Purge, Queue, QueueFields, QueueSummary, Stats};
pub(crate) use self::names::PRIMARY;
pub(crate) use self::options::{Options, variable};
pub(crate) use self::v1::{Backlog, QueueView, Timing};

/// The default cell's default compartment.
pub(crate) const DEFAULT_COMPARTMENT: &str = "/";
