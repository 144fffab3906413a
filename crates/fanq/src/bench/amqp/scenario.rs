//! Lays out the queues, bindings and groups of each scenario, and says who must get what.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use fanq_amqp::wire::Method;
use fanq_client::types::{InCell, NewGroup};
use fanq_client::{Client, routes};
use fanq_message::{Field, Properties, Property, Table, TableWriter};
use fanq_model::PRIMARY;
use fanq_model::settings::{Patch, Value};
use serde::Serialize;

use super::link::Link;
use super::{Options, QueueType};
use crate::bench::rest::find_or_create;

/// The header that tells kinds of messages apart.
const KIND: &str = "kind";

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Scenario {
    /// One queue and one consumer
    #[default]
    Queue,
    /// WIDTH queues that get the messages in turn, with a consumer for each
    Queues,
    /// One queue and WIDTH consumers
    Workers,
    /// One queue, with a message of WIDTH bytes for another queue after each of its own
    Sparse,
    /// WIDTH channels that take turns, and are published in runs of 100 (fanq only)
    Channels,
    /// WIDTH queues that each get every message
    Fanout,
    /// WIDTH header bindings, of which one matches
    Headers,
    /// WIDTH topic patterns, of which one matches each message
    Topics,
    /// WIDTH priorities in random order
    Priorities,
    /// A chain of WIDTH queues, in each of which a message expires after 1 ms
    DeadLetters,
    /// WIDTH clients that each wait for a direct reply before their next request
    Replies,
    /// WIDTH clients that each declare a durable queue, bind it and delete it, over and over
    Declares,
    /// WIDTH clients that each connect, open a channel and close, over and over
    Connections,
    /// Each message is delayed by WIDTH ms (fanq only)
    Delays,
    /// WIDTH ordered channels in random order (fanq only)
    Ordered,
    /// Each message has a de-duplication id (fanq only)
    Dedup,
    /// WIDTH groups that each get every message (fanq only)
    Groups,
    /// WIDTH groups with equality filters, of which one matches (fanq only)
    Filters,
    /// WIDTH tags in random order, with a consumer for each (fanq only)
    Tags,
    /// A selector with WIDTH unwanted messages ahead of it (fanq only)
    Selector,
}

/// Where messages are published, and how they look.
#[derive(Clone, Default)]
pub(super) struct Route {
    pub(super) exchange: String,
    /// The routing key and the properties of each kind of message.
    pub(super) kinds: Vec<(String, Vec<u8>)>,
    /// The kinds come in turn, so many at a time. With none they come at random.
    run: Option<u64>,
    /// The routing key and the body of a message that follows each of the others, and is not awaited.
    pub(super) filler: Option<(String, Vec<u8>)>,
    /// Whether each message has properties of its own, with an id.
    pub(super) has_ids: bool,
}

