//! The vocabulary that every layer shares: ids, names, limits, units, and the table of settings.

pub mod bounds;
mod declaration;
mod exchange;
mod group;
mod ids;
mod limits;
mod names;
mod near_miss;
mod ocid;
mod pattern;
mod queue;
mod queue_policy;
pub mod settings;
mod tables;
pub mod text;
pub mod units;

pub use declaration::{Declaration, Overflow, QUORUM_NORMAL_PRIORITY, TagMatch};
pub use exchange::{Bind, ExchangeInfo, ExchangeKind, RESERVED_PREFIX};
pub use group::{Backoff, GroupInfo, GroupSettings};
pub use ids::{
    BacklogId, GroupId, Lease, LeaseSerial, Location, MessageId, PollId, QueueId, Revision, Side,
    Source, Timestamp, WorkId,
};
pub use limits::{Defaults, Limit, Limits};
pub use names::{DEFAULT_CELL, DEFAULT_PRIMARY_NAME, PRIMARY, closest};
pub use near_miss::Selecting;
pub use ocid::{CellId, DEAD_LETTERS_SUFFIX, Identity, Ocid, Resource};
pub use pattern::NamePattern;
pub use queue::{Capability, Declarer, Labels, PrimaryOptions, QueueInfo, QueueSettings};
pub use queue_policy::{
    Applied, CellSettings, PolicyName, QueuePolicies, QueuePolicy, SettingOrigin,
};
pub use tables::{field_to_json, table_from_json, table_to_json};
