//! A queue's settings, and what is kept beside them.

use std::mem::discriminant;
use std::time::Duration;

use fanq_message::Table;
use serde_json::{Map, Value as Json};

use crate::declaration::{Declaration, TagMatch};
use crate::ids::{QueueId, Revision};
use crate::queue_policy::Applied;
use crate::settings::{Code, Notation, Patch, Setting, Settings};
use crate::tables::table_to_json;

/// OCI's resource tags as JSON objects, which the engine only keeps. Empty text means none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    pub freeform: String,
    pub defined: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueSettings {
    pub display_name: String,
    pub compartment: String,
    /// From when a message is due. `None` keeps messages for ever.
    pub retention: Option<Duration>,
    pub visibility: Duration,
    pub poll_timeout: Duration,
    /// 0 means no maximum.
    pub max_deliveries: u32,
    /// The share of the queue's size limit that one channel may fill.
    pub channel_percent: u8,
    /// In the order given.
    pub capabilities: Vec<Capability>,
    /// Only kept, for clients that expect it back. Empty means none.
    pub encryption_key: String,
    /// The attribute that holds a message's tag. A change affects only later messages. At creation
    /// `None` means the server's default, and the empty name means none.
    pub tag_header: Option<String>,
    /// At creation `None` means the server's default.
    pub tag_match: Option<TagMatch>,
    /// Whether messages that no group takes are kept, rather than dropped.
    pub keep_unmatched: bool,
    /// Past this the oldest of them are dropped.
    pub max_unmatched_bytes: u64,
    /// How long a dedup id is remembered. Zero turns de-duplication off.
    pub dedup_window: Duration,
    /// Whether a channel has one message out at a time in each group.
    pub ordered: bool,
    /// How long after its publish every message is kept, whatever becomes of it in the groups.
    pub history: Option<Duration>,
    /// Past this the oldest of them go early.
    pub max_history_bytes: u64,
    pub declaration: Declaration,
    /// What clients declare, for each setting that an operator has changed since.
    pub declared: Patch<Self>,
    /// An AMQP declare made it, so it behaves as on RabbitMQ where OCI differs. Fixed at creation.
    pub is_declared: bool,
    /// On whose behalf its dead-letter exchange publishes. Only the engine changes it.
    pub declarer: Declarer,
    pub labels: Labels,
    pub applied: Applied,
    /// The entries of the table that it was declared with. They are only shown again.
    pub arguments: Vec<u8>,
}

/// With neither field, as for a queue that no signed-in user declared, nothing is forbidden.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Declarer {
    /// `None` once the user is removed, so that a later user of that name lends the queue nothing.
    pub user: Option<String>,
    /// What `Authority::rights_of` last gave for the user.
    pub rights: Option<String>,
    /// The last rights of the removed users who declared the queue before.
    pub inherited: Vec<String>,
}

impl Declarer {
    /// Whether the user is gone, or was by the time that its rights were first asked for.
    pub fn is_removed(&self) -> bool {
        self.user.is_some() != self.rights.is_some()
    }
}

impl QueueSettings {
    /// The stored format leaves out what has its value from here, so these must never change.
    pub fn new(display_name: impl Into<String>, compartment: impl Into<String>) -> Self {
        Self {
            display_name: display_name.into(),
            compartment: compartment.into(),
            retention: None,
            visibility: Duration::from_secs(30),
            poll_timeout: Duration::from_secs(30),
            max_deliveries: 0,
            channel_percent: 100,
            capabilities: Vec::new(),
            encryption_key: String::new(),
            tag_header: None,
            tag_match: None,
            keep_unmatched: false,
            max_unmatched_bytes: 1 << 30,
            dedup_window: Duration::from_secs(5 * 60),
            ordered: false,
            history: None,
            max_history_bytes: 10 << 30,
            declaration: Declaration::default(),
            declared: Patch::default(),
            is_declared: false,
            declarer: Declarer::default(),
            labels: Labels::default(),
            applied: Applied::default(),
            arguments: Vec::new(),
        }
    }

    /// RabbitMQ's arguments, as a client's declare is to give them.
    pub fn expected_arguments(&self) -> Map<String, Json> {
        let (own, plain) = (self.own(), Self::new("", ""));
        let argument = |row: &Setting<Self>| {
            let name = row.argument.filter(|_| !matches!(row.code, Code::Field(_)))?;
            let value = own.declared.get(row.name).cloned().unwrap_or_else(|| row.get(&own));
            (value != row.get(&plain)).then(|| (name.into(), row.write(&value, Notation::Argument)))
        };
        Self::TABLE.iter().filter_map(argument).collect()
    }

    /// All that it was declared with, also what means nothing here, and always its type.
    pub fn shown_arguments(&self) -> Map<String, Json> {
        let mut shown = match &self.arguments[..] {
            [] => self.expected_arguments(),
            given => table_to_json(Table(given)),
        };
        shown.insert("x-queue-type".into(), self.declaration.queue_type().into());
        shown
    }

    /// Whether a restart drops the messages that say delivery mode 1.
    #[inline]
    pub fn drops_transient(&self) -> bool {
        self.is_declared && !self.declaration.quorum
    }

    /// Whether a restart keeps a message that does, or does not, say delivery mode 1.
    #[inline]
    pub fn keeps(&self, is_transient: bool) -> bool {
        self.declaration.survives_restart() && !(is_transient && self.drops_transient())
    }

    /// Adds a capability unless one of its kind is there, or removes that.
    pub fn switch(&mut self, capability: Capability, is_on: bool) {
        let is_alike = |other: &Capability| discriminant(other) == discriminant(&capability);
        if !is_on {
            self.capabilities.retain(|other| !is_alike(other));
        } else if !self.capabilities.iter().any(is_alike) {
            self.capabilities.push(capability);
        }
    }

    /// Turns groups on, which is the only moment at which the primary can get a maximum of its own.
    pub fn allow_groups(&mut self, max_deliveries: Option<u32>) {
        let options = PrimaryOptions { max_deliveries, ..PrimaryOptions::default() };
        self.switch(Capability::ConsumerGroups(options), true);
    }

    /// `Some` when the consumer-groups capability is on.
    pub fn primary_options(&self) -> Option<&PrimaryOptions> {
        self.capabilities.iter().find_map(|capability| match capability {
            Capability::ConsumerGroups(options) => Some(options),
            Capability::LargeMessages => None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Capability {
    ConsumerGroups(PrimaryOptions),
    LargeMessages,
}

/// What was said of the primary group when the capability was added. It counts only then, and is
/// kept as given so that it can be shown again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PrimaryOptions {
    pub enabled: Option<bool>,
    pub display_name: Option<String>,
    pub filter: Option<String>,
    pub max_deliveries: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueInfo {
    pub id: QueueId,
    /// As AMQP and policies know it. Unique in the cell and fixed at creation: the display name if that was free, else the OCID.
    pub name: String,
    pub revision: Revision,
    pub settings: QueueSettings,
}
