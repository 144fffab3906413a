//! The state machine of one cell: queues, groups, leases and dead letters.
//!
//! It has no I/O, clock, threads or async. Commands and the time go in; records and answers come
//! out. A command decides, and states its decision as records; only `State::apply` acts on them.

// What is stored.
mod backlog;
mod chunk;
mod class;
mod id_set;
mod messages;
mod shelf;
mod state;
mod takers;
mod tally;

// Its bytes.
mod catalog_codec;
mod codec;
mod log;
mod record;
mod recovery;
mod snapshot;

// The decisions.
mod admin;
mod dispatch;
mod engine;
mod leases;
mod polls;
mod publish;
mod report;
mod survivors;
mod timers;
mod work;

// The vocabulary.
mod ids;
mod limits;
mod ocid;
mod refusal;
mod settings;

pub use admin::Purge;
pub use codec::BadRecord;
pub use engine::Engine;
pub use ids::{
    GroupId, Lease, LeaseSerial, Location, MessageId, PollId, QueueId, Side, Source, Timestamp,
    WorkId,
};
pub use limits::Limits;
pub use ocid::{CellId, Ocid, Resource};
pub use polls::{Answer, Delivery, Poll};
pub use publish::Published;
pub use recovery::{Recovery, Start};
pub use refusal::Refusal;
pub use report::{BacklogReport, GroupReport, QueueReport};
pub use settings::{
    Capability, DEFAULT_PRIMARY_NAME, GroupInfo, GroupSettings, Identity, Labels, PrimaryOptions,
    QueueInfo, QueueSettings, Revision,
};
pub use snapshot::{RestoreError, Snapshot};
pub use survivors::Survivors;
pub use tally::{Ledger, Stats};
pub use work::{Operation, RetryToken, WorkRequest};
