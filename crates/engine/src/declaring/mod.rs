//! What the arguments of a declare or a consume, and the properties of a publish, mean.
//!
//! Invariant: an argument that makes a promise in RabbitMQ is either kept or refused by name.

mod arguments;
mod publish;

use fanq_filter::{Filter, Syntax};
use fanq_message::{Table, TableWriter};
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::settings::{Code, Invalid, Patch, Rules, Settings};
use fanq_model::{CellSettings, Declaration, ExchangeInfo, ExchangeKind, QueueSettings, Selecting};

use self::arguments::Arguments;
pub use self::publish::{Message, read_publish};
use crate::sessions::{Consume, DeclareQueue, Fault};

const QUEUE_TYPE: &str = "x-queue-type";
const STREAM_ARGUMENTS: [&str; 3] =
    ["x-max-age", "x-stream-max-segment-size-bytes", "x-initial-cluster-size"];
const STREAM_CONSUMER_ARGUMENTS: [&str; 3] =
    ["x-stream-filter", "x-stream-match-unfiltered", "x-stream-offset"];
const QUORUM_ARGUMENTS: [&str; 2] = ["x-delivery-limit", "x-dead-letter-strategy"];

#[derive(Clone, Copy, Debug, Default)]
pub struct QueueFlags {
    pub durable: bool,
    pub exclusive: bool,
    pub auto_delete: bool,
    pub name_is_server_made: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ExchangeFlags {
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
}

fn precondition_failed(detail: String) -> Fault {
    *Fault::precondition(detail)
}

/// For a name or a routing key that has not come in an AMQP frame, and so could be any text.
pub fn check_name(what: &str, name: &str) -> Result<(), Fault> {
    let why = || format!("{what} must have at most {MAX_NAME_BYTES} bytes, on one line");
    (name.len() <= MAX_NAME_BYTES && !name.contains(['\n', '\r']))
        .then_some(())
        .ok_or_else(|| precondition_failed(why()))
}

pub fn read_exchange(
    (name, kind): (&str, &str),
    ExchangeFlags { durable, auto_delete, internal }: ExchangeFlags,
    table: Table<'_>,
    vhost: &str,
    rules: Rules,
) -> Result<ExchangeInfo, Fault> {
    let known = ExchangeKind::ALL.into_iter().find(|it| it.name() == kind);
    let kind =
        known.ok_or_else(|| precondition_failed(format!("unknown exchange type '{kind}'")))?;
    // An exchange passes over the arguments of the other types.
    let (delays, hashing) = (kind == ExchangeKind::Delayed, ExchangeKind::ConsistentHash);
    let hashes = kind == hashing
        || (delays
            && Arguments::of_exchange(table, name, vhost).text("x-delayed-type")?
                == Some(hashing.name()));
    let own = TableWriter::keeping(table, |key| match key {
        b"x-delayed-type" => delays,
        b"hash-header" | b"hash-property" => hashes,
        _ => true,
    });
    let arguments = Arguments::of_exchange(own.table(), name, vhost);
    let info = ExchangeInfo {
        durable,
        auto_delete,
        internal,
        arguments: table.0.into(),
        ..ExchangeInfo::new(name, kind)
    };
    arguments.settings(rules)?.over(info).map_err(|Invalid { name, why, .. }| {
        arguments
            .invalid(ExchangeInfo::setting(name).argument.unwrap_or(name), format_args!("it {why}"))
    })
}

pub fn read_queue(
    name: String,
    flags: QueueFlags,
    table: Table<'_>,
    vhost: &str,
    rules: Rules,
) -> Result<DeclareQueue, Fault> {
    let arguments = Arguments::of_queue(table, &name, vhost);
    check_type(&arguments)?;
    arguments.forbid(&STREAM_ARGUMENTS, "fanq has no streams")?;
    let (mut settings, mut own) = (QueueSettings::new("", ""), Patch::default());
    for (row, value) in arguments.settings::<QueueSettings>(rules)?.iter() {
        match row.code {
            Code::Field(_) => own.insert(row, value.clone()),
            Code::Argument(_) | Code::Apart => row.set(&mut settings, value.clone()),
        }
    }
    let QueueFlags { durable, exclusive, auto_delete, name_is_server_made } = flags;
    let declaration =
        Declaration { transient: !durable, exclusive, auto_delete, ..settings.declaration };
    if declaration.dead_letter_exchange.is_none() {
        arguments.forbid(&["x-dead-letter-routing-key"], "it needs x-dead-letter-exchange")?;
    }
    if declaration.quorum {
        check_quorum(&declaration, name_is_server_made, &arguments)?;
    }
    Ok(DeclareQueue { name, name_is_server_made, declaration, own, arguments: table.0.into() })
}

impl DeclareQueue {
    /// One that names no type gets its cell's, unless only a classic queue can have its flags.
    pub fn typed_in(mut self, cell: &CellSettings, vhost: &str) -> Result<Self, Fault> {
        let (table, it) = (Table(&self.arguments), &mut self.declaration);
        let arguments = Arguments::of_queue(table, &self.name, vhost);
        let may_be_quorum = it.survives_restart() && !it.auto_delete && !self.name_is_server_made;
        if cell.defaults_to_quorum && may_be_quorum && table.field(QUEUE_TYPE).is_none() {
            it.quorum = true;
            check_quorum(it, false, &arguments)?;
        }
        if !it.quorum {
            arguments.forbid(&QUORUM_ARGUMENTS, "it needs x-queue-type quorum")?;
        }
        Ok(self)
    }
}

/// In RabbitMQ's words, which some clients look for.
fn check_type(arguments: &Arguments<'_>) -> Result<(), Fault> {
    match arguments.text(QUEUE_TYPE)? {
        None | Some("classic" | "quorum") => Ok(()),
        Some(other) => {
            let why = format_args!("unsupported queue type '{other}'; use classic or quorum");
            Err(arguments.invalid(QUEUE_TYPE, why))
        }
    }
}

fn check_quorum(
    declaration: &Declaration,
    name_is_server_made: bool,
    arguments: &Arguments<'_>,
) -> Result<(), Fault> {
    const WHY: &str = "a quorum queue does not allow it";
    let properties = [
        ("server-named", name_is_server_made),
        ("auto-delete", declaration.auto_delete),
        ("exclusive-owner", declaration.exclusive),
        ("non-durable", declaration.transient),
    ];
    match properties.into_iter().find(|&(_, is_set)| is_set) {
        Some((property, _)) => Err(arguments.invalid_property(property, WHY)),
        None => arguments.forbid(&["x-max-priority"], WHY),
    }
}

/// Fills in only the queue, and what the arguments say.
pub fn read_consumer(
    queue: &str,
    table: Table<'_>,
    vhost: &str,
    syntax: Syntax,
) -> Result<Consume, Fault> {
    let arguments = Arguments::of_queue(table, queue, vhost);
    arguments.forbid(&STREAM_CONSUMER_ARGUMENTS, "fanq has no streams; see x-tags and x-filter")?;
    arguments.forbid_near_misses(&[
        Selecting::GROUP.by("x-consumer-group"),
        Selecting::FILTER.by("x-filter"),
        Selecting::OTHER.by("x-tags"),
    ])?;
    let selector = arguments.text("x-filter")?.map(|source| Filter::parse(source, syntax));
    Ok(Consume {
        queue: queue.into(),
        priority: arguments.integer("x-priority")?.unwrap_or_default(),
        group: arguments.text("x-consumer-group")?.map(String::from),
        tags: arguments.names("x-tags")?,
        selector: selector.transpose().map_err(|cause| arguments.invalid("x-filter", cause))?,
        timeout: arguments.millis("x-consumer-timeout", 1)?,
        ..Consume::default()
    })
}
