//! Says where a server is.

use std::fmt;

use url::Url;

const REMEDY: &str = "write a URL such as http://127.0.0.1:7780";

/// Its path is what a proxy puts before the server's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint(Url);

impl Endpoint {
    /// The error is a remedy. It does not repeat the URL, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let url = Url::parse(text).map_err(|_| REMEDY)?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("leave the user name and the password out of the URL");
        }
        let is_plain = matches!(url.scheme(), "http" | "https")
            && url.query().is_none()
            && url.fragment().is_none();
        is_plain.then_some(Self(url)).ok_or(REMEDY)
    }

    /// Accepts a URL without a path, which is what OCI's clients need a `messagesEndpoint` to be.
    pub fn parse_origin(text: &str) -> Result<String, &'static str> {
        match Self::parse(text)?.0.path().trim_matches('/') {
            "" => Ok(text.trim().trim_end_matches('/').into()),
            _ => Err("give only the scheme, the host and the port, with no path"),
        }
    }

    pub(crate) fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub(crate) fn join(&self, target: &str) -> Result<Url, url::ParseError> {
        format!("{self}{target}").parse()
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.as_str().trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gives_one_address_or_is_refused() {
        let cases = [
            ("http://localhost:7780/", Some("http://localhost:7780/v1")),
            ("http://[::1]:7780", Some("http://[::1]:7780/v1")),
            ("https://localhost/queues/", Some("https://localhost/queues/v1")),
            ("http://localhost:77800", None),
            ("http://:7780", None),
            ("http://me:secret@localhost:7780", None),
            ("amqp://localhost:5672", None),
            ("", None),
        ];
        for (url, expected) in cases {
            let joined = Endpoint::parse(url).map(|it| it.join("/v1").unwrap().to_string());
            assert_eq!(joined.ok().as_deref(), expected, "{url:?}");
        }
    }
}
