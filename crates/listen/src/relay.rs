//! How one node of a cluster passes a client on to another's listener.
//!
//! Before the client's own bytes it sends a zero, with which no protocol here begins, then the
//! other node's secret and the client's address. The other answers with a zero.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use rustls::CertificateError;
use subtle::ConstantTimeEq;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::tls::fingerprint;
use crate::{Stream, believing, tune};

const MARK: u8 = 0;
/// A node speaks at once. Whoever does not is left to its protocol's own patience.
const INTRODUCTION_TIME: Duration = Duration::from_secs(2);

/// Random, and known to the nodes of one cluster.
pub type Secret = Arc<str>;

/// With `certificate`, which is a fingerprint, the connection has TLS.
pub async fn relay(
    address: &str,
    secret: &str,
    certificate: Option<&str>,
    client: SocketAddr,
) -> io::Result<Stream> {
    let socket = TcpStream::connect(address).await?;
    tune(&socket);
    let mut stream = match certificate.map(str::to_owned) {
        None => Either::Left(socket),
        Some(expected) => {
            let config = believing(rustls::DEFAULT_VERSIONS, move |shown| {
                match fingerprint(shown.certificate) == expected {
                    true => Ok(()),
                    false => Err(CertificateError::ApplicationVerificationFailure.into()),
                }
            });
            let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
            let connected = connector.connect(socket.peer_addr()?.ip().into(), socket).await?;
            Either::Right(Box::new(connected.into()))
        }
    };
    let ip = match client.ip() {
        IpAddr::V4(ip) => ip.to_ipv6_mapped(),
        IpAddr::V6(ip) => ip,
    };
    let words = [&[MARK], secret.as_bytes(), &ip.octets(), &client.port().to_be_bytes()].concat();
    stream.write_all(&words).await?;
    stream.flush().await?;
    match stream.read_u8().await? {
        MARK => Ok(stream),
        _ => Err(io::Error::other("it is not a node of this cluster")),
    }
}

/// `None` if this is a client of our own, of whose bytes none has then been taken.
pub(crate) async fn accept(stream: &mut Stream, secret: &str) -> io::Result<Option<SocketAddr>> {
    let Ok(first) = timeout(INTRODUCTION_TIME, peek(stream)).await else { return Ok(None) };
    if first? != Some(MARK) {
        return Ok(None);
    }
    let introduction = async {
        let mut given = vec![0; 1 + secret.len()];
        stream.read_exact(&mut given).await?;
        if !bool::from(given[1..].ct_eq(secret.as_bytes())) {
            return Err(ErrorKind::PermissionDenied.into());
        }
        let ip = Ipv6Addr::from(stream.read_u128().await?).to_canonical();
        let client = SocketAddr::new(ip, stream.read_u16().await?);
        stream.write_u8(MARK).await?;
        stream.flush().await?;
        Ok(Some(client))
    };
    timeout(INTRODUCTION_TIME, introduction).await?
}

async fn peek(stream: &mut Stream) -> io::Result<Option<u8>> {
    match stream {
        Either::Left(socket) => {
            let mut first = [0];
            Ok((socket.peek(&mut first).await? > 0).then_some(first[0]))
        }
        Either::Right(tls) => Ok(tls.fill_buf().await?.first().copied()),
    }
}
