//! The nodes, and which of them serves each cell.

use std::time::Duration;

use askama::Template;
use fanq_access::{Operation, Target};
use fanq_cluster::{CellState, GoneNode, NodeState, Status};

use crate::frame::{Frame, Section};
use crate::problem::PageResult;
use crate::request::PageRequest;
use crate::respond::show;
use crate::show::words;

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

    fn gone_for(&self, node: &GoneNode) -> String {
        words::age(Duration::from_secs(node.gone_for_seconds))
    }

    fn cell_tone(&self, state: &CellState) -> &'static str {
        match state {
            CellState::Serving => "good",
            CellState::Opening => "warn",
            CellState::Unowned | CellState::Failing => "bad",
        }
    }
}

impl PageRequest {
    pub(crate) fn may_see_cluster(&self) -> bool {
        !self.service().cluster().is_embedded()
            && self.caller.may(Operation::GetCluster, &Target::everything())
    }
}

pub(crate) async fn status(visit: PageRequest) -> PageResult {
    let status = visit.service().cluster_status(&visit.caller).await?;
    show(&Page { frame: visit.frame("Cluster", Section::Cluster), status })
}
