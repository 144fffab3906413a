//! Defines each key of a queue, a group and an exchange, once: how it is read and how it is shown.
//!
//! Invariant: two settings are the same when they are shown the same, so whatever `export` writes,
//! `plan` compares.

use std::time::Duration;

use fanq_engine::{
    Capability, Declaration, ExchangeInfo, ExchangeKind, GroupSettings, Overflow, PrimaryOptions,
    QueueSettings, TagMatch,
};
use fanq_filter::Filter;

use crate::amounts::{show_backoff, show_duration, show_size};
use crate::bounds::{
    DELIVERIES, MOST, NO_ENCRYPTION, POLL_SECONDS, RETENTION_SECONDS, VISIBILITY_SECONDS,
};
use crate::labels;
use crate::mistake::Checked;
use crate::node::Node;
use crate::rules::Rules;
use crate::text::string;

pub(crate) struct Key<T> {
    pub(crate) name: &'static str,
    /// At creation.
    pub(crate) fixed: bool,
    pub(crate) read: fn(&mut T, Node<'_>, &Rules) -> Checked<()>,
    /// As TOML. `None` is a setting that is not given, which is always its default.
    pub(crate) show: fn(&T) -> Option<String>,
    /// Into the first, from the second.
    pub(crate) copy: fn(&mut T, &T),
}

/// `key!("name", field.path, |node, rules| value, |field| shown)`
macro_rules! key {
    (fixed $($rest:tt)+) => { Key { fixed: true, ..key!($($rest)+) } };
    ($name:expr, $($field:ident).+, |$node:ident, $rules:pat_param| $read:expr, |$it:ident| $show:expr) => {
        Key {
            name: $name,
            fixed: false,
            read: |settings, $node, $rules| {
                settings.$($field).+ = $read;
                Ok(())
            },
            show: |settings| {
                let $it = &settings.$($field).+;
                $show
            },
            copy: |into, from| into.$($field).+.clone_from(&from.$($field).+),
        }
    };
}

pub(crate) const CONSUMER_GROUPS: &str = "consumer-groups";
pub(crate) const MAX_DELIVERIES: &str = "max-deliveries";
pub(crate) const RETENTION: &str = "retention";
const ANY_COUNT: std::ops::RangeInclusive<u64> = 0..=i64::MAX as u64;

#[rustfmt::skip]
pub(crate) const QUEUE: &[Key<QueueSettings>] = &[
    key!("display-name", display_name, |node, _| node.name(node.text()?)?, |it| Some(string(it))),
    key!("compartment", compartment, |node, _| compartment(node)?, |it| Some(string(it))),
    key!(fixed RETENTION, retention,
        |node, rules| retention(node, rules)?,
        |it| Some(it.map_or(string("forever"), show_duration))),
    key!("visibility", visibility,
        |node, rules| node.seconds(rules.range(VISIBILITY_SECONDS))?, |it| Some(show_duration(*it))),
    key!("poll-timeout", poll_timeout,
        |node, rules| node.seconds(rules.range(POLL_SECONDS))?, |it| Some(show_duration(*it))),
    key!(MAX_DELIVERIES, max_deliveries,
        |node, rules| node.count(rules.range(DELIVERIES))?, |it| bare(it)),
    key!("channel-limit", channel_percent, |node, _| node.count(1..=100)?, |it| bare(it)),
    Key {
        name: CONSUMER_GROUPS,
        fixed: false,
        read: |queue, node, _| node.flag().map(|on| if on { allow_groups(queue, None) }),
        show: |queue| bare(queue.primary_options().is_some()),
        copy: |into, from| into.capabilities.clone_from(&from.capabilities),
    },
    Key {
        name: "large-messages",
        fixed: false,
        read: |queue, node, _| {
            node.flag().map(|on| queue.capabilities.extend(on.then_some(Capability::LargeMessages)))
        },
        show: |queue| bare(queue.capabilities.contains(&Capability::LargeMessages)),
        copy: |into, from| into.capabilities.clone_from(&from.capabilities),
    },
    key!("encryption-key", encryption_key,
        |node, rules| encryption_key(node, rules)?, |it| (!it.is_empty()).then(|| string(it))),
    key!("tag-header", tag_header,
        |node, _| Some(node.short_text()?).filter(|name| !name.is_empty()),
        |it| Some(string(it.as_deref().unwrap_or_default()))),
    key!("tag-match", tag_match,
        |node, _| Some(node.choice(&TagMatch::ALL, TagMatch::name)?),
        |it| Some(string(it.unwrap_or_default().name()))),
    key!("keep-unmatched", keep_unmatched, |node, _| node.flag()?, |it| bare(it)),
    key!("max-unmatched-bytes", max_unmatched_bytes, |node, _| node.size()?, |it| Some(show_size(*it))),
    key!("dedup-window", dedup_window,
        |node, _| node.seconds(0..=MOST.into())?, |it| Some(show_duration(*it))),
    key!("ordered", ordered, |node, _| node.flag()?, |it| bare(it)),
    key!(fixed "auto-delete", declaration.auto_delete, |node, _| node.flag()?, |it| bare(it)),
    key!(fixed "queue-type", declaration.quorum,
        |node, _| node.choice(&[false, true], queue_type)?, |it| Some(string(queue_type(*it)))),
    key!(fixed "message-ttl", declaration.message_ttl,
        |node, _| Some(node.millis(0)?), |it| it.map(show_duration)),
    key!(fixed "expires", declaration.expires,
        |node, _| Some(node.millis(1)?), |it| it.map(show_duration)),
    key!(fixed "max-length", declaration.max_length,
        |node, _| Some(node.count(ANY_COUNT)?), |it| it.and_then(bare)),
    key!(fixed "max-length-bytes", declaration.max_length_bytes,
        |node, _| Some(node.size()?), |it| it.map(show_size)),
    key!(fixed "overflow", declaration.overflow,
        |node, _| Some(node.choice(&Overflow::ALL, Overflow::name)?),
        |it| it.map(|how| string(how.name()))),
    key!(fixed "dead-letter-exchange", declaration.dead_letter_exchange,
        |node, _| Some(node.short_text()?), |it| it.as_deref().map(string)),
    key!(fixed "dead-letter-routing-key", declaration.dead_letter_routing_key,
        |node, _| Some(node.short_text()?), |it| it.as_deref().map(string)),
    key!(fixed "dead-letter-strategy", declaration.at_least_once,
        |node, _| node.choice(&[false, true], Declaration::strategy_name)?,
        |it| Some(string(Declaration::strategy_name(*it)))),
    key!(fixed "max-priority", declaration.max_priority,
        |node, _| Some(node.count(0..=255)?), |it| it.and_then(bare)),
    key!(fixed "single-active-consumer", declaration.single_active_consumer,
        |node, _| Some(node.flag()?), |it| it.and_then(bare)),
    key!(fixed "delivery-limit", declaration.delivery_limit,
        |node, _| Some(node.as_integer().ok_or_else(|| node.invalid("must be a whole number"))?),
        |it| it.and_then(bare)),
    key!(fixed "consumer-timeout", declaration.consumer_timeout,
        |node, _| Some(node.millis(1)?), |it| it.map(show_duration)),
    key!("freeform-tags", labels.freeform, |node, _| labels::read_freeform(node)?, |it| labels::show(it)),
    key!("defined-tags", labels.defined, |node, _| labels::read_defined(node)?, |it| labels::show(it)),
];

/// Only the primary's table has the first, since any other group's is headed by its name.
#[rustfmt::skip]
pub(crate) const PRIMARY: &[Key<GroupSettings>] = &[
    key!("name", name, |node, _| node.name(node.text()?)?, |it| Some(string(it))),
    key!("filter", filter, |node, rules| filter(node, rules)?, |it| (!it.is_empty()).then(|| string(it.source()))),
    key!("enabled", enabled, |node, _| node.flag()?, |it| bare(it)),
    key!(MAX_DELIVERIES, max_deliveries,
        |node, rules| node.unless("inherit", |it| it.count(rules.range(DELIVERIES)))?, |it| it.and_then(bare)),
    key!("backoff", backoff, |node, _| node.unless("none", Node::backoff)?, |it| it.map(show_backoff)),
    key!("freeform-tags", labels.freeform, |node, _| labels::read_freeform(node)?, |it| labels::show(it)),
    key!("defined-tags", labels.defined, |node, _| labels::read_defined(node)?, |it| labels::show(it)),
];

pub(crate) const GROUP: &[Key<GroupSettings>] = PRIMARY.split_at(1).1;

#[rustfmt::skip]
pub(crate) const EXCHANGE: &[Key<ExchangeInfo>] = &[
    key!(fixed "type", kind,
        |node, _| node.choice(&ExchangeKind::ALL, ExchangeKind::name)?, |it| Some(string(it.name()))),
    key!(fixed "auto-delete", auto_delete, |node, _| node.flag()?, |it| bare(it)),
    key!(fixed "internal", internal, |node, _| node.flag()?, |it| bare(it)),
    key!(fixed "alternate-exchange", alternate,
        |node, _| Some(node.short_text()?), |it| it.as_deref().map(string)),
];

pub(crate) fn default_exchange(name: &str) -> ExchangeInfo {
    let (name, kind) = (name.to_owned(), ExchangeKind::Direct);
    ExchangeInfo { name, kind, durable: true, auto_delete: false, internal: false, alternate: None }
}

/// Adds the capability, which is the only moment at which the primary's maximum can be given.
pub(crate) fn allow_groups(queue: &mut QueueSettings, max_deliveries: Option<u32>) {
    queue.capabilities.retain(|capability| *capability == Capability::LargeMessages);
    let options = PrimaryOptions { max_deliveries, ..PrimaryOptions::default() };
    queue.capabilities.insert(0, Capability::ConsumerGroups(options));
}

/// Whether the primary has a setting that a queue without the capability cannot give it.
pub(crate) fn needs_groups(primary: &GroupSettings) -> bool {
    let plain = GroupSettings::new(fanq_engine::DEFAULT_PRIMARY_NAME);
    *primary != GroupSettings { backoff: primary.backoff, filter: primary.filter.clone(), ..plain }
}

fn bare(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

fn queue_type(quorum: bool) -> &'static str {
    if quorum { "quorum" } else { "classic" }
}

/// A blank one is no filter at all, so that it is no setting of a primary group.
fn filter(node: Node<'_>, rules: &Rules) -> Checked<Filter> {
    match Filter::parse(node.text()?, rules.syntax) {
        Ok(filter) => Ok(if filter.is_empty() { Filter::default() } else { filter }),
        Err(cause) => Err(node.invalid(format_args!("is not valid: {cause}"))),
    }
}

fn retention(node: Node<'_>, rules: &Rules) -> Checked<Option<Duration>> {
    if node.is_word("forever") {
        return Ok(None);
    }
    let span = node.seconds(rules.range(RETENTION_SECONDS));
    span.map(Some).map_err(|flaw| node.flaw(flaw.message + r#", or "forever""#))
}

fn compartment(node: Node<'_>) -> Checked<String> {
    match node.text()? {
        "" => Err(node.invalid("must not be empty; leave it out to use the cell's name")),
        name => Ok(name.to_owned()),
    }
}

fn encryption_key(node: Node<'_>, rules: &Rules) -> Checked<String> {
    match node.text()? {
        key if key.is_empty() || rules.limits.oci => Ok(key.to_owned()),
        _ => Err(node.invalid(NO_ENCRYPTION)),
    }
}
