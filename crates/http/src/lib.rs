//! The HTTP front end of fanq: the OCI Queue API, fanq's own `/v1`, RabbitMQ's `/api`,
//! `/healthz` and `/metrics`.
//!
//! It parses a request, calls the service and encodes the answer. `docs/oci.md` and `docs/api.md`
//! describe the two APIs, and `docs/metrics.md` the metrics.

pub mod forward;
mod input;
mod metrics;
mod oci;
mod rabbitmq;
mod server;
mod time;
mod v1;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::SystemTime;

use fanq_listen::Census;

pub use server::{Arrival, Endpoint, serve};
pub use v1::contents::message_contents;

/// What the process says of itself, in `/metrics` and `/api`.
pub struct Host {
    pub listeners: Vec<Listening>,
    pub started: SystemTime,
    /// The machine's, or the container's.
    pub memory_bytes: u64,
    /// Each kind of STOMP frame, with how many there have been.
    pub stomp_frames: Box<dyn Fn() -> Vec<(&'static str, u64)> + Send + Sync>,
}

pub struct Listening {
    /// As in its flag.
    pub protocol: &'static str,
    /// Each with whether it has TLS.
    pub addresses: Vec<(SocketAddr, bool)>,
    pub census: Arc<Census>,
}

/// The server's settings that bear on HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// Given out as `messagesEndpoint`, in place of the address that the client used.
    pub public_url: Option<String>,
    /// Serves requests whatever their `Host` and `Origin`.
    pub insecure: bool,
    /// Enforces OCI's ranges on receives and batches.
    pub oci_limits: bool,
    pub max_batch_messages: usize,
    /// Sets the cap on a request's body. The engine checks the messages themselves.
    pub max_message_bytes: u32,
    /// For each queue and each operation of the messages API.
    pub max_requests_per_second: Option<u32>,
    /// For each queue, each way.
    pub max_bytes_per_second: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            public_url: None,
            insecure: false,
            oci_limits: false,
            max_batch_messages: 1000,
            max_message_bytes: fanq_model::Limits::default().max_message_bytes,
            max_requests_per_second: None,
            max_bytes_per_second: None,
        }
    }
}
