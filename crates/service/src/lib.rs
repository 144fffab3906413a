//! Each of fanq's operations, once: resolve the name, authorize, check, change, log.
//!
//! Invariant: a change's permission, its conditions and the change itself are one turn of the engine,
//! so nothing comes between them. An operation acts on the cells of this process; a front end first
//! passes a request on to the node that owns its cell.

mod address;
mod backlog;
mod batch;
mod browse;
mod catalog;
mod cells;
mod change;
mod claims;
mod erasure;
mod error;
mod exchanges;
mod groups;
mod listing;
mod monitoring;
mod moving;
mod names;
mod policies;
mod queues;
mod removal;
mod replay;
mod routes;
mod session;
mod sight;
mod trace;
mod users;
mod watching;
mod work;

use std::sync::Arc;

use fanq_broker::Broker;
use fanq_cluster::Cluster;
use fanq_model::settings::Rules;

pub use address::{Address, Found};
pub use backlog::Backlog;
pub use batch::{Action, Step, check_source, glance_at, perform_in_order};
pub use catalog::{Applier, CatalogStep};
pub use change::{Conditions, Done, operation_name};
pub use erasure::Erasure;
pub use error::{Error, ErrorKind, Result};
pub use exchanges::{BindingRemoval, may_bind};
pub use fanq_broker::Search;
pub use groups::{NewGroup, filter_warnings};
pub use listing::Listing;
pub use monitoring::may_close;
pub use moving::Move;
pub use names::NameMatch;
pub use queues::{NewQueue, QueueChange, describe_change};
pub use removal::{PurgeScope, Removal};
pub use replay::{Replay, Replayed};
pub use routes::{RouteTrial, TrialMessage};
pub use session::{Outgoing, Session, Taken};
pub use sight::Sight;
pub use trace::{Traces, reason_for};
pub use users::{Effect, Password, UserChange, UserRoll};

#[derive(Clone)]
pub struct Service {
    cluster: Cluster,
    rules: Rules,
    users: Arc<UserRoll>,
    watched: Arc<watching::Watched>,
}

impl Service {
    pub fn new(cluster: Cluster, rules: Rules, users: Arc<UserRoll>) -> Self {
        Self { cluster, rules, users, watched: Arc::default() }
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn broker(&self) -> &Broker {
        self.cluster.broker()
    }

    /// What a front end reads settings by.
    pub fn rules(&self) -> Rules {
        self.rules
    }
}
