//! Accepts connections for any protocol, with or without TLS, and stops them within a bounded time.

mod tls;

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tokio_util::either::Either;
use tracing::{debug, warn};

pub use self::tls::{Tls, TlsError};

const STOP_GRACE: Duration = Duration::from_secs(3);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const TLS_HANDSHAKE_TIME: Duration = Duration::from_secs(10);

/// A write must be followed by a flush, since TLS holds bytes back.
pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

pub struct Listener {
    pub socket: TcpListener,
    pub tls: Option<Tls>,
    /// Further connections are closed at once.
    pub max_connections: usize,
}

pub struct Connection {
    pub stream: Stream,
    pub peer: SocketAddr,
    /// Changes when the server stops. The connection then has a few seconds to end well.
    pub stopping: watch::Receiver<()>,
}

impl Listener {
    /// Runs `converse` for each connection until `stop` resolves. `protocol` is for the log.
    pub async fn serve<F: Future<Output = ()> + Send>(
        self,
        protocol: &'static str,
        stop: impl Future,
        converse: impl Fn(Connection) -> F + Send + Sync + 'static,
    ) {
        let (converse, (stopping, _)) = (Arc::new(converse), watch::channel(()));
        let (mut connections, mut was_full) = (JoinSet::new(), false);
        let mut stop = pin!(async { drop(stop.await) });
        loop {
            let accepted = tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.socket.accept() => accepted,
            };
            let is_full = connections.len() >= self.max_connections;
            if is_full && !was_full {
                warn!(protocol, "refusing connections; raise --max-connections");
            }
            was_full = is_full;
            match accepted {
                Ok(_) if is_full => {}
                Ok((socket, peer)) => {
                    let (tls, stopping) = (self.tls.clone(), stopping.subscribe());
                    let converse = Arc::clone(&converse);
                    connections.spawn(async move {
                        // Boxed, so that a connection does not carry its handshake for life.
                        match Box::pin(open(socket, tls)).await {
                            Ok(stream) => converse(Connection { stream, peer, stopping }).await,
                            Err(cause) => debug!(protocol, %peer, %cause, "no TLS handshake"),
                        }
                    });
                }
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(cause) => {
                    // Usually no file descriptor is left, and trying again at once would spin.
                    warn!(protocol, %cause, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            }
        }

        drop(self.socket);
        stopping.send_replace(());
        let all_closed = async { while connections.join_next().await.is_some() {} };
        if timeout(STOP_GRACE, all_closed).await.is_err() {
            warn!(protocol, count = connections.len(), "closing connections that did not finish");
            connections.shutdown().await;
        }
    }
}

async fn open(socket: TcpStream, tls: Option<Tls>) -> io::Result<Stream> {
    // This fails only on a socket that is already dead, which the first read reports.
    _ = socket.set_nodelay(true);
    Ok(match tls {
        None => Either::Left(socket),
        Some(tls) => {
            Either::Right(timeout(TLS_HANDSHAKE_TIME, tls.acceptor().accept(socket)).await??.into())
        }
    })
}
