//! Reads an `amqp://` or `amqps://` URL.

use anyhow::{Context, Result};
use fanq_client::Client;
use fanq_client::tls::Tls;
use http::Uri;
use percent_encoding::percent_decode_str;

#[derive(Clone)]
pub(super) struct AmqpUrl {
    pub(super) socket: String,
    pub(super) user: String,
    pub(super) password: String,
    pub(super) vhost: String,
    pub(super) tls: Option<Tls>,
}

impl AmqpUrl {
    /// A URL without a login takes the client's.
    pub(super) fn parse(url: &str, client: &Client) -> Result<Self> {
        // The URL is not repeated, because it may hold a password.
        let (address, tls_host) = Self::read(url, client.login()).context(
            "--amqp takes a URL such as amqp://user:password@host:5672/vhost, or amqps://",
        )?;
        Ok(Self { tls: tls_host.map(|host| client.trust.tls_to(&host)).transpose()?, ..address })
    }

    /// With the host that the certificate must name, if there is to be TLS.
    fn read(url: &str, login: Option<(&str, &str)>) -> Option<(Self, Option<String>)> {
        let uri: Uri = url.parse().ok()?;
        let (is_secure, usual_port) = match uri.scheme_str()? {
            "amqp" => (false, 5672),
            "amqps" => (true, 5671),
            _ => return None,
        };
        let (authority, host) = (uri.authority()?.as_str(), uri.host()?);
        let decode = |text| Some(percent_decode_str(text).decode_utf8().ok()?.into_owned());
        let (user, password, place) = match authority.rsplit_once('@') {
            Some((login, place)) => {
                let (user, password) = login.split_once(':')?;
                (decode(user)?, decode(password)?, place)
            }
            None => {
                let (user, password) = login.unwrap_or(("guest", "guest"));
                (user.into(), password.into(), authority)
            }
        };
        let port = if place == host { usual_port } else { uri.port_u16()? };
        let vhost =
            decode(uri.path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("/"))?;
        let address = Self { socket: format!("{host}:{port}"), user, password, vhost, tls: None };
        Some((address, is_secure.then(|| host.into())))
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
            ("amqps://localhost", Some("localhost:5671 guest guest /")),
            ("amqp://localhost:port", None),
            ("amqp://me@localhost", None),
            ("http://localhost", None),
        ];
        for (url, expected) in cases {
            let read = AmqpUrl::read(url, None)
                .map(|(at, _)| [at.socket, at.user, at.password, at.vhost].join(" "));
            assert_eq!(read.as_deref(), expected, "{url}");
        }
    }
}
