//! `fanq policy check`: says which statement allows an operation, or why each does not.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use fanq_access::{Denied, Operation, Rules, Scope, Target, Verdict};
use fanq_client::types::InCell;
use fanq_client::{ClientError, routes};
use fanq_model::{DEFAULT_CELL, DEFAULT_PRIMARY_NAME, Ocid, PRIMARY, closest};
use serde::Serialize;

use super::user::unknown;
use crate::connection::Options;
use crate::output::{Format, note, printable};

/// Say which statement allows an operation, or why each does not; exits with 1 on a denial
///
/// It goes by the file. With --url or FANQ_URL, it asks that server for the queue's cell, compartment and OCIDs.
#[derive(Args)]
#[command(after_help = "Examples:
  fanq policy check shop PutMessages orders
  fanq policy check billing GetMessages orders --group billing --cell staging")]
pub(super) struct Check {
    /// The user's name
    #[arg(value_name = "USER")]
    name: String,
    /// An operation, such as PutMessages, GetMessages or CreateQueue
    #[arg(value_parser = operation)]
    operation: Operation,
    /// The queue's name or OCID; an operation on a cell or on the cluster takes none
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    queue: Option<String>,
    /// The consumer group's name or OCID [default: the primary group]
    #[arg(long)]
    group: Option<String>,
    /// The cell (virtual host) that the queue is in [default: /]
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    cell: Option<String>,
    /// The id of the queue's compartment [default: the cell's name]
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    compartment: Option<String>,
    /// The exchange that is published to, bound to, or changed [default for PutMessages: amq.default]
    #[arg(long, value_name = "NAME")]
    exchange: Option<String>,
}

/// A queue or a group, as far as it is known.
#[derive(Default)]
struct Known {
    id: Option<Ocid>,
    name: Option<String>,
}

impl Known {
    fn typed(text: &str) -> Self {
        let id = Ocid::parse(text);
        Self { id, name: id.is_none().then(|| text.into()) }
    }
}

struct Place {
    cell: String,
    compartment: String,
    queue: Known,
    group: Known,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Decision {
    is_allowed: bool,
    operation: &'static str,
    permission: &'static str,
    /// The one that allows it, or else all of them.
    statements: Vec<Judged>,
}

#[derive(Serialize)]
struct Judged {
    number: usize,
    statement: String,
    reason: Option<String>,
}

impl Check {
    pub(super) async fn run(self, rules: &Rules, options: &Options, format: Format) -> Result<()> {
        let (name, operation) = (&self.name, self.operation);
        let user = rules.user(name).with_context(|| unknown(name))?;
        let place = self.place(options).await?;
        let target = Target {
            cell: &place.cell,
            compartment: &place.compartment,
            queue_id: place.queue.id,
            queue_name: place.queue.name.as_deref(),
            group_id: place.group.id,
            group_name: place.group.name.as_deref(),
            ..Target::default()
        };
        let target = self.exchange.as_deref().map_or(target, |name| target.exchange(name));
        let all = (1..).zip(rules.statements());
        let all =
            all.map(|(number, it)| Judged { number, statement: it.to_string(), reason: None });
        let (is_allowed, statements) = match rules.decide(user, operation, &target) {
            Verdict::Allowed(index) => (true, all.skip(index).take(1).collect()),
            Verdict::Denied(misses) => (
                false,
                all.zip(misses)
                    .map(|(it, miss)| Judged { reason: Some(miss.to_string()), ..it })
                    .collect(),
            ),
        };
        let answer = Decision {
            is_allowed,
            operation: operation.name(),
            permission: operation.permission().name(),
            statements,
        };
        let printed = format.print(&answer, |answer| {
            answer.statements.iter().map(Judged::lines).collect::<String>()
        });
        // A closed pipe must not hide the verdict.
        ensure!(
            is_allowed,
            "{name:?} is denied on {target}: {}",
            Denied { operation, of_stored_user: false }
        );
        printed
    }

