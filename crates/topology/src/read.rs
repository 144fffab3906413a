//! Reads a file as what is wanted, and finds every mistake that does not depend on what exists.

use std::collections::HashSet;
use std::sync::Arc;

use fanq_broker::{Broker, DEFAULT_CELL};
use fanq_engine::{
    Bind, DEFAULT_PRIMARY_NAME, Declaration, ExchangeInfo, GroupSettings, QueueSettings,
};
use toml::de::DeTable;

use crate::arguments;
use crate::keys::{self, CONSUMER_GROUPS, Key, MAX_DELIVERIES};
use crate::mistake::{Checked, Flaw, Mistake, Place};
use crate::node::{self, MAX_NAME_BYTES, Node, identify};
use crate::rules::{Rules, default_queue};

/// A cell's table has all but the last.
const TABLES: [&str; 4] = ["queues", "exchanges", "bindings", "cells"];
const BINDING_KEYS: [&str; 6] =
    ["exchange", "queue", "to-exchange", "key", arguments::PLAIN, arguments::ENCODED];

/// Whether a top-level key of a configuration file belongs to the topology.
pub fn is_table_name(key: &str) -> bool {
    TABLES.contains(&node::spelling(key).as_str())
}

/// What a file asks for.
pub struct Topology {
    pub(crate) text: String,
    pub(crate) rules: Rules,
    /// The default cell comes first.
    pub(crate) cells: Vec<Arc<WantedCell>>,
}

pub(crate) struct Wanted<T> {
    /// With the default for each key that is left out.
    pub(crate) settings: T,
    pub(crate) place: Place,
    /// Nobody wrote this table: the file has only tables inside it, or the queue of this primary.
    is_implied: bool,
}

impl<T: Clone> Wanted<T> {
    /// What is to become of `existing`. A table that was written is the whole of its settings. An
    /// implied one changes only those that are tables themselves, such as tags, and were written.
    pub(crate) fn applied_to(&self, existing: &T, keys: &[Key<T>]) -> T {
        if !self.is_implied {
            return self.settings.clone();
        }
        let mut settings = existing.clone();
        for key in keys.iter().filter(|key| self.place.has(key.name)) {
            (key.copy)(&mut settings, &self.settings);
        }
        settings
    }
}

#[derive(Default)]
pub(crate) struct WantedCell {
    pub(crate) name: String,
    pub(crate) place: Place,
    pub(crate) queues: Vec<WantedQueue>,
    pub(crate) exchanges: Vec<Wanted<ExchangeInfo>>,
    pub(crate) bindings: Vec<Wanted<Bind>>,
}

pub(crate) struct WantedQueue {
    pub(crate) name: String,
    pub(crate) own: Wanted<QueueSettings>,
    pub(crate) primary: Wanted<GroupSettings>,
    pub(crate) groups: Vec<Wanted<GroupSettings>>,
}

impl Topology {
    pub fn read(text: &str, rules: Rules) -> Result<Self, Mistake> {
        Self::read_keys(text, rules, |_| true)
    }

    /// Passes over the other top-level keys, which are the server's settings.
    pub fn read_in_configuration(text: &str, rules: Rules) -> Result<Self, Mistake> {
        Self::read_keys(text, rules, is_table_name)
    }

    /// Its tables without comments, layout or the server's settings. Empty if it has none.
    pub fn essence(&self) -> String {
        let Ok(mut tables) = self.text.parse::<toml::Table>() else { return self.text.clone() };
        tables.retain(|key, _| is_table_name(key));
        tables.to_string()
    }

    fn read_keys(text: &str, rules: Rules, is_ours: fn(&str) -> bool) -> Result<Self, Mistake> {
        // Otherwise a filter of several lines would differ between two checkouts of one file.
        let text = text.replace("\r\n", "\n");
        let cells = read_file(&text, &rules, is_ours).map_err(|flaw| flaw.locate(&text))?;
        Ok(Self { text, rules, cells: cells.into_iter().map(Arc::new).collect() })
    }
}

/// Says what is wrong with text that is not TOML.
pub fn syntax_error(text: &str, error: &toml::de::Error) -> String {
    let advice = fanq_text::lookalike_advice(text, error.span().unwrap_or_default().start);
    format!("not valid TOML: {}{advice}", error.message())
}

fn read_file(text: &str, rules: &Rules, is_ours: fn(&str) -> bool) -> Checked<Vec<WantedCell>> {
    let table = DeTable::parse(text).map_err(|error| Flaw {
        offset: error.span().map_or(0, |span| span.start),
        message: syntax_error(text, &error),
    })?;
    let mut nodes = node::entries(table.get_ref());
    nodes.retain(|node| is_ours(node.key));
    let tables = identify(nodes, &TABLES, "the file")?;
    let mut cells = vec![read_cell(DEFAULT_CELL, 0, &tables, rules)?];
    for (_, list) in tables.iter().filter(|(key, _)| *key == "cells") {
        for cell in list.table("[cells.NAME]")? {
            if cell.key == DEFAULT_CELL {
                let why = r#"is the default cell; write its tables without cells."/". in front"#;
                return Err(cell.invalid(why));
            }
            Broker::check_new_cell(cell.key, 0).map_err(|cause| cell.flaw(cause.to_string()))?;
            let owner = format!("the cell {:?}", cell.key);
            let tables = identify(cell.table("[cells.NAME]")?, &TABLES[..3], &owner)?;
            cells.push(read_cell(cell.key, cell.offset, &tables, rules)?);
        }
    }
    Ok(cells)
}

