//! Answers the engine, which asks on an AMQP user's behalf because only it knows the destinations.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use fanq_engine::{Authority, ExchangeChange, Forwarder, Need};
use fanq_model::{Identity, QueueInfo};
use toml::Table;
use tracing::field::display;

use crate::authenticator::{Authenticator, Guarded};
use crate::denial::{Denied, log_denial};
use crate::operation::Operation;
use crate::policy::Location;
use crate::rules::Rules;
use crate::stored::Lack;
use crate::target::Target;

impl Guarded {
    /// One line a minute for each user and queue, since a whole backlog can expire at once.
    fn log_dead_letter_denial(&self, user: &str, target: &Target<'_>) {
        let key = (user.into(), target.to_string());
        let due = self.dead_letter_denials.lock().note(key, Instant::now());
        if let Some(count) = due {
            let detail = format_args!("dead letters refused since the last such line: {count}");
            log_denial(user, Operation::PutMessages, target, Some(&detail));
        }
    }
}

impl Authority for Authenticator {
    fn check<'a>(&self, user: &str, cell: &'a Identity, need: Need<'a>) -> Result<(), String> {
        let Some(rules) = self.rules() else { return Ok(()) };
        let (on, whole) =
            (|queue| Target::queue(&cell.name, cell.id, queue), Target::cell(&cell.name));
        let through = |target: Target<'a>, change: ExchangeChange<'a>| Target {
            routing_key: change.key,
            destination: change.destination,
            ..target.exchange(change.exchange)
        };
        let (operation, target) = match need {
            Need::Publish { exchange, key } => {
                (Operation::PutMessages, Target { routing_key: key, ..whole.exchange(exchange) })
            }
            Need::Produce(queue, exchange) => {
                (Operation::PutMessages, on(queue).exchange(exchange))
            }
            Need::Consume(queue, group) => (Operation::GetMessages, on(queue).group(group)),
            Need::Purge(queue, group) => (Operation::PurgeQueue, on(queue).group(group)),
            Need::Delete(queue) => (Operation::DeleteQueue, on(queue)),
            Need::Bind(queue, change) => (Operation::BindQueue, through(on(queue), change)),
            Need::Create(name)
            | Need::Redeclare(Forwarder::Queue(name))
            | Need::Forward(Forwarder::Queue(name), _) => {
                (Operation::CreateQueue, Target::new_queue(&cell.name, &cell.name, name))
            }
            Need::Redeclare(Forwarder::Exchange(name)) => {
                (Operation::ChangeExchange, whole.exchange(name))
            }
            Need::Forward(Forwarder::Exchange(name), to) => (
                Operation::ChangeExchange,
                Target { destination: Some(to), ..whole.exchange(name) },
            ),
            Need::ChangeExchanges(change) => (Operation::ChangeExchange, through(whole, change)),
        };
        let detail: Option<&dyn fmt::Display> = match &need {
            Need::Bind(_, change) | Need::ChangeExchanges(change) => Some(change),
            _ => None,
        };
        let is_preliminary =
            matches!(need, Need::Publish { .. } | Need::Redeclare(_) | Need::Forward(..));
        // Statements are asked about each queue that a message reaches instead. They then see only the
        // first exchange's name, so an alternate exchange takes what a binding to it would.
        let is_asked_later =
            is_preliminary && !matches!(need, Need::Forward(Forwarder::Exchange(_), _));
        let refusal = match rules.user(user).and_then(|it| it.account.as_ref()) {
            Some(account) => match need {
                Need::Redeclare(of) => account.decide_redeclare(&cell.name, of),
                Need::Forward(from, to) => account.decide_forward(&cell.name, from, to),
                _ => account.decide(operation, &target),
            }
            .err()
            .map(|lack: Lack<'_>| lack.explain(user, &cell.name)),
            None if is_asked_later || rules.allows(rules.user(user), operation, &target) => None,
            None => {
                let what = target
                    .queue_name
                    .map_or("the exchanges".into(), |name| format!("queue '{name}'"));
                let why = Denied { operation, of_stored_user: false };
                Some(format!(
                    "access to {what} in vhost '{}' refused for user '{user}': {why}",
                    cell.name
                ))
            }
        };
        if let Some(refusal) = refusal {
            log_denial(user, operation, &target, detail);
            return Err(refusal);
        }
        // The engine cannot log, and asks just before it makes a change.
        if !is_preliminary && !matches!(need, Need::Produce(..) | Need::Consume(..)) {
            let detail = detail.map(display);
            tracing::info!(?user, %operation, %target, detail, "administrative change allowed");
        }
        Ok(())
    }

