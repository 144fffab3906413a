//! Accepts connections, and stops them within a bounded time.
//!
//! Invariant: no request reaches a route without the check of `Site`, and no answer leaves without
//! a request id.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Request};
use axum::response::{IntoResponse, Response};
use data_encoding::HEXUPPER;
use fanq_broker::Broker;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tower_service::Service;

use crate::call::Api;
use crate::rules::Rules;
use crate::site::Site;
use crate::traffic::Traffic;
use crate::{Options, routes};

const STOP_GRACE: Duration = Duration::from_secs(3);
const LINGER: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(250);
const REQUEST_ID: HeaderName = HeaderName::from_static("opc-request-id");

/// Serves until `stop` resolves, then gives the requests under way a few seconds to finish.
/// Have `stop` call [`Broker::begin_stop`], so that long polls are answered rather than cut off.
/// `pages` is given the API, and makes further routes to serve beside it.
///
/// Fails at once if `options.public_url` is not a scheme, a host and an optional port.
pub async fn serve(
    listener: TcpListener,
    broker: Broker,
    options: Options,
    pages: impl FnOnce(Router) -> Router,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let api = Arc::new(Api {
        broker,
        site: Site::new(&options, listener.local_addr()?)?,
        rules: Rules::new(&options),
        traffic: Traffic::new(&options),
    });
    let router = routes::router(&api);
    let router = pages(router.clone()).merge(router);
    let front = Arc::new(Front { router, api, ids: RequestIds::new() });
    let (stopping, _) = watch::channel(());
    let mut connections = JoinSet::new();
    let mut stop = pin!(stop);
    loop {
        tokio::select! {
            () = &mut stop => break,
            Some(_) = connections.join_next() => {}
            accepted = listener.accept() => match accepted {
                Ok((stream, _)) => {
                    connections.spawn(converse(stream, front.clone(), stopping.subscribe()));
                }
                Err(cause) if cause.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(cause) => {
                    // Usually no file descriptor is left, and trying again at once would spin.
                    tracing::warn!(%cause, "cannot accept an HTTP connection");
                    sleep(ACCEPT_PAUSE).await;
                }
            },
        }
    }

    drop(listener);
    stopping.send_replace(());
    let all_closed = async { while connections.join_next().await.is_some() {} };
    if timeout(STOP_GRACE, all_closed).await.is_err() {
        tracing::warn!(count = connections.len(), "closing HTTP connections that did not finish");
        connections.shutdown().await;
    }
    Ok(())
}

async fn converse(mut stream: TcpStream, front: Arc<Front>, mut stopping: watch::Receiver<()>) {
    // This fails only on a socket that is already dead, which the first read reports.
    let _ = stream.set_nodelay(true);
    {
        let service = service_fn(move |request| front.clone().answer(request));
        // Without half-close, a client that hangs up drops its handler, which cancels a long poll.
        let connection = http1::Builder::new()
            .half_close(false)
            .serve_connection(TokioIo::new(&mut stream), service);
        let mut connection = pin!(connection);
        tokio::select! {
            biased;
            _ = &mut connection => {}
            _ = stopping.changed() => {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
                return;
            }
        }
    }
    // Closing over unread bytes resets the connection, and a client that is still sending a
    // refused body would never read the refusal.
    let mut nowhere = tokio::io::sink();
    let _ = timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)).await;
}

struct Front {
    api: Arc<Api>,
    router: Router,
    ids: RequestIds,
}

impl Front {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response, Infallible> {
        let id = self.ids.for_request(request.headers());
        let mut response = match self.api.site.admit(request.headers()) {
            Ok(()) => self.router.clone().call(request).await?,
            Err(refusal) => refusal.into_response(),
        };
        response.headers_mut().insert(REQUEST_ID, id);
        Ok(response)
    }
}

struct RequestIds {
    process: u64,
    next: AtomicU64,
}

impl RequestIds {
    fn new() -> Self {
        Self { process: RandomState::new().hash_one(0), next: AtomicU64::new(1) }
    }

    fn for_request(&self, headers: &HeaderMap) -> HeaderValue {
        if let Some(given) = headers.get(REQUEST_ID).filter(|given| !given.is_empty()) {
            return given.clone();
        }
        let serial = self.next.fetch_add(1, Ordering::Relaxed);
        let id = u128::from(self.process) << 64 | u128::from(serial);
        let mut hex = [0; 32];
        HEXUPPER.encode_mut(&id.to_be_bytes(), &mut hex);
        HeaderValue::from_bytes(&hex).expect("hex digits are valid in a header")
    }
}
