//! Sends requests over one kept-alive connection.
//!
//! Invariant: a request is repeated only when the server has said that it did nothing.

use std::error::Error;
use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{CONTENT_TYPE, HOST};
use hyper::{HeaderMap, Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use super::Endpoint;
use super::credentials::Credentials;
use super::tls::{Tls, Trust, handshake_failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Well above the longest poll.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Together these outlast a per-second limit.
const THROTTLE_PAUSES_MS: [u64; 6] = [50, 100, 200, 400, 800, 1600];
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClientError {
    #[error(
        "cannot connect to {url}: {cause}; start a server with `fanq serve`, \
         or name yours with --url or FANQ_URL"
    )]
    Unreachable { url: String, cause: io::Error },
    #[error("no TLS connection to {url}: {why}")]
    Handshake { url: String, why: String },
    #[error("not signed in: {0}")]
    NotSignedIn(String),
    #[error("{url} gave no answer ({cause}); the request may or may not have taken effect")]
    NoAnswer { url: String, cause: String },
    #[error("{message}")]
    Refused { status: StatusCode, message: String },
    #[error(
        "the answer is not a fanq server's ({0}); check --url or FANQ_URL, and whether it needs https://"
    )]
    Unexpected(String),
    #[error("cannot make the request: {0}")]
    Unsendable(String),
}

impl ClientError {
    /// A guarded server gives this answer for what is forbidden and for what does not exist.
    pub(crate) fn is_denial(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.starts_with("not authorized"))
    }

    pub(crate) fn has_status(&self, expected: StatusCode) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == expected)
    }
}

/// The path and the query of a request.
#[derive(Clone)]
pub(crate) struct Target(String);

impl Target {
    pub(super) fn new<'a>(segments: impl IntoIterator<Item = &'a str>) -> Self {
        Self::under("/20210201", segments)
    }

    /// One of fanq's own routes.
    pub(super) fn v1<'a>(segments: impl IntoIterator<Item = &'a str>) -> Self {
        Self::under("/v1", segments)
    }

    fn under<'a>(base: &str, segments: impl IntoIterator<Item = &'a str>) -> Self {
        let mut path = String::from(base);
        for segment in segments {
            path.push('/');
            path.extend(utf8_percent_encode(segment, RESERVED));
        }
        Self(path)
    }

    /// Adds a query parameter, if it has a value.
    pub(super) fn with(mut self, name: &str, value: Option<impl Display>) -> Self {
        if let Some(value) = value {
            self.0.extend([if self.0.contains('?') { "&" } else { "?" }, name, "="]);
            self.0.extend(utf8_percent_encode(&value.to_string(), RESERVED));
        }
        self
    }
}

pub(crate) struct Reply {
    status: StatusCode,
    headers: HeaderMap,
    body: Bytes,
}

impl Reply {
    pub(crate) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ClientError> {
        // One check of the whole body is cheaper than one for each string in it.
        let text = str::from_utf8(&self.body).map_err(unexpected)?;
        serde_json::from_str(text).map_err(unexpected)
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn accepted(self, credentials: &Credentials) -> Result<Self, ClientError> {
        #[derive(Deserialize)]
        struct Refusal {
            code: String,
            message: String,
        }
        match self.status {
            status if status.is_success() => Ok(self),
            status => Err(match self.json::<Refusal>() {
                Ok(Refusal { message, .. }) if status == StatusCode::UNAUTHORIZED => {
                    ClientError::NotSignedIn(match credentials {
                        Credentials::None => credentials.remedy().into(),
                        _ => format!("{message}; {}", credentials.remedy()),
                    })
                }
                // That code is for a route, and a fanq server has all of ours.
                Ok(Refusal { code, message }) if code != "NotFound" => {
                    ClientError::Refused { status, message }
                }
                _ => unexpected(status),
            }),
        }
    }
}

type Connection = SendRequest<Full<Bytes>>;

pub(crate) struct Client {
    endpoint: Endpoint,
    pub(crate) trust: Trust,
    tls: Option<Tls>,
    credentials: Arc<Credentials>,
    connection: Option<Connection>,
}

impl Client {
    pub(super) fn new(
        endpoint: Endpoint,
        trust: Trust,
        credentials: Credentials,
    ) -> anyhow::Result<Self> {
        let tls = endpoint.tls_host().map(|host| trust.tls_to(host)).transpose()?;
        Ok(Self { endpoint, trust, tls, credentials: credentials.into(), connection: None })
    }

