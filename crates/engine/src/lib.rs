//! The state machine of one cell: queues, groups, leases, dead letters and routing.
//!
//! It has no I/O, clock, threads or async. Commands and the time go in; records and answers come
//! out. A command decides, and states its decision as records; only `State::apply` acts on them.

// The vocabulary.
mod id_set;
mod rate;
mod record;
mod refusal;

// What is stored. These make the changes that records describe, and decide nothing.
mod backlog;
mod history;
mod messages;
mod routing;
mod state;

// Its bytes, and the way back from them.
mod format;
mod recovery;

// The decisions, all of them methods of `Engine`.
mod admin;
mod authority;
mod declaring;
mod delivery;
mod engine;
mod insight;
mod publishing;
mod scan;
mod sessions;
mod survivors;
mod timers;

pub use admin::backfill::BackfillProgress;
pub use admin::history::HistoryReport;
pub use admin::impact::Impact;
pub use admin::moving::Moved;
pub use admin::policies::PolicyChange;
pub use admin::purge::Purge;
pub use admin::redrive::Candidate;
pub use admin::topology::{BindingEnd, Catalog, canonical_binding, check_binding};
pub use authority::{Authority, ExchangeChange, Forwarder, Need};
pub use backlog::Death;
pub use backlog::tally::{Ledger, Stats};
pub use declaring::{
    ExchangeFlags, Message, QueueFlags, check_name, read_consumer, read_exchange, read_publish,
    read_queue,
};
pub use delivery::dead_letters::PendingDeadLetter;
pub use delivery::polls::{Delivery, Poll, PollOutcome};
pub use delivery::stalls::Unreadable;
pub use delivery::upcoming::Regular;
pub use engine::Engine;
pub use format::codec::BadRecord;
pub use format::restore::RestoreError;
pub use format::snapshot::Snapshot;
pub use insight::activity::{Activity, QueueActivity, Totals};
pub use insight::browse::{Listed, Scope, Selection, Status};
pub use insight::explain::{Audience, Forecast, GroupForecast, Outcome};
pub use insight::report::{BacklogReport, GroupReport, QueueReport, TagReport, TagSummary};
pub use insight::routes::{Dependents, ExchangeRemoval, Hop, HopEnd, HopReason, RouteStop};
pub use insight::status::{ExchangeStatus, Flow, Intake, QueueStatus, amqp_name};
pub use insight::trace::{GroupTrace, Traces, Whereabouts};
pub use publishing::Published;
pub use rate::Count;
pub use record::Cause;
pub use recovery::salvage::{LostRun, Salvage};
pub use recovery::{Recovery, Start};
pub use refusal::Refusal;
pub use routing::pattern_takes;
pub use scan::{Judgement, Scan};
pub use sessions::{
    Call, ClientId, ClientReport, Consume, ConsumerReport, DeclareQueue, Delivered, Fault,
    FaultKind, Notice, Origin, Profile, Publish, QosScope, REPLY_TO, Recipient, Reply, Request,
    SessionReport, SubscriberId, TagsTaken, Verdict,
};
pub use state::work::{Operation, RetryToken, WorkRequest};
pub use survivors::Survivors;
