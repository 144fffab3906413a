//! One connection, from its handshake to its close. It is one task with a reading and a writing
//! half, which wait apart, so a publisher that is held back still gets its deliveries.
//!
//! Invariant: a `connection.close` or its answer is the last frame, behind every confirm that the
//! client has earned.

mod handshake;
mod input;
mod login;
mod pulse;
mod reading;
mod relay;
mod spares;
mod writing;

use std::future::pending;
use std::io;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fanq_access::Authenticator;
use fanq_broker::Broker;
use fanq_cluster::Cluster;
use fanq_listen::{Connection, Ends, ErrorLog};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::debug;

use self::handshake::{Opened, Outcome};
use self::input::{Farewell, Input};
use crate::Options;
use crate::close::{Close, Code, Ending};
use crate::inbound::Inbound;
use crate::outbound::Outbound;
use crate::wire::Method;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// For a client to take what is due to it when its connection closes.
const CLOSING_TIME: Duration = Duration::from_secs(30);
/// For the client's last word. Closing over unread bytes resets the connection, and the client
/// might then never see the server's.
const LINGER: Duration = Duration::from_secs(1);

const LOST: Ending = Ending::Cut("the socket was closed");

/// Channels that the writing half has closed, for the reading half to learn of. Each is here before
/// its `channel.close` is written, and so before the answer can be read.
type FailedChannels = Mutex<Vec<u16>>;

pub(crate) async fn run(
    connection: Connection,
    cluster: Cluster,
    authenticator: Authenticator,
    options: Options,
) {
    let Connection { stream, ends: ends @ Ends { peer, .. }, is_relayed, mut stopping } =
        connection;
    let (source, sink) = tokio::io::split(stream);
    let mut socket = Socket { input: Input::new(source), sink, farewell: None };
    let opened = tokio::select! {
        opened = timeout(HANDSHAKE_TIME, Box::pin(handshake::open(&mut socket, &cluster, &authenticator, ends, is_relayed))) => {
            opened.unwrap_or(Err(Ending::Cut("the handshake took too long")))
        }
        _ = stopping.changed() => Err(Close::shutdown().into()),
    };
    let mut log = ErrorLog::new(peer);
    let ending = match opened {
        Ok(Outcome::Elsewhere(elsewhere)) => {
            Box::pin(relay::run(&mut socket, elsewhere, peer, stopping)).await
        }
        Ok(Outcome::Here(opened)) => {
            let (user, vhost) = (&opened.terms.user, &opened.terms.vhost);
            debug!(%peer, user, vhost, "an AMQP connection opened");
            log = ErrorLog { peer, user: user.clone(), vhost: vhost.clone() };
            converse(&mut socket, opened, cluster.broker(), options, stopping, log.clone()).await
        }
        Err(ending) => ending,
    };
    match &ending {
        Ending::Closed(close) if close.code != Code::ConnectionForced => {
            log.closing("an AMQP connection", None, close);
        }
        _ => debug!(%peer, ?ending, "an AMQP connection ended"),
    }
    _ = timeout(CLOSING_TIME, socket.close(ending)).await;
}

/// Returns once the client is disconnected from the broker, with all but the last frame written.
async fn converse(
    socket: &mut Socket<impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    Opened { terms, caller, cell, client, receiver }: Opened,
    broker: &Broker,
    options: Options,
    mut stopping: watch::Receiver<()>,
    log: ErrorLog,
) -> Ending {
    let Socket { input, sink, farewell } = socket;
    let (failed, is_closing) = (FailedChannels::default(), AtomicBool::new(false));
    let outbound = Outbound::new(&terms, log);
    let mut writing = pin!(writing::run(
        sink,
        receiver,
        outbound,
        terms.heartbeat,
        &client,
        &failed,
        &is_closing
    ));
    let ending = {
        let mut reading = pin!(reading::run(input, Inbound::new(terms, options), &client, &failed));
        tokio::select! {
            ending = &mut reading => ending,
            _ = stopping.changed() => Close::shutdown().into(),
            () = caller.revoked(|caller| caller.enter(broker, &cell)) => {
                let code = if caller.is_stored() { Code::ConnectionForced } else { Code::AccessRefused };
                code.because("the user's access has been withdrawn").into()
            }
            written = &mut writing => {
                return match written {
                    Ok(close) => close.unwrap_or_else(Close::unavailable).into(),
                    Err(_) => {
                        // What the client sent before it hung up still counts.
                        _ = timeout(LINGER, reading).await;
                        LOST
                    }
                };
            }
        }
    };
    match ending {
        Ending::Cut(_) => return ending,
        Ending::Requested => *farewell = Some(Farewell::Close),
        Ending::Closed(_) => {}
    }

    is_closing.store(true, Ordering::Relaxed);
    client.disconnect();
    // A client that is stuck in a write does not read, so its input has to be taken meanwhile.
    let listening = async {
        if farewell.is_none() {
            *farewell = Some(input.farewell().await);
        }
        pending().await
    };
    tokio::select! {
        written = timeout(CLOSING_TIME, writing) => match written {
            Ok(Ok(close)) => close.map_or(ending, Ending::Closed),
            _ => LOST,
        },
        never = listening => never,
    }
}

struct Socket<R, W> {
    input: Input<R>,
    sink: W,
    /// The client's last word, if it has been read.
    farewell: Option<Farewell>,
}

impl<R: AsyncRead + Unpin, W: AsyncWrite + Unpin> Socket<R, W> {
    async fn send(&mut self, method: Method<'_>) -> io::Result<()> {
        let mut frame = Vec::new();
        method.write(&mut frame, 0);
        write(&mut self.sink, &frame).await
    }

    async fn close(&mut self, ending: Ending) -> io::Result<()> {
        let farewell = match ending {
            Ending::Cut(_) => None,
            Ending::Requested => Some(Farewell::Close),
            Ending::Closed(close) => {
                let mut frame = Vec::new();
                close.write(&mut frame, 0);
                write(&mut self.sink, &frame).await?;
                match self.farewell {
                    None => timeout(LINGER, self.input.farewell()).await.ok(),
                    heard => heard,
                }
            }
        };
        if farewell != Some(Farewell::Close) {
            return self.sink.shutdown().await;
        }
        self.send(Method::ConnectionCloseOk).await?;
        self.sink.shutdown().await?;
        _ = timeout(LINGER, self.input.farewell()).await;
        Ok(())
    }
}

async fn write(sink: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes).await?;
    sink.flush().await
}