    /// A client of the same server, with a connection of its own.
    pub(crate) fn another(&self) -> Self {
        Self {
            endpoint: self.endpoint.clone(),
            trust: self.trust.clone(),
            tls: self.tls.clone(),
            credentials: Arc::clone(&self.credentials),
            connection: None,
        }
    }

    pub(crate) fn signs_in(&self) -> bool {
        !matches!(*self.credentials, Credentials::None)
    }

    /// The user and the password, if that is how it signs in.
    pub(crate) fn login(&self) -> Option<(&str, &str)> {
        match &*self.credentials {
            Credentials::Password { user, password } => Some((user, password)),
            _ => None,
        }
    }

    pub(super) async fn get(&mut self, target: &Target) -> Result<Reply, ClientError> {
        self.request(Method::GET, target, Bytes::new()).await
    }

    pub(super) async fn send_json(
        &mut self,
        method: Method,
        target: &Target,
        body: &impl Serialize,
    ) -> Result<Reply, ClientError> {
        let body = serde_json::to_vec(body).map_err(unsendable)?;
        self.request(method, target, body.into()).await
    }

    pub(super) async fn request(
        &mut self,
        method: Method,
        target: &Target,
        body: Bytes,
    ) -> Result<Reply, ClientError> {
        let mut pauses = THROTTLE_PAUSES_MS.into_iter();
        loop {
            let mut request = Request::builder()
                .method(method.clone())
                .uri([self.endpoint.prefix(), &target.0].concat())
                .header(HOST, self.endpoint.host_header())
                .header(CONTENT_TYPE, "application/json")
                .body(Full::new(body.clone()))
                .map_err(unsendable)?;
            self.credentials.add_to(&mut request, &body).map_err(unsendable)?;
            let reply = self.exchange(request).await?;
            match (reply.status, pauses.next()) {
                (StatusCode::TOO_MANY_REQUESTS, Some(ms)) => sleep(Duration::from_millis(ms)).await,
                _ => return reply.accepted(&self.credentials),
            }
        }
    }

    /// Holds the connection meanwhile, so that a cancelled call closes it and its poll ends.
    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> Result<Reply, ClientError> {
        let mut connection = self.ready_connection().await?;
        let answer = async {
            let (head, body) = connection.send_request(request).await?.into_parts();
            let body = body.collect().await?.to_bytes();
            Ok::<_, hyper::Error>(Reply { status: head.status, headers: head.headers, body })
        };
        let cause = match timeout(ANSWER_TIMEOUT, answer).await {
            Ok(Ok(reply)) => {
                self.connection = Some(connection);
                return Ok(reply);
            }
            Ok(Err(error)) if error.is_parse() => return Err(unexpected(error)),
            Ok(Err(error)) => error.source().unwrap_or(&error).to_string(),
            Err(_) => format!("waited {} s", ANSWER_TIMEOUT.as_secs()),
        };
        Err(ClientError::NoAnswer { url: self.endpoint.to_string(), cause })
    }

    async fn ready_connection(&mut self) -> Result<Connection, ClientError> {
        if let Some(mut kept) = self.connection.take()
            && kept.ready().await.is_ok()
        {
            return Ok(kept);
        }
        let url = || self.endpoint.to_string();
        let connect = async {
            let address = self.endpoint.socket_address();
            let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await??;
            stream.set_nodelay(true).map(|()| stream)
        };
        let stream =
            connect.await.map_err(|cause| ClientError::Unreachable { url: url(), cause })?;
        let Some(Tls { config, name }) = self.tls.clone() else { return speak_http(stream).await };
        let secure = async {
            timeout(CONNECT_TIMEOUT, TlsConnector::from(config).connect(name, stream)).await?
        };
        let failed = |cause| ClientError::Handshake { url: url(), why: handshake_failure(&cause) };
        speak_http(secure.await.map_err(failed)?).await
    }
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, ClientError> {
    let (connection, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(unsendable)?;
    // Its errors reach the request that they cut short.
    tokio::spawn(driver);
    Ok(connection)
}

pub(super) fn unexpected(cause: impl Display) -> ClientError {
    ClientError::Unexpected(cause.to_string())
}

fn unsendable(cause: impl Display) -> ClientError {
    ClientError::Unsendable(cause.to_string())
}
