//! The state machine of one cell: queues, groups, leases, dead letters and routing.
//!
//! It has no I/O, clock, threads or async. Commands and the time go in; records and answers come
//! out. A command decides, and states its decision as records; only `State::apply` acts on them.

// What is stored.
mod backlog;
mod chunk;
mod chunk_table;
mod class;
mod dedup;
mod delays;
mod group;
mod histories;
mod id_set;
mod messages;
mod parking;
mod ready;
mod routing;
mod selector;
mod shelf;
mod state;
mod tags;
mod takers;
mod tally;

// Its bytes.
mod catalog_codec;
mod codec;
mod log;
mod record;
mod recovery;
mod restore;
mod salvage;
mod snapshot;

// The decisions.
mod activity;
mod admin;
mod authority;
mod backfill;
mod browse;
mod dead_letters;
mod dispatch;
mod engine;
mod explain;
mod leases;
mod polls;
mod publish;
mod queue_use;
mod redrive;
mod repeats;
mod report;
mod scan;
mod selecting;
mod sessions;
mod survivors;
mod timers;
mod topology;
mod work;

// The vocabulary.
mod declaration;
mod ids;
mod limits;
mod ocid;
mod refusal;
mod settings;

pub use activity::{Activity, QueueActivity, Totals};
pub use admin::Purge;
pub use authority::{Authority, ExchangeChange, Need};
pub use backlog::Death;
pub use browse::{Listed, Scope, Selection, Status};
pub use codec::BadRecord;
pub use dead_letters::Condemned;
pub use declaration::{Declaration, Overflow, TagMatch};
pub use engine::Engine;
pub use explain::{Audience, Forecast, GroupForecast, Outcome};
pub use ids::{
    GroupId, Lease, LeaseSerial, Location, MessageId, PollId, QueueId, Side, Source, Timestamp,
    WorkId,
};
pub use limits::{Defaults, Limits};
pub use ocid::{CellId, Ocid, Resource};
pub use polls::{Answer, Delivery, Poll};
pub use publish::Published;
pub use record::Cause;
pub use recovery::{Recovery, Start};
pub use redrive::Candidate;
pub use refusal::Refusal;
pub use report::{BacklogReport, GroupReport, QueueReport, TagReport};
pub use restore::RestoreError;
pub use routing::{ExchangeInfo, ExchangeKind};
pub use salvage::{LostRun, Salvage};
pub use scan::Scan;
pub use sessions::{
    Bind, Call, ClientId, ClientReport, Consume, ConsumerReport, DeclareQueue, Delivered, Fault,
    FaultKind, Notice, Origin, Profile, Publish, REPLY_TO, Recipient, Reply, Request, SubscriberId,
    TagsTaken, Verdict,
};
pub use settings::{
    Backoff, Capability, DEFAULT_PRIMARY_NAME, GroupInfo, GroupSettings, Identity, Labels,
    PrimaryOptions, QueueInfo, QueueSettings, Revision,
};
pub use snapshot::Snapshot;
pub use survivors::Survivors;
pub use tally::{Ledger, Stats};
pub use topology::Catalog;
pub use work::{Operation, RetryToken, WorkRequest};
