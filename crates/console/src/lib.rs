//! The web console: server-rendered pages under `/console`.
//!
//! A page parses its form, calls the service and renders the answer.

mod form;
mod frame;
mod guard;
mod history;
mod pages;
mod problem;
mod queue;
mod request;
mod respond;
mod routes;
mod sessions;
mod settings;
mod show;

use std::sync::Arc;

use axum::Router;
use fanq_access::Authenticator;
use fanq_service::Service;

use crate::history::History;
use crate::sessions::Sessions;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For the snippets. `None` if AMQP is off.
    pub amqp_port: Option<u16>,
}

struct Console {
    service: Service,
    authenticator: Authenticator,
    sessions: Sessions,
    history: Arc<History>,
    options: Options,
}

/// Call it inside the runtime: the charts' history is kept for as long as the routes exist.
pub fn pages(service: Service, authenticator: Authenticator, options: Options) -> Router {
    let (history, sessions) =
        (History::start(service.clone()), Sessions::new(service.cluster(), authenticator.clone()));
    routes::router(Arc::new(Console { sessions, service, authenticator, history, options }))
}
