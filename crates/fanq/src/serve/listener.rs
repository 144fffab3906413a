//! Resolves and binds the addresses that the server listens on.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use tokio::net::{TcpListener, TcpSocket};

/// Room for the clients that all reconnect at once after a restart.
const BACKLOG: u32 = 4096;

/// One value of a listener's flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Listen {
    /// It also undoes those before it.
    Off,
    On {
        scheme: Option<String>,
        address: String,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Address {
    pub(super) socket: SocketAddr,
    pub(super) has_tls: bool,
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, address) = text
            .trim()
            .split_once("://")
            .map_or((None, text.trim()), |(it, rest)| (Some(it.to_ascii_lowercase()), rest));
        match address.rsplit_once(':') {
            None if scheme.is_none() && address.eq_ignore_ascii_case("off") => Ok(Self::Off),
            Some((host, port))
                if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
            {
                Ok(Self::On { scheme, address: address.into() })
            }
            _ => Err("write HOST:PORT, such as 127.0.0.1:7780, or off"),
        }
    }
}

/// An address without a scheme has TLS if there is a certificate.
pub(super) fn resolve(
    protocol: &str,
    given: &[Listen],
    may_be_public: bool,
    has_certificate: bool,
) -> Result<Vec<Address>> {
    let (flag, mut all) = (format!("--{protocol}"), Vec::new());
    for listen in given.rsplit(|it| *it == Listen::Off).next().unwrap_or_default() {
        let Listen::On { scheme, address: text } = listen else { continue };
        let has_tls = match scheme.as_deref().map(|it| it.strip_prefix(protocol)) {
            None => has_certificate,
            Some(Some("")) => false,
            Some(Some("s")) => true,
            Some(_) => bail!(
                "{flag} {text} has another protocol's scheme; write {protocol}:// for plain, {protocol}s:// for TLS, or none"
            ),
        };
        ensure!(
            has_certificate || !has_tls,
            "{flag} {protocol}s://{text} needs --tls-cert and --tls-key"
        );
        // IPv4 first: a client of `localhost` tries both, but one of 127.0.0.1 does not.
        let socket = text
            .to_socket_addrs()
            .map_err(|cause| anyhow!("cannot resolve {flag} {text}: {cause}"))?
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or_else(|| anyhow!("cannot resolve {flag} {text}: the name has no address"))?;
        ensure!(
            may_be_public || socket.ip().to_canonical().is_loopback(),
            "{flag} {text} is not on loopback, and whoever reaches it could read and delete every \
             message; use 127.0.0.1, give users with --access, or add --insecure if the network is trusted"
        );
        all.push(Address { socket, has_tls });
    }
    Ok(all)
}

pub(super) fn bind(flag: &str, address: SocketAddr) -> Result<TcpListener> {
    let listen = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    listen().map_err(|cause| match cause.kind() {
        io::ErrorKind::AddrInUse => anyhow!(
            "the address {address} is already in use; stop what listens there, \
             or choose another port with {flag}"
        ),
        _ => anyhow!("cannot listen on {address}: {cause}; choose another address with {flag}"),
    })
}
