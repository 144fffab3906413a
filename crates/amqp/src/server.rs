//! Accepts connections, and stops them within a bounded time.

use std::io;
use std::pin::pin;
use std::time::Duration;

use fanq_broker::Broker;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::{Options, connection};

const STOP_GRACE: Duration = Duration::from_secs(3);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);

/// Serves until `stop` resolves. Each connection then gets its outstanding confirms and a
/// `connection.close`, so stop the broker only after this has returned.
pub async fn serve(listener: TcpListener, broker: Broker, options: Options, stop: impl Future) {
    let (stopping, _) = watch::channel(());
    let mut connections = JoinSet::new();
    let mut stop = pin!(async { drop(stop.await) });
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, peer)) => {
                    // This fails only on a socket that is already dead, which a read reports.
                    _ = stream.set_nodelay(true);
                    let (broker, stopping) = (broker.clone(), stopping.subscribe());
                    connections.spawn(connection::run(stream, peer, broker, options, stopping));
                }
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(cause) => {
                    // Usually no file descriptor is left, and trying again at once would spin.
                    warn!(%cause, "cannot accept an AMQP connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }

    drop(listener);
    stopping.send_replace(());
    let all_closed = async { while connections.join_next().await.is_some() {} };
    if timeout(STOP_GRACE, all_closed).await.is_err() {
        warn!(count = connections.len(), "closing AMQP connections that did not finish");
        connections.shutdown().await;
    }
}
