//! Speaks HTTP on each connection.
//!
//! Invariant: no request reaches a route without the check of `Site`, or a page without its verdict,
//! and no answer leaves without a request id.

pub(crate) mod call;
pub(crate) mod error;
pub(crate) mod limits;
pub(crate) mod reply;
mod request_ids;
pub(crate) mod routes;
mod site;
mod stall;

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::Request;
use axum::response::{IntoResponse, Response};
use fanq_access::{Authenticator, Peer};
use fanq_listen::{Connection, Ends, Listener};
use fanq_service::Service;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::time::timeout;
use tower_service::Service as _;

use crate::forward::ProxyContext;
use crate::metrics::traffic::Traffic;
use crate::server::error::ApiError;
use crate::server::limits::RequestLimits;
use crate::server::request_ids::{REQUEST_ID, RequestIds};
pub use crate::server::site::Arrival;
use crate::server::site::{HasTls, Site};
use crate::server::stall::StallLimited;
use crate::{Host, Options};

const LINGER: Duration = Duration::from_secs(2);
/// For a request's head, and so also for a connection to stay idle. It is longer than the minute
/// after which proxies and clients commonly let a connection go, so that they are the first to.
const HEAD_TIME: Duration = Duration::from_secs(75);
/// For a client to take any more of its answer.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_HEAD_BYTES: usize = 256 * 1024;

/// What all requests share.
pub(crate) struct Api {
    pub(crate) service: Service,
    pub(crate) authenticator: Authenticator,
    pub(crate) site: Site,
    pub(crate) host: Host,
    pub(crate) limits: RequestLimits,
    pub(crate) traffic: Traffic,
}

/// The server's URL as the client knows it, as an extension of each request for one of the `pages`.
#[derive(Clone)]
pub struct Endpoint(pub String);

/// Serves until `stop` resolves, then gives the requests under way a few seconds to finish.
/// Have `stop` call `Broker::begin_stop`, so that long polls are answered rather than cut off.
/// `pages` are further routes to serve beside the API.
///
/// Fails at once if `options.public_url` is not a scheme, a host and an optional port.
pub async fn serve(
    listener: Listener,
    service: Service,
    authenticator: Authenticator,
    (options, host): (Options, Host),
    pages: Router,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<()> {
    let api = Arc::new(Api {
        service,
        site: Site::new(&options, listener.sockets[0].0.local_addr()?)?
            .secured(!authenticator.is_open()),
        host,
        authenticator,
        limits: RequestLimits::new(&options),
        traffic: Traffic::new(&options),
    });
    let router = pages.merge(routes::router(&api));
    let front = Arc::new(Front { router, api, ids: RequestIds::new() });
    listener.serve("HTTP", stop, move |connection| converse(connection, front.clone())).await;
    Ok(())
}

async fn converse(connection: Connection, front: Arc<Front>) {
    let Connection { mut stream, ends: Ends { peer, has_tls, .. }, is_relayed, mut stopping } =
        connection;
    let hop = (!front.api.service.cluster().is_embedded())
        .then(|| ProxyContext::new(peer, is_relayed, stopping.clone()));
    {
        let service = service_fn(move |mut request: Request<Incoming>| {
            if let Some(hop) = &hop {
                request.extensions_mut().insert(hop.clone());
            }
            if has_tls {
                request.extensions_mut().insert(HasTls);
            }
            front.clone().answer(request, Peer(peer.ip()), is_relayed)
        });
        // Without half-close, a client that hangs up drops its handler, which cancels a long poll.
        let connection = http1::Builder::new()
            .half_close(false)
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(MAX_HEAD_BYTES)
            .serve_connection(TokioIo::new(StallLimited::new(&mut stream, WRITE_TIMEOUT)), service);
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
    async fn answer(
        self: Arc<Self>,
        mut request: Request<Incoming>,
        peer: Peer,
        is_relayed: bool,
    ) -> Result<Response, Infallible> {
        if !self.api.authenticator.is_open() {
            request.extensions_mut().insert(peer);
        }
        let admitted = if request.uri().path().starts_with("/console") {
            self.admit_to_pages(&mut request, is_relayed)
        } else {
            self.api.site.admit(request.headers())
        };
        let id = self.ids.for_request(request.headers());
        let mut response = match admitted {
            Ok(()) => self.router.clone().call(request).await?,
            Err(refusal) => refusal.into_response(),
        };
        response.headers_mut().insert(REQUEST_ID, id);
        Ok(response)
    }

    fn admit_to_pages(
        &self,
        request: &mut Request<Incoming>,
        is_relayed: bool,
    ) -> Result<(), ApiError> {
        let (site, headers) = (&self.api.site, request.headers());
        let endpoint = Endpoint(site.endpoint(headers, request.extensions()));
        let mut arrival = site.arrival(headers, request.extensions());
        if is_relayed {
            // The node that the browser came to has judged it, by the names that it goes by.
            arrival.is_from_own_site = true;
        } else if request.method().is_safe() {
            site.admit(headers)?;
        } else {
            // The pages refuse another site's form themselves, in words for a person.
            site.admit_host(headers)?;
        }
        request.extensions_mut().insert(endpoint);
        request.extensions_mut().insert(arrival);
        Ok(())
    }
}
