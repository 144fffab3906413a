//! Knows the names that this server goes by, and refuses requests that were meant for another.
//!
//! A web page can make a browser call a developer's loopback port. It then shows as a foreign
//! `Origin`, or, after DNS rebinding, as a foreign `Host`.

use std::io;
use std::net::{IpAddr, SocketAddr};

use axum::http::header::{FORWARDED, HOST, ORIGIN};
use axum::http::{Extensions, HeaderMap, HeaderValue, Uri};
use fanq_model::text::quoted;

use crate::Options;
use crate::server::error::{ApiError, Code};

/// An extension of each request that has come over TLS.
#[derive(Clone)]
pub(crate) struct HasTls;

/// How a browser has come to one of the pages, as an extension of its request.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Whether a page of this server, or no page at all, has sent it.
    pub is_from_own_site: bool,
    /// As the browser sees it, whatever lies between a proxy and this server.
    pub is_over_https: bool,
    pub listener: SocketAddr,
}

pub(crate) struct Site {
    public: Option<PublicUrl>,
    any_origin: bool,
    any_host: bool,
    listening_on: SocketAddr,
}

struct PublicUrl {
    /// Without a trailing slash, because clients append the base path.
    url: String,
    host: String,
    /// As a browser writes it, without a default port.
    origin: String,
}

impl PublicUrl {
    fn parse(text: &str) -> Option<Self> {
        let url = text.trim_end_matches('/');
        let uri: Uri = url.parse().ok()?;
        let (scheme, authority) = (uri.scheme_str()?, uri.authority()?.as_str());
        let default_port = match scheme {
            "http" => ":80",
            "https" => ":443",
            _ => return None,
        };
        let origin = format!("{scheme}://{authority}");
        origin.eq_ignore_ascii_case(url).then_some(())?;
        Some(Self {
            url: url.to_owned(),
            host: host_of(authority)?.to_owned(),
            origin: origin.strip_suffix(default_port).unwrap_or(&origin).to_owned(),
        })
    }
}

impl Site {
    pub(crate) fn new(options: &Options, listening_on: SocketAddr) -> io::Result<Self> {
        let parse = |url: &str| {
            PublicUrl::parse(url).ok_or_else(|| {
                let message = format!(
                    "--public-url {} must be a scheme, a host and at most a port, \
                     such as https://queue.example.com",
                    quoted(url)
                );
                io::Error::new(io::ErrorKind::InvalidInput, message)
            })
        };
        let public = options.public_url.as_deref().map(parse).transpose()?;
        let (any_origin, any_host) = (options.insecure, options.insecure);
        Ok(Self { public, any_origin, any_host, listening_on })
    }

    /// Where callers must prove who they are, a rebound name gains a web page nothing.
    pub(crate) fn secured(self, has_users: bool) -> Self {
        Self { any_host: self.any_host || has_users, ..self }
    }

