//! The STOMP front end of fanq, versions 1.0 to 1.2, which speaks OCI Queue's dialect and, in
//! `rabbitmq`, that of RabbitMQ's plugin.
//!
//! It translates, and holds no queue logic. In OCI's dialect a SEND is a publish, a subscription is one long poll
//! after another, and an ACK or a NACK hands in the receipt that REST would have given.

mod batch;
mod connection;
mod counts;
mod destination;
mod fault;
mod handshake;
mod input;
mod message;
mod outbox;
mod rabbitmq;
mod relay;
mod session;
mod subscription;
mod window;
pub mod wire;

use fanq_access::Authenticator;
use fanq_filter::Syntax;
use fanq_listen::Listener;
use fanq_service::Service;

pub use counts::frame_counts;

/// Serves until `stop` resolves. Each connection then gets its outstanding receipts and an ERROR,
/// so stop the broker only after this has returned.
pub async fn serve(
    listener: Listener,
    service: Service,
    authenticator: Authenticator,
    options: Options,
    stop: impl Future,
) {
    let converse = move |connection| {
        connection::run(connection, service.clone(), authenticator.clone(), options)
    };
    listener.serve("STOMP", stop, converse).await;
}

/// The server's settings that bear on STOMP.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// A larger body is refused before it arrives. The engine checks the whole message.
    pub max_message_bytes: usize,
    /// Of selectors.
    pub syntax: Syntax,
    /// Holds channel ids and visibility to OCI's ranges.
    pub oci_limits: bool,
}
