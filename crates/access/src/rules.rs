//! The access file and the stored users at one moment, and the one decision made from them.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use foldhash::HashMap;

use crate::key::PublicKey;
use crate::operation::{Operation, Scope};
use crate::policy::{Facts, Location, Statement, Variable};
use crate::stored::{Account, Accounts, Tag};
use crate::target::Target;

#[derive(Clone, PartialEq, Eq)]
pub struct User {
    pub name: String,
    /// For `request.user.id`, which is otherwise the name.
    pub id: Option<String>,
    /// In lower case.
    pub groups: Vec<String>,
    pub keys: Vec<PublicKey>,
    pub(crate) password_hash: Option<String>,
    /// When `fanq user add` made the user, which tells them from an earlier one of their name.
    pub(crate) added: Option<String>,
    /// Of a stored user, about whom no statement is.
    pub(crate) account: Option<Account>,
}

impl User {
    pub fn has_password(&self) -> bool {
        self.password_hash.is_some()
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub(crate) users: BTreeMap<String, Arc<User>>,
    pub(crate) by_fingerprint: HashMap<String, Arc<User>>,
    pub(crate) statements: Vec<Statement>,
    /// Ids by name. Case counts, or a name here would also stand for a cell that is spelt otherwise.
    pub(crate) compartments: HashMap<String, String>,
    /// How many readings were in force before this one.
    pub(crate) generation: u64,
    /// By name: the generation since which a user has been in every reading. Absent is the first.
    known_since: HashMap<String, u64>,
}

/// Why one statement does not allow something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Miss {
    Subject,
    Grant,
    Location,
    /// The variable, and its value if it applies.
    Condition(&'static str, Option<String>),
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subject => f.write_str("it is about other users"),
            Self::Grant => f.write_str("its verb and resource type do not give the permission"),
            Self::Location => f.write_str("it is about another compartment"),
            Self::Condition(name, Some(value)) => {
                write!(f, "its condition fails: {name} is {value:?}")
            }
            Self::Condition(name, None) => {
                write!(f, "its condition fails: {name} does not apply here")
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// By the statement at this index.
    Allowed(usize),
    /// Why not, for each statement.
    Denied(Vec<Miss>),
}

impl Rules {
    /// By name.
    pub fn users(&self) -> impl Iterator<Item = &User> {
        self.users.values().map(Arc::as_ref)
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        self.users.get(name).map(Arc::as_ref)
    }

    /// The access file's users win over stored ones of their names.
    pub(crate) fn with_stored(&self, accounts: &Accounts) -> Self {
        let mut rules = self.clone();
        for (name, account) in accounts {
            rules.users.entry(name.clone()).or_insert_with(|| {
                Arc::new(User {
                    name: name.clone(),
                    id: None,
                    groups: Vec::new(),
                    keys: Vec::new(),
                    password_hash: account.password_hash.clone(),
                    added: Some(account.added.clone()),
                    account: Some(account.for_deciding(name)),
                })
            });
        }
        rules
    }

    /// For a user of the access file, what their policies amount to.
    pub(crate) fn has_tag(&self, user: &User, tag: Tag) -> bool {
        let may = |operation| self.allows(Some(user), operation, &Target::everything());
        match (&user.account, tag) {
            (Some(account), _) => account.has(tag),
            (None, Tag::Management) => true,
            (None, Tag::Policymaker) => {
                self.grants_somewhere(user, Operation::ChangeQueuePolicy, None)
            }
            (None, Tag::Monitoring) => may(Operation::GetCluster),
            (None, Tag::Administrator) => may(Operation::ChangeUsers),
            (None, Tag::Impersonator) => false,
        }
    }

    /// Makes these the rules that come after `previous`.
    pub(crate) fn follow(&mut self, previous: &Self) {
        self.generation = previous.generation + 1;
        for (name, user) in &self.users {
            let is_the_same = previous.user(name).is_some_and(|before| before.added == user.added);
            let since = if is_the_same { previous.known_since(name) } else { self.generation };
            self.known_since.insert(name.clone(), since);
        }
    }

    pub(crate) fn known_since(&self, name: &str) -> u64 {
        self.known_since.get(name).copied().unwrap_or_default()
    }

    pub fn statements(&self) -> &[Statement] {
        &self.statements
    }

    /// For a user of the access file.
    pub fn decide(&self, user: &User, operation: Operation, target: &Target<'_>) -> Verdict {
        // Whoever changes users can give themselves anything, so they must have everything.
        let implied = if operation == Operation::ChangeUsers { Operation::ALL } else { &[] };
        let far_end = target.destination.map(|name| (operation, target.exchange(name)));
        let others = implied.iter().map(|&it| (it, *target)).chain(far_end);
        let mut verdicts =
            others.map(|(operation, target)| self.decide_one(user, operation, &target));
        let denial = verdicts.find(|it| matches!(it, Verdict::Denied(_)));
        denial.unwrap_or_else(|| self.decide_one(user, operation, target))
    }

    fn decide_one(&self, user: &User, operation: Operation, target: &Target<'_>) -> Verdict {
        let mut misses = Vec::new();
        for (index, statement) in self.statements.iter().enumerate() {
            match self.miss(statement, user, operation, target) {
                None => return Verdict::Allowed(index),
                Some(miss) => misses.push(miss),
            }
        }
        Verdict::Denied(misses)
    }

    /// `None` is a user who has been removed, or whose credential has.
    pub(crate) fn allows(
        &self,
        user: Option<&User>,
        operation: Operation,
        target: &Target<'_>,
    ) -> bool {
        user.is_some_and(|user| match &user.account {
            Some(account) => account.decide(operation, target).is_ok(),
            None => matches!(self.decide(user, operation, target), Verdict::Allowed(_)),
        })
    }

    fn miss(
        &self,
        statement: &Statement,
        user: &User,
        operation: Operation,
        target: &Target<'_>,
    ) -> Option<Miss> {
        if !statement.is_about(&user.groups) {
            return Some(Miss::Subject);
        }
        if !operation.permission().is_granted_by(statement.verb, statement.resource) {
            return Some(Miss::Grant);
        }
        if self.compartment_of(statement).is_some_and(|id| id != target.compartment) {
            return Some(Miss::Location);
        }
        let facts = Facts { user, operation: Some(operation), target };
        let failed = statement.condition.as_ref()?.failure(&facts)?;
        Some(Miss::Condition(failed.name(), facts.value(failed)))
    }

    fn compartment_of<'a>(&'a self, statement: &'a Statement) -> Option<&'a str> {
        match &statement.location {
            Location::Tenancy => None,
            Location::CompartmentId(id) => Some(id),
            Location::Compartment(name) => Some(self.compartments.get(name).unwrap_or(name)),
        }
    }

    /// Whether some statement gives the user the permission, on whatever conditions.
    pub(crate) fn grants_somewhere(
        &self,
        user: &User,
        operation: Operation,
        compartment: Option<&str>,
    ) -> bool {
        if let Some(account) = &user.account {
            return account.has(Tag::Management)
                || (operation.scope() != Scope::Cell && !account.grants.is_empty());
        }
        self.statements.iter().any(|statement| {
            statement.is_about(&user.groups)
                && operation.permission().is_granted_by(statement.verb, statement.resource)
                && self
                    .compartment_of(statement)
                    .zip(compartment)
                    .is_none_or(|(given, asked)| given == asked)
        })
    }

    /// Whether BindQueue or ChangeExchange could be allowed in the cell, given the right names.
    pub(crate) fn allows_some_routing(
        &self,
        user: &User,
        operation: Operation,
        cell: &str,
        holds: impl Fn(&str) -> bool,
    ) -> bool {
        use Variable::{CompartmentId, ExchangeName, QueueId, QueueName};
        let is_of_a_queue = operation == Operation::BindQueue;
        if let Some(account) = &user.account {
            let takes_a_name = |it: &fanq_model::NamePattern| !["", "^$"].contains(&it.source());
            return account.grants.get(cell).is_some_and(|it| match is_of_a_queue {
                true => takes_a_name(&it.write) && takes_a_name(&it.read),
                false => takes_a_name(&it.configure),
            });
        }
        let open: &[_] = match is_of_a_queue {
            true => &[ExchangeName, CompartmentId, QueueId, QueueName],
            false => &[ExchangeName],
        };
        let is_there = |id| if is_of_a_queue { holds(id) } else { id == cell };
        let facts = Facts { user, operation: Some(operation), target: &Target::cell(cell) };
        self.statements.iter().any(|statement| {
            statement.is_about(&user.groups)
                && operation.permission().is_granted_by(statement.verb, statement.resource)
                && self.compartment_of(statement).is_none_or(is_there)
                && statement.condition.as_ref().is_none_or(|it| it.could_hold(&facts, open))
        })
    }

    /// Whether some statement could allow the user something in the cell. `holds` says whether a
    /// compartment's queues go there.
    pub(crate) fn grants_anything(
        &self,
        user: &User,
        cell: &str,
        holds: impl Fn(&str) -> bool,
    ) -> bool {
        if let Some(account) = &user.account {
            return account.sees(cell);
        }
        let facts = Facts { user, operation: None, target: &Target::cell(cell) };
        self.statements.iter().any(|statement| {
            statement.is_about(&user.groups)
                && self.compartment_of(statement).is_none_or(&holds)
                && statement.condition.as_ref().is_none_or(|it| it.failure(&facts).is_none())
        })
    }
}