impl Route {
    #[inline]
    pub(super) fn kind_of(&self, sequence: u64) -> usize {
        match (self.kinds.len(), self.run) {
            (1, _) => 0,
            (count, Some(run)) => (sequence / run) as usize % count,
            // Tags in rotation would be served right by round-robin alone.
            (count, None) => fastrand::Rng::with_seed(sequence).usize(..count),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Consumer {
    pub(super) queue: String,
    pub(super) tag: String,
    pub(super) arguments: TableWriter,
    /// Which of each message's copies it is due.
    pub(super) copy: u64,
    /// The one kind that it may get, unless it may get any.
    pub(super) kind: Option<usize>,
    /// Whether others may get its messages instead.
    pub(super) competes: bool,
}

impl Consumer {
    fn of(queue: String) -> Self {
        Self { queue, tag: "bench".into(), ..Self::default() }
    }
}

#[derive(Default)]
pub(super) struct Plan {
    pub(super) route: Route,
    pub(super) consumers: Vec<Consumer>,
    /// Queues and groups that must get nothing.
    pub(super) bystanders: Vec<String>,
    /// Messages to publish first, which must still be there at the end.
    pub(super) unwanted: Option<(Route, u64)>,
    queues: Vec<String>,
}

impl Plan {
    /// Whatever was made before a failure is still known to [`Plan::remove`].
    pub(super) async fn lay_out(
        &mut self,
        name: &str,
        options: &Options,
        link: &mut Link,
        client: &Client,
    ) -> Result<()> {
        let (width, queue_type) = (options.width(), options.queue_type);
        let mut arguments = queue_type.arguments();
        let kind = |number| (name.to_owned(), properties(KIND, number));
        let channel = |number| (name.to_owned(), properties("x-channel", Some(number)));
        self.route.kinds = vec![kind(None)];
        match options.scenario {
            Scenario::Queue => {
                self.declare(link, name, &arguments)?;
                self.give_a_copy(name.to_owned());
            }
            Scenario::Queues => {
                (self.route.kinds, self.route.run) = (Vec::new(), Some(1));
                for number in 0..width {
                    let (queue, kind) = (format!("{name}-{number}"), Some(number as usize));
                    self.declare(link, &queue, &arguments)?;
                    self.route.kinds.push((queue.clone(), properties(KIND, None)));
                    self.consumers.push(Consumer { kind, ..Consumer::of(queue) });
                }
            }
            Scenario::Workers => {
                self.declare(link, name, &arguments)?;
                self.consumers =
                    vec![Consumer { competes: true, ..Consumer::of(name.into()) }; width as usize];
            }
            Scenario::Sparse => {
                let other = format!("{name}-other");
                self.declare(link, name, &arguments)?;
                self.declare(link, &other, &arguments)?;
                self.route.filler = Some((other, vec![b'.'; width as usize]));
                self.give_a_copy(name.to_owned());
            }
            Scenario::Channels => {
                // In a queue that was declared over AMQP, channels do not take turns.
                find_or_create(client, name).await?;
                self.queues.push(name.to_owned());
                (self.route.kinds, self.route.run) = ((0..width).map(channel).collect(), Some(100));
                self.give_a_copy(name.to_owned());
            }
            Scenario::Fanout => {
                self.declare_exchange(link, name, "fanout")?;
                for queue in (0..width).map(|number| format!("{name}-{number}")) {
                    self.declare(link, &queue, &arguments)?;
                    bind(link, &queue, name, "", Table::default())?;
                    self.give_a_copy(queue);
                }
            }
            Scenario::Headers => {
                let other = format!("{name}-other");
                self.declare_exchange(link, name, "headers")?;
                self.declare(link, name, &arguments)?;
                self.declare(link, &other, &arguments)?;
                for number in 0..width {
                    let queue = if number == width / 2 { name } else { &other };
                    let mut wanted = TableWriter::default();
                    wanted.put_text("x-match", "all").put_text(KIND, &kind_name(number));
                    bind(link, queue, name, "", wanted.table())?;
                }
                self.route.kinds = vec![kind(Some(width / 2))];
                self.give_a_copy(name.to_owned());
                self.bystanders.push(other);
            }
            Scenario::Topics => {
                self.declare_exchange(link, name, "topic")?;
                self.declare(link, name, &arguments)?;
                self.route.kinds.clear();
                for number in 0..width {
                    let (shop, item) = (number % 100, number / 100);
                    let pattern = match number % 3 {
                        0 => format!("shop{shop}.*.item{item}.sold"),
                        1 => format!("shop{shop}.north.item{item}.#"),
                        _ => format!("#.shop{shop}.*.item{item}.*"),
                    };
                    bind(link, name, name, &pattern, Table::default())?;
                    self.route
                        .kinds
                        .push((format!("shop{shop}.north.item{item}.sold"), kind(None).1));
                }
                self.give_a_copy(name.to_owned());
            }
            Scenario::Priorities => {
                // A quorum queue has its two levels without being asked, and refuses to be.
                if queue_type == QueueType::Classic {
                    arguments.put("x-max-priority", Field::Integer(width.min(255) as i64));
                }
                self.declare(link, name, &arguments)?;
                let prioritised =
                    |priority| (name.to_owned(), encoded(Table::default(), Some(&[priority])));
                self.route.kinds = (0..width.min(255) as u8).map(prioritised).collect();
                self.give_a_copy(name.to_owned());
            }
            Scenario::DeadLetters => {
                let link_of =
                    |number| if number == 0 { name.to_owned() } else { format!("{name}-{number}") };
                for number in 0..width {
                    let mut dying = arguments.clone();
                    dying
                        .put("x-message-ttl", Field::Integer(1))
                        .put_text("x-dead-letter-exchange", "");
                    self.declare(
                        link,
                        &link_of(number),
                        dying.put_text("x-dead-letter-routing-key", &link_of(number + 1)),
                    )?;
                }
                self.declare(link, &link_of(width), &arguments)?;
                self.give_a_copy(link_of(width));
            }
            Scenario::Replies => self.declare(link, name, &TableWriter::default())?,
            Scenario::Declares | Scenario::Connections => {}
            Scenario::Delays => {
                self.declare(link, name, &arguments)?;
                let mut headers = TableWriter::default();
                self.route.kinds[0].1 =
                    encoded(headers.put("x-delay", Field::Integer(width as i64)).table(), None);
                self.give_a_copy(name.to_owned());
            }
            Scenario::Ordered => {
                self.declare(link, name, arguments.put("x-ordered", Field::Bool(true)))?;
                self.route.kinds = (0..width).map(channel).collect();
                self.give_a_copy(name.to_owned());
            }
            Scenario::Dedup => {
                self.declare(link, name, arguments.put("x-dedup-window", Field::Integer(300_000)))?;
                self.route.has_ids = true;
                self.give_a_copy(name.to_owned());
            }
            Scenario::Groups => {
                self.declare(link, name, &arguments)?;
                create_groups(client, name, width, |_| None).await?;
                (0..width).for_each(|number| self.give_a_copy(group_of(name, number)));
            }
            Scenario::Filters => {
                self.declare(link, name, &arguments)?;
                create_groups(client, name, width, |number| Some(filter(number))).await?;
                self.route.kinds = vec![kind(Some(width / 2))];
                self.give_a_copy(group_of(name, width / 2));
                let others = (0..width).filter(|&number| number != width / 2);
                self.bystanders.extend(others.map(|number| group_of(name, number)));
            }
            Scenario::Tags => {
                self.declare(link, name, arguments.put_text("x-tag-header", KIND))?;
                self.route.kinds = (0..width).map(|number| kind(Some(number))).collect();
                self.consumers.extend((0..width).map(|number| Consumer {
                    queue: name.to_owned(),
                    tag: format!("{}-{:04x}", kind_name(number), fastrand::u16(..)),
                    kind: Some(number as usize),
                    ..Consumer::default()
                }));
            }
            Scenario::Selector => {
                self.declare(link, name, &arguments)?;
                let unwanted = Route { kinds: vec![kind(Some(0))], ..self.route.clone() };
                self.unwanted = Some((unwanted, width));
                self.route.kinds = vec![kind(Some(1))];
                self.give_a_copy(name.to_owned());
                self.consumers[0].arguments.put_text("x-filter", &filter(1));
            }
        }
        Ok(())
    }

    pub(super) fn copies(&self) -> u64 {
        self.consumers.last().map_or(1, |consumer| consumer.copy + 1)
    }

    pub(super) fn remove(&self, link: &mut Link) -> Result<()> {
        self.queues.iter().try_for_each(|queue| delete(link, queue))?;
        match self.route.exchange.as_str() {
            "" => Ok(()),
            exchange => {
                link.call(Method::ExchangeDelete { exchange, if_unused: false, no_wait: false })
            }
        }
    }

    fn give_a_copy(&mut self, queue: String) {
        let copy = self.consumers.len() as u64;
        self.consumers.push(Consumer { copy, ..Consumer::of(queue) });
    }

    fn declare(&mut self, link: &mut Link, queue: &str, arguments: &TableWriter) -> Result<()> {
        link.call(declaration(queue, false, arguments.table()))?;
        self.queues.push(queue.to_owned());
        Ok(())
    }

    fn declare_exchange(&mut self, link: &mut Link, exchange: &str, kind: &str) -> Result<()> {
        self.route.exchange = exchange.to_owned();
        link.call(Method::ExchangeDeclare {
            exchange,
            kind,
            passive: false,
            durable: true,
            auto_delete: false,
            internal: false,
            no_wait: false,
            arguments: Table::default(),
        })
    }
}

/// How many messages wait in a queue or a group.
pub(super) fn waiting(link: &mut Link, queue: &str) -> Result<u64> {
    link.ask(declaration(queue, true, Table::default()), |answer| match answer {
        Method::QueueDeclareOk { messages, .. } => Some(messages.into()),
        _ => None,
    })
}

pub(super) fn declaration<'a>(queue: &'a str, passive: bool, arguments: Table<'a>) -> Method<'a> {
    let (durable, exclusive, auto_delete, no_wait) = (true, false, false, false);
    Method::QueueDeclare { queue, passive, durable, exclusive, auto_delete, no_wait, arguments }
}

pub(super) fn bind(
    link: &mut Link,
    queue: &str,
    exchange: &str,
    key: &str,
    arguments: Table<'_>,
) -> Result<()> {
    link.call(Method::QueueBind { queue, exchange, key, no_wait: false, arguments })
}

pub(super) fn delete(link: &mut Link, queue: &str) -> Result<()> {
    link.call(Method::QueueDelete { queue, if_unused: false, if_empty: false, no_wait: false })
}

/// Disables the primary group. A kept queue has its groups from an earlier run.
async fn create_groups(
    client: &Client,
    name: &str,
    count: u64,
    filter: impl Fn(u64) -> Option<String>,
) -> Result<()> {
    let any_cell = &InCell::default();
    let existing = client.ask(&routes::LIST_GROUPS, &[name], any_cell).await?;
    if existing.has_consumer_groups {
        let found = existing.items.len() as u64 - 1;
        ensure!(found == count, "the queue {name:?} has {found} groups; give --width {found}");
        return Ok(());
    }
    let disabled = Patch::default().with("enabled", Value::Flag(false));
    client.call(&routes::CHANGE_GROUP, &[name, PRIMARY], any_cell, &(&disabled).into()).await?;
    for number in 0..count {
        let named = Patch::default().with("name", Value::Text(kind_name(number)));
        let settings =
            (&named.with("filter", Value::Text(filter(number).unwrap_or_default()))).into();
        client
            .call(
                &routes::CREATE_GROUP,
                &[name],
                any_cell,
                &NewGroup { queue_id: None, backfill: None, settings },
            )
            .await?;
    }
    Ok(())
}

fn kind_name(number: u64) -> String {
    format!("kind{number}")
}

fn group_of(queue: &str, number: u64) -> String {
    format!("{queue}/{}", kind_name(number))
}

fn filter(number: u64) -> String {
    format!(":{KIND} = '{}'", kind_name(number))
}

pub(super) fn properties(header: &str, kind: Option<u64>) -> Vec<u8> {
    let mut headers = TableWriter::default();
    kind.map(|number| headers.put_text(header, &kind_name(number)));
    encoded(headers.table(), None)
}

/// The properties of a persistent message.
fn encoded(headers: Table<'_>, priority: Option<&[u8]>) -> Vec<u8> {
    let mut properties = Properties::default();
    properties.set(Property::DeliveryMode, Some(&[2]));
    properties.set(Property::Headers, Some(headers.0).filter(|all| !all.is_empty()));
    properties.set(Property::Priority, priority);
    properties.to_vec()
}