fn read_cell(
    name: &str,
    offset: usize,
    tables: &[(&str, Node<'_>)],
    rules: &Rules,
) -> Checked<WantedCell> {
    let place = Place { table: offset, ..Place::default() };
    let mut cell = WantedCell { name: name.to_owned(), place, ..WantedCell::default() };
    for &(key, list) in tables {
        match key {
            "queues" => {
                for queue in list.table("[queues.NAME]")? {
                    cell.queues.push(read_queue(queue, name, rules)?);
                }
            }
            "exchanges" => {
                for exchange in list.table("[exchanges.NAME]")? {
                    cell.exchanges.push(read_exchange(exchange, rules)?);
                }
            }
            "bindings" => {
                let why = "must be a list; start each with [[bindings]], in double brackets";
                for binding in list.items().ok_or_else(|| list.invalid(why))? {
                    cell.bindings.push(read_binding(binding)?);
                }
            }
            _ => {}
        }
    }
    Ok(cell)
}

type Entries<'a> = Vec<(&'static str, Node<'a>)>;

/// Reads the `keys` of a table over `settings`. Its `inner` tables are handed back.
fn read_table<'a, T>(
    table: Node<'a>,
    (kind, shape): (&str, &str),
    mut settings: T,
    (keys, inner): (&[Key<T>], &[&'static str]),
    rules: &Rules,
) -> Checked<(Wanted<T>, Entries<'a>)> {
    let known: Vec<_> = keys.iter().map(|key| key.name).chain(inner.iter().copied()).collect();
    let (mut place, mut rest) = (Place { table: table.offset, keys: Vec::new() }, Vec::new());
    let owner = format!("the {kind} {:?}", table.key);
    // `[queues.order.created]` is two tables to TOML, and the commonest slip with AMQP's names.
    let nodes = table.table(shape)?;
    let is_stray = |node: &&Node<'_>| {
        let spelt = node::spelling(node.key);
        node.value.is_table() && node::suggest(&spelt, known.iter().copied()).is_none()
    };
    if let Some(stray) = nodes.iter().find(is_stray) {
        let whole = format!("{}.{}", table.key, stray.key);
        return Err(stray.flaw(format!(
            "unknown table {:?} in {owner}; if the name is {whole:?}, put it in quotes",
            stray.key
        )));
    }
    for (name, node) in identify(nodes, &known, &owner)? {
        place.keys.push((name, node.offset));
        match keys.iter().find(|key| key.name == name) {
            Some(key) => (key.read)(&mut settings, node, rules)?,
            None => rest.push((name, node)),
        }
    }
    Ok((Wanted { settings, place, is_implied: table.is_implied() }, rest))
}

fn read_queue(table: Node<'_>, cell: &str, rules: &Rules) -> Checked<WantedQueue> {
    let name = table.name(table.key)?;
    let settings = default_queue(&name, cell, &rules.defaults, &Declaration::default());
    let keys = (keys::QUEUE, &["primary", "groups"][..]);
    let (mut own, inner) = read_table(table, ("queue", "[queues.NAME]"), settings, keys, rules)?;
    check_declaration(&own.settings.declaration, &own.place)?;
    if !own.place.has(MAX_DELIVERIES) {
        own.settings.max_deliveries = own.settings.declaration.max_deliveries();
    }

    let place = Place { table: table.offset, ..Place::default() };
    let settings = GroupSettings::new(DEFAULT_PRIMARY_NAME);
    let mut primary = Wanted { settings, place, is_implied: true };
    let mut groups = Vec::new();
    for (key, node) in inner {
        if key == "primary" {
            let what = ("group", "[queues.NAME.primary]");
            primary = read_table(node, what, primary.settings, (keys::PRIMARY, &[]), rules)?.0;
            continue;
        }
        let what = ("group", "[queues.NAME.groups.GROUP]");
        for group in node.table(what.1)? {
            let settings = GroupSettings::new(group.name(group.key)?);
            groups.push(read_table(group, what, settings, (keys::GROUP, &[]), rules)?.0);
        }
    }
    check_groups(&primary, &groups)?;

    let has_capability = own.settings.primary_options().is_some();
    if has_capability || !groups.is_empty() || keys::needs_groups(&primary.settings) {
        if !has_capability && own.place.has(CONSUMER_GROUPS) {
            let why = "the queue's groups, or its primary's settings, need it; leave it out";
            let message = format!("{CONSUMER_GROUPS} cannot be false: {why}");
            return Err(own.place.flaw_at(CONSUMER_GROUPS, message));
        }
        keys::allow_groups(&mut own.settings, primary.settings.max_deliveries);
    }
    Ok(WantedQueue { name, own, primary, groups })
}

/// What an AMQP declare refuses is refused here, or no client could declare the queue again.
fn check_declaration(declared: &Declaration, place: &Place) -> Checked<()> {
    const NOT_QUORUM: &str = "is not allowed in a quorum queue; leave one of the two out";
    let conflicts = [
        ("auto-delete", declared.quorum && declared.auto_delete, NOT_QUORUM),
        ("max-priority", declared.quorum && declared.max_priority.is_some(), NOT_QUORUM),
        (
            "delivery-limit",
            !declared.quorum && declared.delivery_limit.is_some(),
            r#"needs queue-type = "quorum"; add that, or use max-deliveries"#,
        ),
        (
            "dead-letter-strategy",
            !declared.quorum && declared.at_least_once,
            r#"needs queue-type = "quorum"; add that, or leave the strategy out"#,
        ),
        (
            "dead-letter-routing-key",
            declared.dead_letter_routing_key.is_some() && declared.dead_letter_exchange.is_none(),
            "needs dead-letter-exchange; add that, or leave the key out",
        ),
    ];
    match conflicts.into_iter().find(|&(_, holds, _)| holds) {
        Some((key, _, why)) => Err(place.flaw_at(key, format!("{key} {why}"))),
        None => Ok(()),
    }
}

fn check_groups(primary: &Wanted<GroupSettings>, groups: &[Wanted<GroupSettings>]) -> Checked<()> {
    if !primary.settings.filter.is_empty() {
        let why = fanq_engine::Refusal::PrimaryFiltered.to_string();
        return Err(primary.place.flaw_at("filter", why));
    }
    // The name of an implied primary is known only once there is a plan.
    let written = (!primary.is_implied).then(|| primary.settings.name.to_lowercase());
    let mut names: HashSet<_> = written.into_iter().collect();
    match groups.iter().find(|group| !names.insert(group.settings.name.to_lowercase())) {
        Some(group) => Err(name_is_taken(group)),
        None => Ok(()),
    }
}

pub(crate) fn name_is_taken(group: &Wanted<GroupSettings>) -> Flaw {
    group.place.flaw(format!(
        "the queue has another group named {:?}, ignoring case; rename one of them",
        group.settings.name
    ))
}

fn read_exchange(table: Node<'_>, rules: &Rules) -> Checked<Wanted<ExchangeInfo>> {
    let name = table.key;
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(['\n', '\r']) {
        let rule = format!("an exchange's name has 1 to {MAX_NAME_BYTES} bytes on one line");
        return Err(table.flaw(rule));
    }
    let info = keys::default_exchange(name);
    if info.is_built_in() {
        return Err(table.invalid(
            "has a name that is kept for the built-in exchanges, which need no table; \
             leave it out, or choose a name that does not start with amq.",
        ));
    }
    let what = ("exchange", "[exchanges.NAME]");
    let (exchange, _) = read_table(table, what, info, (keys::EXCHANGE, &[]), rules)?;
    if !exchange.place.has("type") {
        return Err(table.flaw(format!(
            r#"the exchange {name:?} has no type; add type = "direct", "fanout", "topic" or "headers""#
        )));
    }
    Ok(exchange)
}

fn read_binding(table: Node<'_>) -> Checked<Wanted<Bind>> {
    let mut place = Place { table: table.offset, keys: Vec::new() };
    let (source, destination, key, arguments) = Default::default();
    let mut bind = Bind { source, destination, to_exchange: false, key, arguments };
    for (name, node) in identify(table.table("[[bindings]]")?, &BINDING_KEYS, "a binding")? {
        place.keys.push((name, node.offset));
        match name {
            "exchange" => bind.source = node.text()?.to_owned(),
            "queue" | "to-exchange" => bind.destination = node.text()?.to_owned(),
            "key" => bind.key = node.short_text()?,
            arguments::PLAIN => bind.arguments = arguments::read_plain(node)?,
            _ => bind.arguments = arguments::read_encoded(node)?,
        }
    }
    bind.to_exchange = place.has("to-exchange");
    if !place.has("exchange") || place.has("queue") == bind.to_exchange {
        let rule = "a binding needs exchange, and either queue or to-exchange";
        return Err(place.flaw(rule.to_owned()));
    }
    if place.has(arguments::PLAIN) && place.has(arguments::ENCODED) {
        let rule =
            format!("a binding has {} or {}; keep one", arguments::PLAIN, arguments::ENCODED);
        return Err(place.flaw(rule));
    }
    Ok(Wanted { settings: bind.canonical(), place, is_implied: false })
}
