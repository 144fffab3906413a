//! A request about many cells. Each owner gets the same request, checks it for itself, and answers
//! with the items of the cells that it was asked for.
//!
//! Invariant: each cell's items are in the answer, or the cell is named as missing.

use axum::http::request::Parts;
use axum::http::{HeaderValue, Method};
use bytes::Bytes;
use fanq_access::Caller;
use fanq_broker::Cell;
use fanq_cluster::{Key, Owner};
use fanq_model::CellId;
use fanq_service::{Listing, Service};
use futures_util::FutureExt;
use futures_util::future::{join, join_all};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Diverted, MISSING, SHARE, proxy};
use crate::forward::{ProxyContext, Relayed};

pub struct ScatterGather {
    service: Service,
    caller: Caller,
    head: Parts,
    body: Bytes,
}

fn ids<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> String {
    cells.into_iter().map(|cell| format!(" {}", cell.id().0)).collect()
}

impl ScatterGather {
    pub fn new(service: &Service, caller: &Caller, head: &Parts, body: &Bytes) -> Self {
        Self {
            service: service.clone(),
            caller: caller.clone(),
            head: head.clone(),
            body: body.clone(),
        }
    }

    fn share_asked(&self) -> Option<(&str, &str)> {
        let asked = self.head.headers.get(SHARE).filter(|_| ProxyContext::must_stay(&self.head))?;
        asked.to_str().ok()?.split_once(' ').filter(|_| !self.service.cluster().is_embedded())
    }

    /// If another node asks for a share: the step of its work that it is at.
    pub(crate) fn step_asked(&self) -> Option<&str> {
        self.share_asked().map(|(step, _)| step)
    }

    /// An id that this node does not know is of a cell that has been deleted.
    fn cells_with(&self, ids: &str) -> Vec<Cell> {
        ids.split(' ')
            .filter_map(|id| self.service.broker().cell(CellId(id.parse().ok()?)))
            .collect()
    }

    /// The items of the cell of this name, or of all. `share` gives those of some cells that are here.
    pub async fn list<T: Serialize + DeserializeOwned, F: Future<Output = Listing<T>>>(
        &self,
        cell: Option<&str>,
        share: impl FnOnce(Vec<Cell>) -> F,
    ) -> Result<Listing<T>, Diverted> {
        let is_wanted = |it: &Cell| cell.is_none_or(|name| name == it.name());
        let listing = self.gather("list", is_wanted, |cells| share(cells).map(Ok)).await?;
        match cell {
            Some(_) => self
                .service
                .cells_named(&self.caller, cell)
                .and(listing.whole())
                .map(Listing::from)
                .map_err(Diverted::from),
            None => Ok(listing),
        }
    }

    /// For a request that has several steps, or is about only some cells.
    pub(crate) async fn gather<
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<Listing<T>, Diverted>>,
    >(
        &self,
        step: &'static str,
        is_wanted: impl Fn(&Cell) -> bool,
        share: impl FnOnce(Vec<Cell>) -> F,
    ) -> Result<Listing<T>, Diverted> {
        let broker = self.service.broker();
        self.service.cluster().catch_up().await?;
        if let Some((_, asked)) = self.share_asked() {
            let Listing { items, missing } = share(self.cells_with(asked)).await?;
            let mut answer = Relayed::new(
                serde_json::to_vec(&items).expect("an item has only text as keys").into(),
            );
            let missing = Vec::from_iter(missing.iter().filter_map(|name| broker.cell_named(name)));
            answer
                .headers_mut()
                .insert(MISSING, HeaderValue::try_from(ids(&missing)).expect("numbers"));
            return Err(Diverted::Answered(answer.into()));
        }
        let mut missing = Vec::new();
        let (here, elsewhere) = self
            .sort_out(broker.cells().into_iter().filter(is_wanted).collect(), &mut missing)
            .await;
        let asking = elsewhere.iter().map(|(owner, cells)| {
            let share =
                HeaderValue::try_from(format!("{step}{}", ids(cells))).expect("a word and numbers");
            proxy::ask(owner, &self.head, self.body.clone().into(), Some(share))
        });
        let (listing, answers) = join(share(here), join_all(asking)).await;
        let mut listing = listing?;
        for ((_, cells), answer) in elsewhere.into_iter().zip(answers) {
            match answer {
                Ok(answer) if answer.status().is_client_error() => {
                    return Err(Diverted::Answered(answer.into()));
                }
                Ok(answer) if answer.status().is_success() && self.head.method == Method::HEAD => {}
                Ok(answer) if let Ok(items) = serde_json::from_slice::<Vec<T>>(answer.body()) => {
                    listing.items.extend(items);
                    let silent = answer.headers().get(MISSING).and_then(|it| it.to_str().ok());
                    missing.extend(self.cells_with(silent.unwrap_or_default()));
                }
                _ => missing.extend(cells),
            }
        }
        // The name of a cell in which the caller has no grant must not show.
        missing.extend(listing.missing.iter().filter_map(|name| broker.cell_named(name)));
        missing.retain(|cell| self.service.may_enter(&self.caller, cell));
        listing.missing = missing.iter().map(|cell| cell.name().into()).collect();
        listing.missing.sort();
        Ok(listing)
    }

    /// Those that are here, and those of each other owner. The rest go to `unserved`.
    async fn sort_out(
        &self,
        cells: Vec<Cell>,
        unserved: &mut Vec<Cell>,
    ) -> (Vec<Cell>, Vec<(Owner, Vec<Cell>)>) {
        let locate =
            |cell: &Cell| super::owner_of(self.service.cluster(), &self.head, Key::Id(cell.id()));
        let owners = join_all(cells.iter().map(locate)).await;
        let (mut here, mut elsewhere) = (Vec::new(), Vec::<(Owner, Vec<Cell>)>::new());
        for (cell, owner) in cells.into_iter().zip(owners) {
            match owner {
                Ok(None) => here.push(cell),
                Ok(Some(owner)) => {
                    match elsewhere.iter_mut().find(|(known, _)| known.is_same_node(&owner)) {
                        Some((_, cells)) => cells.push(cell),
                        None => elsewhere.push((owner, vec![cell])),
                    }
                }
                Err(_) => unserved.push(cell),
            }
        }
        (here, elsewhere)
    }
}
