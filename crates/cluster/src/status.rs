//! The cluster as people see it: in the API, on the command line and in the console.

use fanq_model::CellId;
use fanq_postgres::{CellEntry, DatabaseUrl, GoneEntry, UrlError};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::Cluster;
use crate::error::{ClusterError, Unserved};
use crate::route::{Protocol, READING_TIMEOUT};
use crate::view::{PeerState, View};

/// What to do about a cell that [has a stored password](CellStatus::has_stored_password).
pub const STORED_PASSWORD_ADVICE: &str = "its database's password is stored in clear; put it in \
    every node's password file, run `fanq cell update` with a URL that has none, and then change it";

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = ClusterStatus)]
pub struct Status {
    /// The node whose view this is.
    pub answered_by: String,
    /// Its hosts and name, without credentials.
    pub database: String,
    /// Whether that database's commits wait for no synchronous standby.
    pub failover_can_lose_data: bool,
    /// In the order of their names, as are the cells.
    pub nodes: Vec<NodeStatus>,
    /// Those that died in the last 24 hours and have not come back, the latest first.
    #[serde(default)]
    pub gone_nodes: Vec<GoneNode>,
    pub cells: Vec<CellStatus>,
}

/// A node that was not stopped, but removed by the others when its process or its lease had ended.
#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct GoneNode {
    pub name: String,
    pub version: String,
    pub gone_for_seconds: u64,
}

#[derive(Deserialize, Serialize, ToSchema)]
pub struct NodeStatus {
    /// The address of its first listener.
    pub name: String,
    pub state: NodeState,
    pub version: String,
    pub http: Option<String>,
    pub amqp: Option<String>,
    pub stomp: Option<String>,
    /// How many it owns.
    pub cells: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum NodeState {
    Live,
    /// It has missed several renewals, and is about to be removed.
    Silent,
    Leaving,
}

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CellStatus {
    pub name: String,
    pub state: CellState,
    pub node: Option<String>,
    /// Whether it was moved to its node, and so stays there.
    pub is_pinned: bool,
    /// Null unless it has one of its own.
    pub database: Option<String>,
    /// Whether its stored URL has a password, which whoever reads the cluster's database can see.
    #[serde(default)]
    pub has_stored_password: bool,
    /// Those that were assigned to it.
    pub compartments: Vec<String>,
    /// Why it last failed, until it is served again.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum CellState {
    Serving,
    Opening,
    /// It has no node, or a silent one.
    Unowned,
    Failing,
}

impl NodeState {
    pub fn word(self) -> &'static str {
        ["live", "silent", "leaving"][self as usize]
    }
}

impl CellState {
    pub fn word(self) -> &'static str {
        ["serving", "opening", "unowned", "failing"][self as usize]
    }
}

impl Cluster {
    pub async fn status(&self) -> Result<Status, ClusterError> {
        let member = self.member()?;
        let (view, home) = (member.catch_up().await?, &member.registry.0);
        let gone = timeout(READING_TIMEOUT, member.registry.gone_nodes()).await;
        let mut gone = gone.map_err(|_| Unserved::NoRegistry)??;
        gone.retain(|gone| view.nodes.iter().all(|node| node.entry.name != gone.name));
        let mut cells: Vec<_> =
            view.cells.iter().map(|(&id, it)| show_cell(&view, id, it)).collect();
        cells.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Status {
            answered_by: member.node.name(),
            database: home.url().to_string(),
            failover_can_lose_data: !view.has_synchronous_standby,
            nodes: view.nodes.iter().map(|node| show_node(&view, node)).collect(),
            gone_nodes: gone.into_iter().map(show_gone).collect(),
            cells,
        })
    }
}

fn show_node(view: &View, node: &PeerState) -> NodeStatus {
    let entry = &node.entry;
    let [http, amqp, stomp] = Protocol::ALL.map(|it| entry.listeners.get(it.key()).cloned());
    let state = match (node.is_silent(), entry.is_leaving) {
        (true, _) => NodeState::Silent,
        (_, true) => NodeState::Leaving,
        _ => NodeState::Live,
    };
    let cells = view.cells.values().filter(|cell| cell.owner == Some(entry.id)).count();
    let (name, version) = (entry.name.clone(), entry.version.clone());
    NodeStatus { name, state, version, http, amqp, stomp, cells }
}

fn show_gone(GoneEntry { name, version, gone_for }: GoneEntry) -> GoneNode {
    GoneNode { name, version, gone_for_seconds: gone_for.as_secs() }
}

fn show_cell(view: &View, id: CellId, cell: &CellEntry) -> CellStatus {
    let owner = cell.owner.and_then(|owner| view.node(owner));
    let state = match owner {
        _ if cell.problem.is_some() => CellState::Failing,
        Some(owner) if !owner.is_silent() && cell.is_open => CellState::Serving,
        Some(owner) if !owner.is_silent() => CellState::Opening,
        _ => CellState::Unowned,
    };
    let url = cell.database.as_deref().map(DatabaseUrl::stored);
    let show = |url: &Result<DatabaseUrl, UrlError>| match url {
        Ok(url) => url.to_string(),
        Err(error) => error.to_string(),
    };
    let assigned = view.compartments.iter().filter(|(_, cell)| **cell == id);
    CellStatus {
        name: cell.name.clone().unwrap_or_default(),
        state,
        node: owner.map(|owner| owner.entry.name.clone()),
        is_pinned: owner.is_some() && cell.pinned == cell.owner,
        database: url.as_ref().map(show),
        has_stored_password: url.is_some_and(|url| url.is_ok_and(|url| url.has_password())),
        compartments: assigned.map(|(compartment, _)| compartment.clone()).collect(),
        problem: cell.problem.clone(),
    }
}
