//! One request to the console: who sent it, what it brings, and which queue it names.

use std::sync::Arc;

use askama::Template;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use fanq_access::{BodyDigest, Caller};
use fanq_broker::Cell;
use fanq_cluster::Key;
use fanq_http::forward::{Diverted, ScatterGather, to_owner};
use fanq_model::Ocid;
use fanq_service::{Listing, Service};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Console;
use crate::form::Form;
use crate::frame::Frame;
use crate::pages::login;
use crate::problem::{PageResult, Problem};
use crate::respond::show;

const NEW_QUEUE: &str = "/console/new";
const MAX_FORM_BYTES: usize = 1024 * 1024;

pub(crate) struct PageRequest {
    pub(crate) console: Arc<Console>,
    pub(crate) caller: Caller,
    pub(crate) head: Parts,
    pub(crate) query: Form,
    /// The body of a POST.
    pub(crate) form: Form,
    body: Bytes,
    path: RawPathParams,
}

impl FromRequest<Arc<Console>> for PageRequest {
    type Rejection = Response;

    async fn from_request(request: Request, console: &Arc<Console>) -> Result<Self, Response> {
        let (head, body) = request.into_parts();
        let session = console.sessions.find(&head.headers).await;
        let admitted = match session.map_err(IntoResponse::into_response)? {
            Some(caller) => Ok((caller, BodyDigest::default())),
            None => console.authenticator.admit(&head).await,
        };
        if admitted.is_err() && head.method.is_safe() && !head.headers.contains_key(AUTHORIZATION) {
            let next = Form::default()
                .with("next", head.uri.path_and_query().map_or("", |it| it.as_str()));
            return Err(Redirect::to(&format!("{}{}", login::PATH, next.query())).into_response());
        }
        let read = async { Self::read(console, admitted?, head, body).await };
        let visit = read.await.map_err(IntoResponse::into_response)?;
        visit.forward().await.map(|()| visit).map_err(diverted)
    }
}

fn diverted(diverted: Diverted) -> Response {
    match diverted {
        Diverted::Answered(answer) => answer.map(Body::from),
        Diverted::Failed(error) => Problem::from(error).into_response(),
    }
}

impl PageRequest {
    async fn read(
        console: &Arc<Console>,
        (caller, digest): (Caller, BodyDigest),
        mut head: Parts,
        body: Body,
    ) -> PageResult<Self> {
        let path =
            RawPathParams::from_request_parts(&mut head, &()).await.map_err(Problem::invalid)?;
        let body = axum::body::to_bytes(body, MAX_FORM_BYTES).await.map_err(|_| {
            let why = "A form may hold 1 MiB. Send a larger message with `fanq send`.";
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why)
        })?;
        digest.check(&body)?;
        let query = Form::parse(head.uri.query().unwrap_or_default().as_bytes());
        Ok(Self {
            console: Arc::clone(console),
            caller,
            head,
            query,
            form: Form::parse(&body),
            body,
            path,
        })
    }

    /// A queue's pages, and the making of a queue, are for the node that has its cell.
    async fn forward(&self) -> Result<(), Diverted> {
        let key = match Ocid::parse(self.in_path("queue")) {
            Some(ocid) => Key::Id(ocid.cell),
            None if self.head.uri.path() == NEW_QUEUE && !self.head.method.is_safe() => {
                Key::Compartment(self.form.get("compartment").trim())
            }
            None if let Some(cell) = self.cell_to_reach() => Key::Name(cell),
            None => return Ok(()),
        };
        to_owner(self.service().cluster(), &self.head, &self.body, key).await
    }

    pub(crate) fn in_path(&self, wanted: &str) -> &str {
        self.path.iter().find(|&(name, _)| name == wanted).map_or("", |(_, text)| text)
    }

    pub(crate) fn service(&self) -> &Service {
        &self.console.service
    }

    /// A page of rows from all cells. `rows` gives those of some cells that are on this node.
    pub(crate) async fn show_gathered<
        T: Serialize + DeserializeOwned,
        P: Template,
        F: Future<Output = Listing<T>>,
    >(
        &self,
        mut frame: Frame,
        rows: impl FnOnce(Vec<Cell>) -> F,
        page: impl FnOnce(Frame, Vec<T>) -> P,
    ) -> PageResult {
        let scatter = ScatterGather::new(self.service(), &self.caller, &self.head, &self.body);
        let Listing { items, missing } = match scatter.list(None, rows).await {
            Ok(listing) => listing,
            Err(other) => return Ok(diverted(other)),
        };
        let names =
            Vec::from_iter(missing.iter().map(|name| format!("the cell {name:?}"))).join(" and ");
        frame.warning = (!missing.is_empty())
            .then(|| format!("This page lacks {names}, which gave no answer."));
        show(&page(frame, items))
    }
}
