//! Which node owns which cell, and the way to it. `docs/cluster.md` says what each failure does.
//!
//! Invariant: a cell is served only under its owner's lease, and changes owner only once that
//! lease has ended by every clock, or the owner has stopped serving it.

mod admin;
mod cell_task;
mod error;
mod heartbeat;
mod member;
mod migrate;
mod owner;
mod placement;
mod probe;
mod route;
mod sessions;
mod setup;
mod status;
mod supervisor;
mod timing;
mod users;
mod view;

use std::sync::Arc;

use fanq_broker::Broker;

pub use self::error::{ClusterError, Unserved};
use self::member::Member;
pub use self::member::{Figures, Node};
pub use self::migrate::{Migrated, MigrationError, from_postgres, to_postgres};
pub use self::owner::{Link, Owner};
pub use self::route::{Key, Protocol};
pub use self::sessions::SharedSessions;
pub use self::setup::Setup;
pub use self::status::{
    CellState, CellStatus, GoneNode, NodeState, NodeStatus, STORED_PASSWORD_ADVICE, Status,
};
pub use self::users::{UserDocument, UserStore, read_users_file, write_users_file};

/// What a front end asks before it asks the broker. An embedded server is a cluster of itself.
#[derive(Clone)]
pub struct Cluster {
    broker: Broker,
    member: Option<Arc<Member>>,
}

impl Cluster {
    pub fn embedded(broker: Broker) -> Self {
        Self { broker, member: None }
    }

    pub fn broker(&self) -> &Broker {
        &self.broker
    }

    pub fn is_embedded(&self) -> bool {
        self.member.is_none()
    }

    /// A node that owns nothing is healthy.
    pub fn is_healthy(&self) -> bool {
        self.member.as_ref().map_or_else(|| self.broker.is_serving(), |it| it.is_healthy())
    }

    /// `None` on an embedded server.
    pub fn node_name(&self) -> Option<String> {
        self.member.as_ref().map(|member| member.node.name())
    }

    /// For the metrics.
    pub fn figures(&self) -> Option<Figures> {
        self.member.as_ref().map(|member| member.figures())
    }

    /// Gives this node's cells to the others. It goes on forwarding afterwards.
    pub async fn hand_over(&self) {
        if let Some(member) = &self.member {
            member.leave().await;
        }
    }

    fn member(&self) -> Result<&Arc<Member>, ClusterError> {
        self.member.as_ref().ok_or(ClusterError::Embedded)
    }
}
