//! The nodes, and which of them serves each cell.

use askama::Template;
use fanq_cluster::{CellState, NodeState, Status};

use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::respond::show;

#[derive(Template)]
#[template(path = "cluster.html")]
struct Page {
    frame: Frame,
    status: Status,
}

impl Page {
    fn node_tone(&self, state: &NodeState) -> &'static str {
        match state {
            NodeState::Live => "good",
            NodeState::Leaving => "warn",
            NodeState::Silent => "bad",
        }
    }

    fn cell_tone(&self, state: &CellState) -> &'static str {
        match state {
            CellState::Serving => "good",
            CellState::Opening => "warn",
            CellState::Unowned | CellState::Failing => "bad",
        }
    }
}

pub(crate) async fn status(visit: PageRequest) -> PageResult {
    let status = visit.service().cluster_status(&visit.caller).await?;
    show(&Page { frame: visit.frame("Cluster", Section::Cluster), status })
}
