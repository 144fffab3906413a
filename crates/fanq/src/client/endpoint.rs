//! Says where a server is.

use std::fmt;

use anyhow::{Result, anyhow};
use hyper::Uri;
use hyper::http::uri::Authority;

const DEFAULT_URL: &str = "http://127.0.0.1:7780";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Endpoint {
    is_https: bool,
    authority: Authority,
    /// What a proxy puts before the server's own paths, without a slash at the end.
    prefix: String,
}

impl Endpoint {
    /// Takes `--url`, else `FANQ_URL`, else the address that a server has by default.
    pub(crate) fn choose(flag: Option<String>) -> Result<Self> {
        let variable = super::variable("FANQ_URL");
        let (source, url) = match (flag, variable) {
            (Some(url), _) => ("--url", url),
            (None, Some(url)) => ("FANQ_URL", url.to_string_lossy().into_owned()),
            (None, None) => ("--url", DEFAULT_URL.to_owned()),
        };
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        // The URL is not repeated, because it may hold a password.
        Self::parse(&url).map_err(|remedy| anyhow!("{source} is not usable: {remedy}"))
    }

    /// Accepts a URL without a path, which is what OCI's clients need a `messagesEndpoint` to be.
    pub(crate) fn parse_origin(url: &str) -> Result<String, &'static str> {
        let endpoint = Self::parse(url)?;
        if !endpoint.prefix.is_empty() {
            return Err("give only the scheme, the host and the port, with no path");
        }
        Ok(endpoint.to_string())
    }

    fn parse(url: &str) -> Result<Self, &'static str> {
        const REMEDY: &str = "write a URL such as http://127.0.0.1:7780";
        let uri: Uri = url.trim().parse().map_err(|_| REMEDY)?;
        let (Some(scheme @ ("http" | "https")), Some(authority), None) =
            (uri.scheme_str(), uri.authority(), uri.query())
        else {
            return Err(REMEDY);
        };
        if authority.as_str().contains('@') {
            return Err("leave the user name and the password out of the URL");
        }
        // A port that is no number reads as absent, which would silently mean port 80.
        let has_bad_port = authority.port().is_none() && authority.as_str() != authority.host();
        if has_bad_port || authority.host().is_empty() {
            return Err(REMEDY);
        }
        Ok(Self {
            is_https: scheme == "https",
            authority: authority.clone(),
            prefix: uri.path().trim_end_matches('/').to_owned(),
        })
    }

    pub(super) fn socket_address(&self) -> String {
        let usual = if self.is_https { 443 } else { 80 };
        format!("{}:{}", self.authority.host(), self.authority.port_u16().unwrap_or(usual))
    }

    /// The host that the certificate must name, if there is to be TLS.
    pub(super) fn tls_host(&self) -> Option<&str> {
        self.is_https.then(|| self.authority.host())
    }

    pub(super) fn host_header(&self) -> &str {
        self.authority.as_str()
    }

    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_https { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.authority, self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_one_address_or_is_refused() {
        let cases = [
            ("http://localhost:7780/", Some("localhost:7780")),
            ("localhost:7780", Some("localhost:7780")),
            ("http://[::1]:7780", Some("[::1]:7780")),
            ("http://localhost", Some("localhost:80")),
            ("http://localhost:77800", None),
            ("http://:7780", None),
            ("http://me:secret@localhost:7780", None),
            ("https://localhost", Some("localhost:443")),
            ("amqp://localhost:5672", None),
            ("", None),
        ];
        for (url, expected) in cases {
            let address = Endpoint::choose(Some(url.to_owned())).map(|at| at.socket_address());
            assert_eq!(address.ok().as_deref(), expected, "{url:?}");
        }
    }
}
