//! The registry as this node last read it, and when it last heard of each node.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanq_model::CellId;
use fanq_postgres::{CellEntry, NodeEntry, NodeId, Roster};

use crate::placement;
use crate::timing::SILENT_AFTER;

pub(crate) struct PeerState {
    pub(crate) entry: Arc<NodeEntry>,
    /// When its present beat was first seen, which is after the node sent it.
    since: Instant,
    /// Whether it has been seen to renew. A dead node's row looks like any other at first.
    has_renewed: bool,
}

impl PeerState {
    pub(crate) fn silence(&self) -> Duration {
        self.since.elapsed()
    }

    pub(crate) fn is_silent(&self) -> bool {
        self.silence() >= SILENT_AFTER
    }

    pub(crate) fn takes_cells(&self) -> bool {
        !self.entry.is_leaving && !self.is_silent()
    }
}

#[derive(Default)]
pub(crate) struct View {
    /// In the order of their names.
    pub(crate) nodes: Vec<PeerState>,
    pub(crate) cells: BTreeMap<CellId, CellEntry>,
    pub(crate) compartments: BTreeMap<String, CellId>,
    /// Deleted cells whose journals are still to be removed, or whose owners have yet to notice.
    pub(crate) deleted: Vec<CellEntry>,
    pub(crate) topology: Option<i64>,
    pub(crate) has_synchronous_standby: bool,
    /// Where each cell belongs.
    pub(crate) plan: BTreeMap<CellId, NodeId>,
}

pub(crate) fn cell_id(stored: i64) -> CellId {
    CellId(stored.cast_unsigned())
}

impl View {
    pub(crate) fn after(&self, roster: Roster) -> Self {
        let Roster { nodes, cells, compartments, topology, has_synchronous_standby } = roster;
        let hear = |entry: NodeEntry| match self.node(entry.id) {
            Some(before) if before.entry.beat == entry.beat => {
                PeerState { entry: entry.into(), ..*before }
            }
            before => PeerState {
                entry: entry.into(),
                since: Instant::now(),
                has_renewed: before.is_some(),
            },
        };
        let nodes: Vec<_> = nodes.into_iter().map(hear).collect();
        let (cells, deleted): (Vec<_>, _) = cells.into_iter().partition(|it| it.name.is_some());
        let takers: Vec<_> =
            nodes.iter().filter(|it| it.takes_cells()).map(|it| it.entry.id).collect();
        let homes = placement::plan(&takers, &cells);
        let planned =
            cells.iter().zip(homes).filter_map(|(it, home)| Some((cell_id(it.id), home?)));
        Self {
            nodes,
            plan: planned.collect(),
            cells: cells.into_iter().map(|cell| (cell_id(cell.id), cell)).collect(),
            compartments: compartments.into_iter().map(|(id, cell)| (id, cell_id(cell))).collect(),
            deleted,
            topology,
            has_synchronous_standby,
        }
    }

    pub(crate) fn node(&self, id: NodeId) -> Option<&PeerState> {
        self.nodes.iter().find(|node| node.entry.id == id)
    }

    /// The node that has opened the cell, whether or not it is still alive.
    pub(crate) fn server_of(&self, cell: CellId) -> Option<&PeerState> {
        let entry = self.cells.get(&cell).filter(|entry| entry.is_open)?;
        self.node(entry.owner?)
    }

    /// Whether it should soon be served by another node than now, with nothing in the way.
    pub(crate) fn is_on_its_way(&self, cell: CellId) -> bool {
        let Some(entry) = self.cells.get(&cell).filter(|it| it.problem.is_none()) else {
            return false;
        };
        let owner = entry.owner.and_then(|owner| self.node(owner));
        let home = self.plan.get(&cell).copied();
        home.is_some()
            && !owner.is_some_and(PeerState::is_silent)
            && (!entry.is_open || entry.owner != home)
    }

    pub(crate) fn is_at_rest(&self) -> bool {
        !self.cells.keys().any(|&cell| self.is_on_its_way(cell))
    }

    /// Whether every cell is where it belongs, on a node that is known to be alive.
    pub(crate) fn is_whole(&self, me: NodeId) -> bool {
        let is_alive =
            |node: &PeerState| node.entry.id == me || (node.has_renewed && !node.is_silent());
        self.is_at_rest()
            && self.cells.keys().all(|&cell| self.server_of(cell).is_some_and(is_alive))
    }
}
