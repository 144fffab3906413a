//! Faults, in RabbitMQ's words.

use std::fmt;

use super::{Fault, FaultKind};
use crate::engine::Engine;
use crate::refusal::Refusal;
use crate::sessions::equivalence::Difference;

impl Fault {
    pub(super) fn new(kind: FaultKind, detail: impl Into<String>) -> Box<Self> {
        Box::new(Self { kind, detail: detail.into() })
    }

    pub(crate) fn precondition(detail: impl Into<String>) -> Box<Self> {
        Self::new(FaultKind::PreconditionFailed, detail)
    }
}

/// As AMQP's close gives it.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            "ACCESS_REFUSED",
            "NOT_FOUND",
            "RESOURCE_LOCKED",
            "PRECONDITION_FAILED",
            "NOT_ALLOWED",
            "CONNECTION_FORCED",
        ];
        write!(f, "{} - {}", names[self.kind as usize], self.detail)
    }
}

impl From<Refusal> for Box<Fault> {
    fn from(refusal: Refusal) -> Self {
        Fault::precondition(refusal.to_string())
    }
}

pub(super) fn reserved_name(kind: &str, name: &str) -> Box<Fault> {
    let detail = format!("{kind} name '{name}' contains reserved prefix 'amq.*'");
    Fault::new(FaultKind::AccessRefused, detail)
}

impl Engine {
    /// How RabbitMQ's texts name a queue or an exchange.
    pub(super) fn describe(&self, kind: &str, name: &str) -> String {
        format!("{kind} '{name}' in vhost '{}'", self.identity().name)
    }

    pub(super) fn not_found(&self, kind: &str, name: &str) -> Box<Fault> {
        Fault::new(FaultKind::NotFound, format!("no {}", self.describe(kind, name)))
    }

    pub(super) fn inequivalent(&self, kind: &str, name: &str, how: &Difference) -> Box<Fault> {
        let (argument, what) = (how.argument, self.describe(kind, name));
        Fault::precondition(format!(
            "inequivalent arg '{argument}' for {what}: received {} but current is {}",
            how.received, how.current,
        ))
    }
}
