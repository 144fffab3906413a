//! One request to the console: who sent it, what it brings, and which queue it names.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use fanq_access::{BodyDigest, Caller};
use fanq_broker::Cell;
use fanq_cluster::Key;
use fanq_http::forward::{Diverted, ScatterGather, to_owner};
use fanq_model::Ocid;
use fanq_service::{ErrorKind, Listing, Service};
use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::Console;
use crate::form::Form;
use crate::frame::Frame;
use crate::pages::login;
use crate::problem::{PageResult, Problem};
use crate::respond::show;

const NEW_QUEUE: &str = "/console/new";
pub(crate) const MAX_FORM_BYTES: usize = 1024 * 1024;
/// For a cell to show that it is not stuck, and then for its rows of a list.
const CELL_TIMEOUT: Duration = Duration::from_secs(2);
const ROWS_TIMEOUT: Duration = Duration::from_secs(20);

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
        let session = console.sessions.find(&head).await;
        let admitted = match session.map_err(IntoResponse::into_response)? {
            Some(caller) => Ok((caller, BodyDigest::default())),
            None => console.authenticator.admit(&head).await,
        };
        if admitted.is_err() && !head.headers.contains_key(AUTHORIZATION) {
            return Err(login::demand(&head, body).await.into_response());
        }
        let read = async { Self::read(console, admitted?, head, body).await };
        let visit = read.await.map_err(IntoResponse::into_response)?;
        visit.forward().await.map(|()| visit).map_err(diverted)
    }
}

pub(crate) async fn read_form(body: Body, max_bytes: usize) -> PageResult<Bytes> {
    axum::body::to_bytes(body, max_bytes).await.map_err(|_| {
        let why = "A form may hold 1 MiB. Send a larger message with `fanq send`.";
        Problem::new(StatusCode::PAYLOAD_TOO_LARGE, why)
    })
}

/// A cell whose disk is stuck neither answers nor fails, and must not hold up the others' rows.
async fn without_stuck_cells<T, F: Future<Output = Listing<T>>>(
    cells: Vec<Cell>,
    rows: impl FnOnce(Vec<Cell>) -> F,
) -> Listing<T> {
    let answers = join_all(cells.iter().map(|cell| timeout(CELL_TIMEOUT, cell.run(|_| ())))).await;
    let (mut prompt, mut stuck) = (Vec::new(), Vec::new());
    for (cell, answer) in cells.into_iter().zip(answers) {
        if answer.is_ok() { prompt.push(cell) } else { stuck.push(cell.name().into()) }
    }
    let missing = prompt.iter().map(|cell| cell.name().into()).collect();
    let listing = timeout(ROWS_TIMEOUT, rows(prompt)).await;
    let mut listing = listing.unwrap_or(Listing { items: Vec::new(), missing });
    listing.missing.extend(stuck);
    listing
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
        let body = read_form(body, MAX_FORM_BYTES).await?;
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
        let sent = to_owner(self.service().cluster(), &self.head, &self.body, key).await;
        sent.map_err(|it| self.without_hidden_names(it, key))
    }

    /// Why a cell cannot be reached names it or its node, which is only for those with a grant in it.
    fn without_hidden_names(&self, diverted: Diverted, key: Key<'_>) -> Diverted {
        let cell = self.service().cluster().cell(key);
        match diverted {
            Diverted::Failed(_)
                if cell.is_some_and(|it| !self.service().may_enter(&self.caller, &it)) =>
            {
                ErrorKind::Unavailable
                    .because("This cannot be done just now; try again shortly.")
                    .into()
            }
            other => other,
        }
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
        let rows = |cells| without_stuck_cells(cells, rows);
        let Listing { items, missing } = match scatter.list(None, rows).await {
            Ok(listing) => listing,
            Err(other) => return Ok(diverted(other)),
        };
        let names =
            Vec::from_iter(missing.iter().map(|name| format!("the cell {name:?}"))).join(" and ");
        if !missing.is_empty() {
            frame.warning = Some(format!("This page lacks {names}, which gave no answer."));
        }
        show(&page(frame, items))
    }
}