    async fn place(&self, options: &Options) -> Result<Place> {
        let operation = self.operation;
        let cell = self.cell.clone().unwrap_or(DEFAULT_CELL.into());
        ensure!(
            self.group.is_none() || operation.scope() == Scope::Group,
            "{operation} is not done to a group; leave --group out"
        );
        let whole = |cell: String| Place {
            compartment: cell.clone(),
            cell,
            queue: Known::default(),
            group: Known::default(),
        };
        match operation.scope() {
            Scope::Server => {
                ensure!(
                    self.queue.is_none() && self.cell.is_none(),
                    "{operation} is done to the whole server; leave the queue and --cell out"
                );
                return Ok(whole(String::new()));
            }
            Scope::Cell => {
                ensure!(
                    self.queue.is_none(),
                    "{operation} is done to a cell; leave the queue out, and give --cell"
                );
                return Ok(whole(cell));
            }
            Scope::Queue | Scope::Group => {}
        }
        let typed =
            self.queue.as_deref().with_context(|| format!("name the queue after {operation}"))?;
        let queue = Known::typed(typed);
        let group = match self.group.as_deref() {
            _ if operation.scope() != Scope::Group => Known::default(),
            Some(group) if !group.eq_ignore_ascii_case(PRIMARY) => Known::typed(group),
            _ => Known { id: queue.id, name: Some(DEFAULT_PRIMARY_NAME.into()) },
        };
        let place = Place {
            compartment: self.compartment.clone().unwrap_or(cell.clone()),
            cell,
            queue,
            group,
        };
        if !options.names_a_server() || operation == Operation::CreateQueue {
            return Ok(place);
        }
        match self.look_up(options, typed).await {
            // What is yet to be made is known by its name only.
            Ok(found) if operation == Operation::CreateConsumerGroup => {
                Ok(Place { group: place.group, ..found })
            }
            Ok(found) => Ok(found),
            Err(cause) if matches!(cause.downcast_ref(), Some(ClientError::Unreachable { .. })) => {
                note("warning: the server cannot be reached, so this goes by the arguments alone");
                Ok(place)
            }
            Err(cause) if matches!(cause.downcast_ref(), Some(ClientError::NotSignedIn(_))) => {
                bail!("{cause}; without --url and FANQ_URL the check goes by the arguments alone")
            }
            Err(cause) => Err(cause),
        }
    }

    async fn look_up(&self, options: &Options, typed: &str) -> Result<Place> {
        let (client, in_cell) = (options.client()?, InCell { cell: self.cell.clone() });
        let view = client.ask(&routes::SHOW_QUEUE, &[typed], &in_cell).await?;
        let mut group = Known::default();
        if self.operation.scope() == Scope::Group
            && self.operation != Operation::CreateConsumerGroup
        {
            let found = match &self.group {
                Some(name) => Some(
                    client.ask(&routes::SHOW_GROUP, &[&view.resource.id, name], &in_cell).await?,
                ),
                None => view.backlogs.into_iter().next(),
            };
            group = found
                .map(|it| Known { id: Ocid::parse(&it.group_id), name: Some(it.group_name) })
                .unwrap_or_default();
        }
        Ok(Place {
            cell: view.cell,
            compartment: self.compartment.clone().unwrap_or(view.settings.spell("compartment")),
            // Policies go by the name that the queue was made with.
            queue: Known { id: Ocid::parse(&view.resource.id), name: Some(view.amqp.name) },
            group,
        })
    }
}

impl Judged {
    fn lines(&self) -> String {
        let (number, statement) = (self.number, printable(&self.statement));
        match &self.reason {
            None => format!("Allowed by statement {number}: {statement}\n"),
            Some(reason) => {
                format!("Not by statement {number}: {statement}\n  {}\n", printable(reason))
            }
        }
    }
}

fn operation(text: &str) -> Result<Operation, String> {
    let names = || Operation::ALL.iter().map(|operation| operation.name());
    Operation::named(text).ok_or_else(|| match closest(text, names()) {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!("use one of {}", names().collect::<Vec<_>>().join(", ")),
    })
}