    pub(crate) fn admit(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        self.admit_host(headers)?;
        match headers.get(ORIGIN).map(text) {
            Some(origin) if !self.any_origin && !self.is_from_own_site(headers) => {
                Err(Code::NotAllowed.because(format!(
                    "the Origin {} is another site's; call the server from a program, \
                     or allow any web page to with --insecure",
                    quoted(origin)
                )))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn admit_host(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        match headers.get(HOST).map(text) {
            Some(host) if !self.any_host && !self.goes_by(host) => {
                Err(Code::NotAllowed.because(format!(
                    "the Host {} is not a local name; give it to the server as --public-url, \
                     or allow any with --insecure",
                    quoted(host)
                )))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn arrival(&self, headers: &HeaderMap, extensions: &Extensions) -> Arrival {
        // A client that makes these headers up changes only its own cookie.
        let says = |name: &str, words: &str| {
            let first = headers.get(name).map(text).and_then(|hops| hops.split(',').next());
            let mut parts = first.unwrap_or_default().split(';');
            parts.any(|part| part.trim().replace('"', "").eq_ignore_ascii_case(words))
        };
        let is_over_https = match headers.get(ORIGIN).and_then(|it| text(it).split_once("://")) {
            Some((scheme, _)) => scheme == "https",
            None => {
                says("x-forwarded-proto", "https")
                    || says(FORWARDED.as_str(), "proto=https")
                    || self.endpoint(headers, extensions).starts_with("https:")
            }
        };
        let is_from_own_site = self.is_from_own_site(headers);
        Arrival { is_from_own_site, is_over_https, listener: self.listening_on }
    }

    /// The value of `messagesEndpoint` for the client that sent these headers.
    pub(crate) fn endpoint(&self, headers: &HeaderMap, extensions: &Extensions) -> String {
        let scheme = if extensions.get::<HasTls>().is_some() { "https" } else { "http" };
        let host = headers.get(HOST).map(text).filter(|host| host_of(host).is_some());
        match (&self.public, host) {
            (Some(public), _) => public.url.clone(),
            (None, Some(host)) => format!("{scheme}://{host}"),
            (None, None) => format!("{scheme}://{}", self.listening_on),
        }
    }

    fn goes_by(&self, authority: &str) -> bool {
        host_of(authority).is_some_and(|host| {
            host.parse().is_ok_and(|address: IpAddr| address.to_canonical().is_loopback())
                || host.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost"))
                || self.public.as_ref().is_some_and(|public| public.host.eq_ignore_ascii_case(host))
        })
    }

    /// A browser sends at least one of the two headers with a POST, and a page cannot forge either.
    /// The first holds behind any proxy, but is sent only over HTTPS and to loopback.
    fn is_from_own_site(&self, headers: &HeaderMap) -> bool {
        match headers.get("sec-fetch-site").map(text) {
            Some("same-origin") => true,
            Some("none") | None => headers
                .get(ORIGIN)
                .is_none_or(|origin| self.is_own_origin(text(origin), headers.get(HOST).map(text))),
            Some(_) => false,
        }
    }

    fn is_own_origin(&self, origin: &str, host: Option<&str>) -> bool {
        let authority = origin.strip_prefix("http://").or_else(|| origin.strip_prefix("https://"));
        authority.zip(host).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
            || self.public.as_ref().is_some_and(|public| public.origin.eq_ignore_ascii_case(origin))
    }
}

/// Bytes that are not ASCII read as nothing, which names no site.
fn text(value: &HeaderValue) -> &str {
    value.to_str().unwrap_or_default()
}

/// The name or address in `host[:port]`, without the brackets of IPv6.
fn host_of(authority: &str) -> Option<&str> {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    if let Some(bracketed) = host.strip_prefix('[') {
        return bracketed.strip_suffix(']').filter(|address| address.parse::<IpAddr>().is_ok());
    }
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    (!host.is_empty() && host.bytes().all(plain)).then_some(host)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(public_url: Option<&str>) -> io::Result<Site> {
        let options = Options { public_url: public_url.map(Into::into), ..Options::default() };
        Site::new(&options, ([127, 0, 0, 1], 7780).into())
    }

    fn headers(host: &'static str, origin: Option<&'static str>) -> HeaderMap {
        let given = [(HOST, host)].into_iter().chain(origin.map(|origin| (ORIGIN, origin)));
        given.map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
    }

    #[test]
    fn only_local_and_public_names_are_admitted() {
        let site = site(Some("https://Queue.example:443/")).unwrap();
        let cases = [
            ("127.0.0.1:7780", None, true),
            ("[::1]:7780", None, true),
            ("[::1]", None, true),
            ("LocalHost", None, true),
            ("fanq.localhost:80", None, true),
            ("queue.example", None, true),
            ("other.example:7780", None, false),
            ("localhost.other.example", None, false),
            ("127.0.0.1.other.example", None, false),
            ("other.example/.localhost", None, false),
            ("", None, false),
            ("localhost:7780", Some("http://localhost:7780"), true),
            ("localhost:7780", Some("https://queue.example"), true),
            ("localhost:7780", Some("http://localhost:3000"), false),
            ("localhost:7780", Some("https://other.example"), false),
            ("localhost:7780", Some("null"), false),
        ];
        for (host, origin, admitted) in cases {
            assert_eq!(site.admit(&headers(host, origin)).is_ok(), admitted, "{host} {origin:?}");
        }
    }

    #[test]
    fn a_browser_is_judged_by_what_it_says_of_the_page_and_not_by_the_last_hop() {
        let site = site(Some("http://queue.example")).unwrap();
        // The headers, whether it is from our site, and whether over HTTPS.
        let cases = [
            ("origin: http://queue.example", true, false),
            ("origin: http://queue.example:81", false, false),
            ("origin: https://queue.example", false, true),
            ("origin: https://any.example\nsec-fetch-site: same-origin", true, true),
            ("origin: http://queue.example\nsec-fetch-site: same-site", false, false),
            ("origin: chrome-extension://a\nsec-fetch-site: none", false, false),
            ("origin: http://queue.example\nx-forwarded-proto: https", true, false),
            ("x-forwarded-proto: HTTPS, http", true, true),
            ("x-forwarded-proto: http, https", true, false),
            ("forwarded: for=a; proto=\"https\", proto=http", true, true),
        ];
        for (lines, is_own, is_over_https) in cases {
            let mut given = headers("127.0.0.1:7780", None);
            for (name, value) in lines.lines().filter_map(|line| line.split_once(": ")) {
                given.insert(name, HeaderValue::from_static(value));
            }
            let it = site.arrival(&given, &Extensions::new());
            assert_eq!((it.is_from_own_site, it.is_over_https), (is_own, is_over_https), "{lines}");
            assert_eq!(site.admit(&given).is_ok(), is_own, "{lines}");
        }
    }

    #[test]
    fn the_endpoint_is_the_public_url_or_what_the_client_used() {
        let used = headers("localhost:9", None);
        assert_eq!(site(None).unwrap().endpoint(&used, &Extensions::new()), "http://localhost:9");
        assert_eq!(
            site(None).unwrap().endpoint(&HeaderMap::new(), &Extensions::new()),
            "http://127.0.0.1:7780"
        );
        assert_eq!(
            site(Some("https://q.example/")).unwrap().endpoint(&used, &Extensions::new()),
            "https://q.example"
        );
    }

    #[test]
    fn a_public_url_has_nothing_but_scheme_host_and_port() {
        for url in ["q.example", "ftp://q.example", "http://q.example/a", "http://me@q.example"] {
            assert!(site(Some(url)).is_err(), "{url}");
        }
    }
}
