//! The `where` of a statement. A comparison on a variable that does not apply to the request
//! fails, whether it says `=` or `!=`.

use crate::operation::Operation;
use crate::rules::User;
use crate::target::{DEFAULT_EXCHANGE, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Variable {
    Operation,
    Permission,
    UserId,
    UserName,
    Cell,
    CompartmentId,
    QueueId,
    QueueName,
    GroupId,
    GroupName,
    ExchangeName,
}

impl Variable {
    pub(super) const ALL: [(Self, &str); 11] = [
        (Self::Operation, "request.operation"),
        (Self::Permission, "request.permission"),
        (Self::UserId, "request.user.id"),
        (Self::UserName, "request.user.name"),
        (Self::Cell, "target.cell"),
        (Self::CompartmentId, "target.compartment.id"),
        (Self::QueueId, "target.queue.id"),
        (Self::QueueName, "target.queue.name"),
        (Self::GroupId, "target.consumer-group.id"),
        (Self::GroupName, "target.consumer-group.name"),
        (Self::ExchangeName, "target.exchange.name"),
    ];

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    /// Whether two values that differ only in letter case can be two different things.
    pub(super) fn is_case_sensitive(self) -> bool {
        match self {
            Self::UserId
            | Self::UserName
            | Self::Cell
            | Self::CompartmentId
            | Self::QueueName
            | Self::ExchangeName => true,
            Self::Operation
            | Self::Permission
            | Self::QueueId
            | Self::GroupId
            | Self::GroupName => false,
        }
    }
}

pub(crate) struct Facts<'a> {
    pub(crate) user: &'a User,
    /// `None` asks whether the condition could hold for anything in the target's cell.
    pub(crate) operation: Option<Operation>,
    pub(crate) target: &'a Target<'a>,
}

impl Facts<'_> {
    pub(crate) fn value(&self, variable: Variable) -> Option<String> {
        let target = self.target;
        let text = match variable {
            Variable::Operation => self.operation?.name(),
            Variable::Permission => self.operation?.permission().name(),
            Variable::UserId => self.user.id.as_ref().unwrap_or(&self.user.name),
            Variable::UserName => &self.user.name,
            Variable::Cell => Some(target.cell).filter(|name| !name.is_empty())?,
            Variable::CompartmentId => {
                self.operation.and(Some(target.compartment)).filter(|id| !id.is_empty())?
            }
            Variable::QueueId => return target.queue_id.map(|id| id.to_string()),
            Variable::QueueName => target.queue_name?,
            Variable::GroupId => return target.group_id.map(|id| id.to_string()),
            Variable::GroupName => target.group_name?,
            Variable::ExchangeName => {
                let is_direct =
                    self.operation == Some(Operation::PutMessages) && target.queue_name.is_some();
                target.exchange.or(is_direct.then_some(DEFAULT_EXCHANGE))?
            }
        };
        Some(text.into())
    }
}

/// A star at either end leaves that end open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    /// In lower case, if case is ignored.
    pub(super) text: String,
    pub(super) ignores_case: bool,
    pub(super) open_start: bool,
    pub(super) open_end: bool,
}

impl Pattern {
    fn matches(&self, value: &str) -> bool {
        let value = if self.ignores_case { &value.to_lowercase() } else { value };
        match (self.open_start, self.open_end) {
            (false, false) => value == self.text,
            (false, true) => value.starts_with(&self.text),
            (true, false) => value.ends_with(&self.text),
            (true, true) => value.contains(&self.text),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Condition {
    Compare { variable: Variable, equal: bool, pattern: Pattern },
    Any(Vec<Condition>),
    All(Vec<Condition>),
}

impl Condition {
    /// Whether it could hold for some values of the `open` variables.
    pub(crate) fn could_hold(&self, facts: &Facts<'_>, open: &[Variable]) -> bool {
        match self {
            Self::Compare { variable, .. } => {
                open.contains(variable) || self.failure(facts).is_none()
            }
            Self::Any(choices) => choices.iter().any(|it| it.could_hold(facts, open)),
            Self::All(parts) => parts.iter().all(|it| it.could_hold(facts, open)),
        }
    }

    /// The variable of a comparison that makes the condition fail, if it fails.
    pub(crate) fn failure(&self, facts: &Facts<'_>) -> Option<Variable> {
        match self {
            Self::Compare { variable, equal, pattern } => {
                let holds = match facts.value(*variable) {
                    Some(value) => pattern.matches(&value) == *equal,
                    None => facts.operation.is_none(),
                };
                (!holds).then_some(*variable)
            }
            Self::Any(choices) => {
                choices.iter().try_fold(None, |first: Option<Variable>, choice| {
                    choice.failure(facts).map(|failed| first.or(Some(failed)))
                })?
            }
            Self::All(parts) => parts.iter().find_map(|part| part.failure(facts)),
        }
    }
}
