//! Resolves and binds the addresses that the server listens on.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use anyhow::{Result, anyhow, ensure};
use tokio::net::{TcpListener, TcpSocket};

/// Room for the clients that all reconnect at once after a restart.
const BACKLOG: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Listen {
    Off,
    On(String),
}

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once(':') {
            None if text.eq_ignore_ascii_case("off") => Ok(Self::Off),
            Some((host, port))
                if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() =>
            {
                Ok(Self::On(text.to_owned()))
            }
            _ => Err("write HOST:PORT, such as 127.0.0.1:7780, or off"),
        }
    }
}

impl Listen {
    pub(super) fn resolve(&self, flag: &str, may_be_public: bool) -> Result<Option<SocketAddr>> {
        let Self::On(text) = self else {
            return Ok(None);
        };
        // IPv4 first: a client of `localhost` tries both, but one of 127.0.0.1 does not.
        let address = text
            .to_socket_addrs()
            .map_err(|cause| anyhow!("cannot resolve {flag} {text}: {cause}"))?
            .min_by_key(SocketAddr::is_ipv6)
            .ok_or_else(|| anyhow!("cannot resolve {flag} {text}: the name has no address"))?;
        ensure!(
            may_be_public || address.ip().to_canonical().is_loopback(),
            "{flag} {text} is not on loopback, and whoever reaches it could read and delete every \
             message; use 127.0.0.1, give users with --access, or add --insecure if the network is trusted"
        );
        Ok(Some(address))
    }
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
