//! The HTTP front end of fanq: the OCI Queue API, fanq's own `/v1`, `/healthz` and `/metrics`.
//!
//! It translates requests into broker calls and holds no queue logic. A request passes `server`
//! (the connection), `site` (where it claims to come from), `routes`, `forwarding`, `near_misses` and
//! `guard`, and is answered by `admin`, `messages` or `v1`.
//! `docs/oci.md` describes the API, and `docs/metrics.md` the metrics.

mod admin;
mod api;
mod call;
mod error;
mod forwarding;
mod guard;
mod input;
mod json_text;
mod messages;
mod metrics;
mod near_misses;
mod paging;
mod reply;
mod request_ids;
mod routes;
mod rules;
mod server;
mod site;
mod stall;
mod tags;
mod throttle;
mod time;
mod traffic;
mod v1;

pub use messages::ENCODING_PROPERTY;
pub use server::serve;

/// The server's settings that bear on HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Given out as `messagesEndpoint`, in place of the address that the client used.
    pub public_url: Option<String>,
    /// Serves requests whatever their `Host` and `Origin`.
    pub insecure: bool,
    /// Enforces OCI's ranges and refuses fanq's additions to the filter language.
    pub oci_limits: bool,
    pub max_filter_chars: usize,
    pub max_batch_messages: usize,
    /// Sets the cap on a request's body. The engine checks the messages themselves.
    pub max_message_bytes: u32,
    /// For each queue and each operation of the messages API.
    pub max_requests_per_second: Option<u32>,
    /// For each queue, each way.
    pub max_bytes_per_second: Option<u64>,
}

impl Options {
    /// What the API accepts as a filter.
    pub fn syntax(&self) -> fanq_filter::Syntax {
        fanq_filter::Syntax::new(self.max_filter_chars, self.oci_limits)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            public_url: None,
            insecure: false,
            oci_limits: false,
            max_filter_chars: fanq_filter::Syntax::default().max_chars,
            max_batch_messages: 1000,
            max_message_bytes: fanq_engine::Limits::default().max_message_bytes,
            max_requests_per_second: None,
            max_bytes_per_second: None,
        }
    }
}
