//! The web console: server-rendered pages under `/console`.
//!
//! A page parses its form, calls the service and renders the answer.

mod form;
mod frame;
mod guard;
mod history;
mod outcomes;
mod pages;
mod problem;
mod queue;
mod request;
mod respond;
mod routes;
mod scene;
mod sessions;
mod settings;
mod show;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use fanq_access::Authenticator;
use fanq_service::Service;

use crate::history::History;
use crate::sessions::Sessions;

#[derive(Clone, Debug)]
pub struct Options {
    /// For the snippets: where AMQP listens, and whether with TLS.
    pub amqp: Vec<(SocketAddr, bool)>,
}

struct Console {
    service: Service,
    authenticator: Authenticator,
    sessions: Sessions,
    history: Arc<History>,
    outcomes: outcomes::Outcomes,
    options: Options,
}

/// Call it inside the runtime: the charts' history is kept for as long as the routes exist.
pub fn pages(service: Service, authenticator: Authenticator, options: Options) -> Router {
    let (history, sessions) =
        (History::start(service.clone()), Sessions::new(service.cluster(), authenticator.clone()));
    routes::router(Arc::new(Console {
        sessions,
        service,
        authenticator,
        history,
        outcomes: Default::default(),
        options,
    }))
}
