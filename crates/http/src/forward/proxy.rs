//! Passes one request on to a cell's owner.
//!
//! Invariant: a request that may have reached the owner is never sent again.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, to_bytes};
use axum::http::header::{CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, Request, Response, Version};
use bytes::Bytes;
use fanq_cluster::{Link, Owner, Protocol, Unserved};
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::sleep;

use super::SHARE;

/// Well within the time after which the owner closes an idle connection.
const REUSED_WITHIN: Duration = Duration::from_secs(30);
/// For requests that are under way when this node stops. Long polls would outlast any.
const STOP_GRACE: Duration = Duration::from_millis(500);
/// These are about one connection.
const NOT_PASSED_ON: [HeaderName; 5] = [CONNECTION, EXPECT, TRANSFER_ENCODING, UPGRADE, SHARE];

/// Another node's answer, whole.
pub type Relayed = Response<Bytes>;

struct Idle {
    owner: Owner,
    sender: SendRequest<Body>,
    used: Instant,
}

/// A client's connection, with those that were opened to other nodes on its behalf. Each of its
/// requests has this as an extension.
#[derive(Clone)]
pub(crate) struct ProxyContext {
    client: SocketAddr,
    is_relayed: bool,
    stopping: watch::Receiver<()>,
    idle: Arc<Mutex<Vec<Idle>>>,
}

impl ProxyContext {
    pub(crate) fn new(client: SocketAddr, is_relayed: bool, stopping: watch::Receiver<()>) -> Self {
        Self { client, is_relayed, stopping, idle: Arc::default() }
    }

    pub(crate) fn is_relayed(head: &Parts) -> bool {
        head.extensions.get::<Self>().is_some_and(|context| context.is_relayed)
    }

    pub(crate) fn must_stay(head: &Parts) -> bool {
        head.extensions.get::<Self>().is_none_or(|context| context.is_relayed)
    }

    async fn link_to(&self, owner: &Owner) -> Result<SendRequest<Body>, Unserved> {
        let kept = {
            let mut idle = self.idle.lock();
            idle.retain(|link| link.used.elapsed() < REUSED_WITHIN);
            let at = idle.iter().position(|link| link.owner.is_same_node(owner));
            at.map(|at| idle.swap_remove(at).sender)
        };
        if let Some(mut sender) = kept
            && sender.ready().await.is_ok()
        {
            return Ok(sender);
        }
        let Link { stream, descriptor } = owner.dial(Protocol::Http, self.client).await?;
        let (sender, connection) =
            http1::handshake(TokioIo::new(stream)).await.map_err(|_| owner.no_answer())?;
        tokio::spawn(async move { drop((connection.await, descriptor)) });
        Ok(sender)
    }

    /// Dropping the future closes the link, which ends a long poll at the owner.
    async fn exchange(&self, owner: &Owner, request: Request<Body>) -> Result<Relayed, Unserved> {
        let mut sender = self.link_to(owner).await?;
        owner.count(Protocol::Http);
        let response = sender.send_request(request).await.map_err(|_| owner.no_answer())?;
        let (mut head, body) = response.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.map_err(|_| owner.no_answer())?;
        // After a refusal the owner may not have read the whole request.
        if head.status.is_success() {
            self.idle.lock().push(Idle { owner: owner.clone(), sender, used: Instant::now() });
        }
        NOT_PASSED_ON.iter().for_each(|name| _ = head.headers.remove(name));
        Ok(Response::from_parts(head, body))
    }
}

pub(super) async fn ask(
    owner: &Owner,
    head: &Parts,
    body: Body,
    share: Option<HeaderValue>,
) -> Result<Relayed, Unserved> {
    let context =
        head.extensions.get::<ProxyContext>().expect("only a client's request finds an owner");
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut()) = (head.method.clone(), head.uri.clone());
    (*request.version_mut(), *request.headers_mut()) = (Version::HTTP_11, head.headers.clone());
    NOT_PASSED_ON.iter().for_each(|name| _ = request.headers_mut().remove(name));
    request.headers_mut().extend(share.map(|share| (SHARE, share)));
    let stopped = async {
        _ = context.stopping.clone().changed().await;
        sleep(STOP_GRACE).await;
    };
    tokio::select! {
        biased;
        answer = context.exchange(owner, request) => answer,
        () = owner.lost() => Err(owner.no_answer()),
        () = stopped => Err(owner.no_answer()),
    }
}
