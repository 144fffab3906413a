//! Reads an `amqp://` URL.

use anyhow::{Context, Result};
use hyper::Uri;
use percent_encoding::percent_decode_str;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub(super) socket: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) vhost: String,
}

impl Address {
    pub(super) fn parse(url: &str) -> Result<Self> {
        // The URL is not repeated, because it may hold a password.
        Self::read(url).context("--amqp takes a URL such as amqp://user:password@host:5672/vhost")
    }

    fn read(url: &str) -> Option<Self> {
        let uri: Uri = url.parse().ok()?;
        let authority = uri.authority().filter(|_| uri.scheme_str() == Some("amqp"))?.as_str();
        let (login, place) = authority.rsplit_once('@').unwrap_or(("guest:guest", authority));
        let (user, password) = login.split_once(':')?;
        let port = if Some(place) == uri.host() { 5672 } else { uri.port_u16()? };
        let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let vhost = uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("/");
        Some(Self {
            socket: format!("{}:{port}", uri.host()?),
            user: decode(user)?,
            password: decode(password)?,
            vhost: decode(vhost)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_one_login_or_is_refused() {
        let cases = [
            ("amqp://localhost", Some("localhost:5672 guest guest /")),
            ("amqp://me:p%40ss@[::1]:5673/%2f", Some("[::1]:5673 me p@ss /")),
            ("amqp://localhost:1/team", Some("localhost:1 guest guest team")),
            ("amqp://localhost:port", None),
            ("amqp://me@localhost", None),
            ("http://localhost", None),
        ];
        for (url, expected) in cases {
            let read =
                Address::read(url).map(|at| [at.socket, at.user, at.password, at.vhost].join(" "));
            assert_eq!(read.as_deref(), expected, "{url}");
        }
    }
}
