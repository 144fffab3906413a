//! The AMQP 0-9-1 front end of fanq, which speaks RabbitMQ's dialect.
//!
//! It translates, and holds no queue logic: `inbound` turns frames into the engine's calls, and
//! `outbound` turns the engine's notices into frames. Neither does I/O, which is left to
//! `connection`. A channel is the engine's session of the same number.

mod close;
mod connection;
mod inbound;
mod outbound;
mod terms;
pub mod wire;

use fanq_access::Authenticator;
use fanq_cluster::Cluster;
use fanq_filter::Syntax;
use fanq_listen::Listener;
use fanq_model::settings::Rules;

/// Serves until `stop` resolves. Each connection then gets its outstanding confirms and a
/// `connection.close`, so stop the broker only after this has returned.
pub async fn serve(
    listener: Listener,
    cluster: Cluster,
    authenticator: Authenticator,
    options: Options,
    stop: impl Future,
) {
    let converse = move |connection| {
        connection::run(connection, cluster.clone(), authenticator.clone(), options)
    };
    listener.serve("AMQP", stop, converse).await;
}

/// The server's settings that bear on AMQP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// A larger body is refused before it arrives. As in RabbitMQ, properties do not count.
    pub max_message_bytes: u32,
    pub max_filter_chars: usize,
    /// Refuses fanq's additions to the filter language.
    pub oci_limits: bool,
}

impl Options {
    fn rules(&self) -> Rules {
        Rules {
            oci_limits: self.oci_limits,
            syntax: Syntax::new(self.max_filter_chars, self.oci_limits),
        }
    }
}