    fn limits_keys(&self, user: &str, cell: &Identity, exchange: &str) -> bool {
        let limits = |rules: Arc<Rules>| {
            Some(rules.user(user)?.account.as_ref()?.limits_keys(&cell.name, exchange))
        };
        self.rules().and_then(limits).unwrap_or(false)
    }

    fn limits_dead_letters(&self, user: &str) -> bool {
        self.rules().is_none_or(|rules| rules.user(user).is_none_or(|it| it.account.is_none()))
    }

    fn rights_of(&self, user: &str) -> Option<String> {
        self.rules()?.excerpt(user, Operation::PutMessages)
    }

    fn is_same_user(&self, rights: &str, later_rights: &str) -> bool {
        let added = |rights| Rules::of_excerpt(rights).users().next()?.added.clone();
        added(rights) == added(later_rights)
    }

    fn rights_allow(
        &self,
        rights: &str,
        cell: &Identity,
        queue: &QueueInfo,
        exchange: &str,
    ) -> bool {
        let rules = Rules::of_excerpt(rights);
        let (user, target) =
            (rules.users().next(), Target::queue(&cell.name, cell.id, queue).exchange(exchange));
        let is_allowed = rules.allows(user, Operation::PutMessages, &target);
        if let Some(guarded) = self.0.as_ref().filter(|_| !is_allowed) {
            guarded.log_dead_letter_denial(user.map_or("", |user| &user.name), &target);
        }
        is_allowed
    }
}

impl Rules {
    /// Text that cannot be read allows nothing.
    fn of_excerpt(text: &str) -> Self {
        Self::parse(Path::new(""), text).unwrap_or_default()
    }

    /// An access file with just this user, without credentials, and the statements that could
    /// allow them the operation.
    fn excerpt(&self, name: &str, operation: Operation) -> Option<String> {
        let user = self.user(name).filter(|it| it.account.is_none())?;
        let granting = self.statements.iter().filter(|statement| {
            statement.is_about(&user.groups)
                && operation.permission().is_granted_by(statement.verb, statement.resource)
        });
        let (mut policies, mut compartments) = (Vec::new(), Table::new());
        for statement in granting {
            policies.push(statement.to_string());
            if let Location::Compartment(name) = &statement.location
                && let Some(id) = self.compartments.get(name)
            {
                compartments.insert(name.clone(), id.as_str().into());
            }
        }
        let mut written = Table::from_iter([("groups".into(), user.groups.clone().into())]);
        written.extend(user.id.clone().map(|id| ("id".into(), id.into())));
        written.extend(user.added.clone().map(|added| ("added".into(), added.into())));
        let file = Table::from_iter([
            ("policies".into(), policies.into()),
            ("compartments".into(), compartments.into()),
            ("users".into(), Table::from_iter([(name.into(), written.into())]).into()),
        ]);
        Some(file.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Queues store such text, so every release must read it the same way.
    const STORED: &str = r#"policies = ["Allow group shop to use queue-push in compartment Shop where target.queue.name = 'orders'"]

[compartments]
Shop = "ocid1.compartment.oc1..shop"

[users.ana]
added = "2027-01-02T08:00:00.000Z"
groups = ["shop"]
"#;

    #[test]
    fn an_excerpt_has_what_lets_the_user_produce_and_nothing_else() {
        let file = r#"
            policies = [
              "Allow group shop to use queue-push in compartment Shop where target.queue.name = 'orders'",
              "Allow group shop to use queue-pull in tenancy",
              "Allow group admins to manage queues in tenancy",
            ]
            compartments = { Shop = "ocid1.compartment.oc1..shop", Other = "ocid1.other" }
            users.ana = { groups = ["shop"], added = "2027-01-02T08:00:00.000Z" }
            users.bo = { groups = ["admins"] }
        "#;
        for rules in [Rules::parse(Path::new(""), file).unwrap(), Rules::of_excerpt(STORED)] {
            assert_eq!(rules.excerpt("ana", Operation::PutMessages).unwrap(), STORED);
        }
    }
}
