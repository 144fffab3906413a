//! HTTP between the nodes of a cluster. A request goes on as it came, so its signature stays good.

mod gather;
mod proxy;

pub use self::gather::ScatterGather;
pub(crate) use self::proxy::ProxyContext;
pub use self::proxy::Relayed;

use axum::body::Body;
use axum::http::HeaderName;
use axum::http::request::Parts;
use bytes::Bytes;
use fanq_cluster::{Cluster, Key, Owner, Unserved};

/// Asks a node for its share of an answer: a step, and then the ids of cells. It is heeded only
/// from another node, and never passed on from a client.
const SHARE: HeaderName = HeaderName::from_static("fanq-share");
/// In such a share: the ids of the cells that gave no answer.
const MISSING: HeaderName = HeaderName::from_static("fanq-missing");

/// Why a handler is not to go on.
pub enum Diverted {
    /// To be sent as it is: another node's answer, or this node's share for the node that asked.
    Answered(Box<Relayed>),
    Failed(fanq_service::Error),
}

impl<E: Into<fanq_service::Error>> From<E> for Diverted {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// `None` if this node is to answer.
pub(crate) async fn owner_of(
    cluster: &Cluster,
    head: &Parts,
    key: Key<'_>,
) -> Result<Option<Owner>, Unserved> {
    cluster.owner_of(key, ProxyContext::must_stay(head)).await
}

pub(crate) async fn relay(owner: &Owner, head: &Parts, body: Body) -> Diverted {
    proxy::ask(owner, head, body, None)
        .await
        .map_or_else(Diverted::from, |it| Diverted::Answered(it.into()))
}

/// Succeeds if the cell is here, or there is no such cell.
pub async fn to_owner(
    cluster: &Cluster,
    head: &Parts,
    body: &Bytes,
    key: Key<'_>,
) -> Result<(), Diverted> {
    match owner_of(cluster, head, key).await? {
        Some(owner) => Err(relay(&owner, head, body.clone().into()).await),
        None => Ok(()),
    }
}
