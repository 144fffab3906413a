//! Sends requests to one server.
//!
//! Invariant: a request is repeated only when the server has said that it did nothing.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use ::http::header::{CONTENT_TYPE, HOST};
use ::http::{Method, Request, StatusCode};
use bytes::Bytes;
use reqwest::redirect::Policy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::sleep;

use crate::error::{Result, unexpected, unsendable};
use crate::routes::Route;
use crate::tls::{Trust, handshake_failure};
use crate::types::{ErrorBody, Nothing};
use crate::{ClientError, Credentials, Endpoint};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Well above the longest poll.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// Together these outlast a per-second limit.
const THROTTLE_PAUSES_MS: [u64; 6] = [50, 100, 200, 400, 800, 1600];

#[derive(Clone)]
pub struct Client {
    endpoint: Endpoint,
    pub trust: Trust,
    credentials: Arc<Credentials>,
    http: reqwest::Client,
    answer_timeout: Option<Duration>,
}

impl Client {
    pub fn new(endpoint: Endpoint, trust: Trust, credentials: Credentials) -> anyhow::Result<Self> {
        // Credentials go to the server that was named, and to no other.
        let builder = reqwest::Client::builder().no_proxy().redirect(Policy::none());
        let builder = builder.tls_backend_preconfigured(trust.config(endpoint.is_https())?);
        let http = builder.connect_timeout(CONNECT_TIMEOUT).build()?;
        Ok(Self {
            endpoint,
            trust,
            credentials: credentials.into(),
            http,
            answer_timeout: Some(ANSWER_TIMEOUT),
        })
    }

    /// For work that grows with a backlog or a file, and so has no time by which it must be done.
    pub fn untimed(&self) -> Self {
        Self { answer_timeout: None, ..self.clone() }
    }

    pub fn signs_in(&self) -> bool {
        !matches!(*self.credentials, Credentials::None)
    }

    /// The user and the password, if that is how it signs in.
    pub fn login(&self) -> Option<(&str, &str)> {
        match &*self.credentials {
            Credentials::Password { user, password } => Some((user, password)),
            _ => None,
        }
    }

    /// `names` fill in the parameters of the route's path.
    pub async fn call<Q: Serialize, B: Serialize, A: DeserializeOwned>(
        &self,
        route: &Route<Q, B, A>,
        names: &[&str],
        query: &Q,
        body: &B,
    ) -> Result<A> {
        let (path, query) =
            (route.path_to(names), serde_urlencoded::to_string(query).map_err(unsendable)?);
        let target = if query.is_empty() { path } else { format!("{path}?{query}") };
        let body =
            route.has_body().then(|| serde_json::to_vec(body)).transpose().map_err(unsendable)?;
        let answer =
            self.request(route.method.clone(), &target, body.unwrap_or_default().into()).await?;
        serde_json::from_slice(if answer.is_empty() { b"{}" } else { &answer }).map_err(unexpected)
    }

    /// For a route without a body.
    pub async fn ask<Q: Serialize, A: DeserializeOwned>(
        &self,
        route: &Route<Q, Nothing, A>,
        names: &[&str],
        query: &Q,
    ) -> Result<A> {
        self.call(route, names, query, &Nothing {}).await
    }

    /// Any path of the server, with its query. Dropping the future closes its connection, which
    /// ends a poll.
    pub async fn request(&self, method: Method, target: &str, body: Bytes) -> Result<Bytes> {
        let mut pauses = THROTTLE_PAUSES_MS.into_iter();
        loop {
            let request = self.signed(method.clone(), target, body.clone()).map_err(unsendable)?;
            let response = self.http.execute(request).await.map_err(|it| self.failure(&it))?;
            let status = response.status();
            let answer = response.bytes().await.map_err(|it| self.failure(&it))?;
            match (status, pauses.next()) {
                (StatusCode::TOO_MANY_REQUESTS, Some(ms)) => sleep(Duration::from_millis(ms)).await,
                _ if status.is_success() => return Ok(answer),
                _ => return Err(self.refusal(status, &answer)),
            }
        }
    }

    fn signed(
        &self,
        method: Method,
        target: &str,
        body: Bytes,
    ) -> anyhow::Result<reqwest::Request> {
        let url = self.endpoint.join(target)?;
        let mut head = Request::builder()
            .method(method.clone())
            .uri(&url[url::Position::BeforePath..])
            .header(HOST, url.authority())
            .header(CONTENT_TYPE, "application/json")
            .body(())?;
        self.credentials.add_to(&mut head, &body)?;
        let mut request = reqwest::Request::new(method, url);
        (*request.headers_mut(), *request.timeout_mut()) =
            (head.into_parts().0.headers, self.answer_timeout);
        *request.body_mut() = Some(body.into());
        Ok(request)
    }

    fn failure(&self, error: &reqwest::Error) -> ClientError {
        let url = self.endpoint.to_string();
        let causes =
            || std::iter::successors(Some(error as &(dyn Error + 'static)), |&it| it.source());
        let cause = causes().last().unwrap_or(error).to_string();
        // TLS wraps its errors in one of kind Other; those of the connection itself come bare.
        let of_tls = causes()
            .filter_map(|it| it.downcast_ref::<io::Error>())
            .find_map(|it| it.get_ref()?.downcast_ref());
        match of_tls {
            Some(tls) if error.is_connect() => {
                ClientError::Handshake { url, why: handshake_failure(tls) }
            }
            _ if error.is_connect() => ClientError::Unreachable { url, cause },
            _ if causes().any(|it| it.downcast_ref().is_some_and(hyper::Error::is_parse)) => {
                unexpected(cause)
            }
            _ => ClientError::NoAnswer { url, cause },
        }
    }

    fn refusal(&self, status: StatusCode, answer: &[u8]) -> ClientError {
        match serde_json::from_slice::<ErrorBody>(answer) {
            Ok(body) if status == StatusCode::UNAUTHORIZED => {
                let remedy = self.credentials.remedy();
                ClientError::NotSignedIn(if self.signs_in() {
                    format!("{}; {remedy}", body.message)
                } else {
                    remedy.into()
                })
            }
            // That code is for a route, and a fanq server has all of ours.
            Ok(body) if body.code != "NotFound" => ClientError::Refused { status, body },
            _ => unexpected(status),
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn only_an_untimed_client_waits_for_a_late_answer() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint =
            Endpoint::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                _ = stream.read(&mut [0; 1024]).await;
                sleep(Duration::from_millis(50)).await;
                _ = stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").await;
            }
        });
        let client = Client::new(endpoint, Trust(None), Credentials::None).unwrap();
        let client = Client { answer_timeout: Some(Duration::from_millis(10)), ..client };
        assert!(client.untimed().request(Method::GET, "/", Bytes::new()).await.is_ok());
        let impatient = client.request(Method::GET, "/", Bytes::new()).await;
        assert!(matches!(impatient, Err(ClientError::NoAnswer { .. })), "{impatient:?}");
    }
}
