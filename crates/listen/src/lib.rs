//! Accepts connections for any protocol, with or without TLS, and stops them within a bounded time.

mod certificate;
mod error_log;
mod relay;
mod tls;
mod trust;

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsStream;
use tokio_util::either::Either;
use tracing::{debug, warn};

pub use self::relay::{Secret, relay};
pub use self::tls::{Tls, TlsError};
pub use self::trust::{Shown, believing};
pub use error_log::ErrorLog;

const STOP_GRACE: Duration = Duration::from_secs(3);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const TLS_HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// A host that loses power sends nothing, and would keep its place and its deliveries for ever.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new()
    .with_time(Duration::from_secs(60))
    .with_interval(Duration::from_secs(10))
    .with_retries(6);

/// A write must be followed by a flush, since TLS holds bytes back.
pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// All the addresses of one protocol.
pub struct Listener {
    /// At least one.
    pub sockets: Vec<(TcpListener, Option<Tls>)>,
    pub census: Arc<Census>,
    /// Further connections are closed at once.
    pub max_connections: usize,
    /// The file descriptors that connections may take. All listeners share them, so that together
    /// they leave enough for the journal.
    pub descriptors: Arc<Semaphore>,
    /// On a node of a cluster: what another node says before it passes a client on.
    pub secret: Option<Secret>,
}

/// Counts one protocol's connections.
#[derive(Debug, Default)]
pub struct Census {
    pub open: AtomicU64,
    pub accepted: AtomicU64,
    /// For want of room.
    pub refused: AtomicU64,
}

#[derive(Clone, Copy, Debug)]
pub struct Ends {
    /// The client's own address, also when it is relayed.
    pub peer: SocketAddr,
    pub local: SocketAddr,
    pub has_tls: bool,
}

pub struct Connection {
    pub stream: Stream,
    pub ends: Ends,
    /// Whether it comes through another node, and so must not be passed on again.
    pub is_relayed: bool,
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
        let mut turn = 0;
        loop {
            self.census.open.store(connections.len() as u64, Relaxed);
            turn += 1;
            let (accepted, tls) = tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.accept(turn) => accepted,
            };
            match accepted {
                Ok((socket, peer)) => {
                    let admitted = self.admit(connections.len());
                    if let (Err(remedy), false) = (&admitted, was_full) {
                        warn!(protocol, "refusing connections; {remedy}");
                    }
                    was_full = admitted.is_err();
                    let Census { accepted, refused, .. } = &*self.census;
                    (if was_full { refused } else { accepted }).fetch_add(1, Relaxed);
                    let (Ok(descriptor), Ok(local)) = (admitted, socket.local_addr()) else {
                        continue;
                    };
                    let (has_tls, stopping) = (tls.is_some(), stopping.subscribe());
                    let (converse, secret) = (Arc::clone(&converse), self.secret.clone());
                    connections.spawn(async move {
                        // Boxed, so that a connection does not carry its handshake for life.
                        match Box::pin(open(socket, peer, tls, secret, stopping.clone())).await {
                            Ok((stream, client)) => {
                                let (peer, is_relayed) = (client.unwrap_or(peer), client.is_some());
                                let ends = Ends { peer, local, has_tls };
                                converse(Connection { stream, ends, is_relayed, stopping }).await;
                            }
                            Err(cause) => debug!(protocol, %peer, %cause, "no handshake"),
                        }
                        drop(descriptor);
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

        drop(self.sockets);
        stopping.send_replace(());
        let all_closed = async { while connections.join_next().await.is_some() {} };
        if timeout(STOP_GRACE, all_closed).await.is_err() {
            warn!(protocol, count = connections.len(), "closing connections that did not finish");
            connections.shutdown().await;
        }
    }

    /// Each turn starts at another socket, so that a busy one starves none.
    async fn accept(&self, turn: usize) -> (io::Result<(TcpStream, SocketAddr)>, Option<Tls>) {
        let count = self.sockets.len();
        poll_fn(|context| {
            let mut in_turn = self.sockets.iter().cycle().skip(turn % count).take(count);
            let ready = in_turn.find_map(|(socket, tls)| match socket.poll_accept(context) {
                Poll::Ready(accepted) => Some((accepted, tls.clone())),
                Poll::Pending => None,
            });
            ready.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }

    /// A place beside `open` connections, or how to make room.
    fn admit(&self, open: usize) -> Result<OwnedSemaphorePermit, &'static str> {
        if open >= self.max_connections {
            return Err("raise --max-connections");
        }
        let descriptor = Arc::clone(&self.descriptors).try_acquire_owned();
        descriptor.or(Err("raise the limit on open files (ulimit -Hn, or LimitNOFILE in systemd)"))
    }
}

/// Also gives the address of the client that another node is passing on.
async fn open(
    socket: TcpStream,
    peer: SocketAddr,
    tls: Option<Tls>,
    secret: Option<Secret>,
    mut stopping: watch::Receiver<()>,
) -> io::Result<(Stream, Option<SocketAddr>)> {
    tune(&socket);
    let mut stream = match tls {
        None => Either::Left(socket),
        Some(tls) => {
            let accepted = timeout(TLS_HANDSHAKE_TIME, tls.accept(socket, peer)).await??;
            Either::Right(Box::new(accepted.into()))
        }
    };
    let Some(secret) = secret else { return Ok((stream, None)) };
    tokio::select! {
        client = relay::accept(&mut stream, &secret) => Ok((stream, client?)),
        _ = stopping.changed() => Err(io::ErrorKind::Interrupted.into()),
    }
}

fn tune(socket: &TcpStream) {
    // These fail only on a socket that is already dead, which the first read reports.
    _ = socket.set_nodelay(true);
    _ = SockRef::from(socket).set_tcp_keepalive(&KEEPALIVE);
}
