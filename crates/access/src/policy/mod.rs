//! OCI's policy statements: who may do what, where, and on what condition.

mod condition;
mod parse;

use std::fmt;

pub(crate) use condition::{Condition, Facts, Variable};
pub use parse::PolicyError;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verb {
    Inspect,
    Read,
    Use,
    Manage,
}

impl Verb {
    const ALL: [Self; 4] = [Self::Inspect, Self::Read, Self::Use, Self::Manage];

    pub(crate) fn name(self) -> &'static str {
        ["inspect", "read", "use", "manage"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Resource {
    Queues,
    Push,
    Pull,
    ConsumerGroup,
}

impl Resource {
    const ALL: [Self; 4] = [Self::Queues, Self::Push, Self::Pull, Self::ConsumerGroup];

    pub(crate) fn name(self) -> &'static str {
        ["queues", "queue-push", "queue-pull", "queue-consumer-group"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Subject {
    AnyUser,
    /// Names or ids, in lower case.
    Groups(Vec<String>),
    /// Its members are cloud resources, of which there are none here.
    DynamicGroup,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Tenancy,
    /// An id, or a name that the access file gives one.
    Compartment(String),
    CompartmentId(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    source: String,
    pub(crate) subject: Subject,
    pub(crate) verb: Verb,
    pub(crate) resource: Resource,
    pub(crate) location: Location,
    pub(crate) condition: Option<Condition>,
}

impl Statement {
    /// Whether the two differ only in spacing and in letter case that does not count.
    pub fn means(&self, other: &Self) -> bool {
        *self == Self { source: self.source.clone(), ..other.clone() }
    }

    /// `groups` are in lower case.
    pub(crate) fn is_about(&self, groups: &[String]) -> bool {
        match &self.subject {
            Subject::AnyUser => true,
            Subject::Groups(named) => named.iter().any(|name| groups.contains(name)),
            Subject::DynamicGroup => false,
        }
    }
}

/// As it was written.
impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
