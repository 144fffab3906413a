//! What the arguments of a declare or a consume mean.
//!
//! Invariant: an argument that makes a promise in RabbitMQ is either kept or refused by name.

use fanq_engine::{Consume, DeclareQueue, Fault};
use fanq_filter::{Filter, Syntax};
use fanq_message::Table;
use fanq_model::settings::{Code, Patch, Rules};
use fanq_model::{Declaration, ExchangeKind, QueueSettings, Selecting};

use super::arguments::Arguments;
use super::names::made_up;
use super::{Refusal, precondition_failed};

const STREAM_ARGUMENTS: [&str; 3] =
    ["x-max-age", "x-stream-max-segment-size-bytes", "x-initial-cluster-size"];
const STREAM_CONSUMER_ARGUMENTS: [&str; 3] =
    ["x-stream-filter", "x-stream-match-unfiltered", "x-stream-offset"];
const QUORUM_ARGUMENTS: [&str; 2] = ["x-delivery-limit", "x-dead-letter-strategy"];

pub(super) struct QueueFlags {
    pub(super) durable: bool,
    pub(super) exclusive: bool,
    pub(super) auto_delete: bool,
}

pub(super) fn exchange_kind(name: &str) -> Result<ExchangeKind, Fault> {
    let kind = ExchangeKind::ALL.into_iter().find(|kind| kind.name() == name);
    kind.ok_or_else(|| precondition_failed(format!("unknown exchange type '{name}'")))
}

pub(super) fn queue(
    name: String,
    flags: QueueFlags,
    table: Table<'_>,
    vhost: &str,
    rules: Rules,
) -> Result<DeclareQueue, Refusal> {
    let name_is_server_made = name.is_empty();
    let name = if name_is_server_made { made_up("amq.gen-")? } else { name };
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
    let QueueFlags { durable, exclusive, auto_delete } = flags;
    let declaration =
        Declaration { transient: !durable, exclusive, auto_delete, ..settings.declaration };
    if declaration.dead_letter_exchange.is_none() {
        arguments.forbid(&["x-dead-letter-routing-key"], "it needs x-dead-letter-exchange")?;
    }
    if declaration.quorum {
        check_quorum(&declaration, name_is_server_made, &arguments)?;
    } else {
        arguments.forbid(&QUORUM_ARGUMENTS, "it needs x-queue-type quorum")?;
    }
    Ok(DeclareQueue { name, name_is_server_made, declaration, own })
}

/// In RabbitMQ's words, which some clients look for.
fn check_type(arguments: &Arguments<'_>) -> Result<(), Fault> {
    const KEY: &str = "x-queue-type";
    match arguments.text(KEY)? {
        None | Some("classic" | "quorum") => Ok(()),
        Some(other) => {
            let why = format_args!("unsupported queue type '{other}'; use classic or quorum");
            Err(arguments.invalid(KEY, why))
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

/// Fills in only what the arguments say.
pub(super) fn consumer(arguments: &Arguments<'_>, syntax: Syntax) -> Result<Consume, Fault> {
    arguments.forbid(&STREAM_CONSUMER_ARGUMENTS, "fanq has no streams; see x-tags and x-filter")?;
    arguments.forbid_near_misses(&[
        Selecting::GROUP.by("x-consumer-group"),
        Selecting::FILTER.by("x-filter"),
        Selecting::OTHER.by("x-tags"),
    ])?;
    let selector = arguments.text("x-filter")?.map(|source| Filter::parse(source, syntax));
    Ok(Consume {
        priority: arguments.integer("x-priority")?.unwrap_or_default(),
        group: arguments.text("x-consumer-group")?.map(String::from),
        tags: arguments.names("x-tags")?,
        selector: selector.transpose().map_err(|cause| arguments.invalid("x-filter", cause))?,
        timeout: arguments.millis("x-consumer-timeout", 1)?,
        ..Consume::default()
    })
}
