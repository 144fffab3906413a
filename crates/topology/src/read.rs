//! Reads a file as what is wanted, and finds every mistake that does not depend on what exists.

use std::collections::HashSet;
use std::sync::Arc;

use fanq_broker::{Broker, Config};
use fanq_filter::Filter;
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::settings::{Notation, Patch, Rules, Setting, Settings};
use fanq_model::{
    Bind, Capability, CellSettings, DEFAULT_CELL, DEFAULT_PRIMARY_NAME, Defaults, ExchangeInfo,
    ExchangeKind, GroupSettings, QueuePolicy, QueueSettings,
};
use toml::de::DeTable;

use crate::apply::Part;
use crate::keys::{
    self, ARGUMENTS, CONSUMER_GROUPS, DECLARED, ENCODED_ARGUMENTS, KEPT, default_queue,
};
use crate::mistake::{Checked, Flaw, Mistake, Place};
use crate::node::{self, Node, identify};
use crate::plan::InFile;
use crate::policies::{DEFAULT_QUEUE_TYPE, POLICY_TABLES, read_policy};
use crate::text;

/// A cell's table has all but the first.
const TABLES: [&str; 7] = [
    "cells",
    "queues",
    "exchanges",
    "bindings",
    POLICY_TABLES[0],
    POLICY_TABLES[1],
    DEFAULT_QUEUE_TYPE,
];
const BINDING_KEYS: [&str; 6] =
    ["exchange", "queue", "to-exchange", "key", ARGUMENTS, ENCODED_ARGUMENTS];

/// Whether a top-level key of a configuration file belongs to the topology.
pub fn is_table_name(key: &str) -> bool {
    TABLES.contains(&node::spelling(key).as_str())
}

/// The server's settings that bear on what a file says.
struct Context {
    rules: Rules,
    defaults: Defaults,
}

/// What a file asks for.
pub struct Topology {
    pub(crate) text: Arc<str>,
    /// The default cell comes first.
    pub(crate) cells: Vec<Arc<dyn Part>>,
}

pub(crate) struct Wanted<T> {
    /// With the default for each key that is left out.
    pub(crate) settings: T,
    pub(crate) place: Place,
    /// Nobody wrote this table: the file has only tables inside it, or the queue of this primary.
    is_implied: bool,
}

impl<T: Settings> Wanted<T> {
    /// What is to become of `existing`. A table that was written is the whole of its settings. An
    /// implied one changes only those that are tables themselves, such as tags, and were written.
    pub(crate) fn applied_to(&self, existing: &T) -> T {
        let mut settings = existing.clone();
        let is_wanted = |name| self.place.has(name) || !(self.is_implied || KEPT.contains(&name));
        for (row, value) in
            Patch::between(existing, &self.settings).iter().filter(|(row, _)| is_wanted(row.name))
        {
            row.set(&mut settings, value.clone());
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
    pub(crate) policies: Vec<Arc<QueuePolicy>>,
    pub(crate) defaults_to_quorum: Option<bool>,
}

pub(crate) struct WantedQueue {
    pub(crate) name: String,
    pub(crate) own: Wanted<QueueSettings>,
    pub(crate) primary: Wanted<GroupSettings>,
    pub(crate) groups: Vec<Wanted<GroupSettings>>,
}

impl Topology {
    pub fn read(text: &str, config: &Config, rules: Rules) -> Result<Self, Mistake> {
        Self::read_keys(text, config, rules, |_| true)
    }

    /// Passes over the other top-level keys, which are the server's settings.
    pub fn read_in_configuration(
        text: &str,
        config: &Config,
        rules: Rules,
    ) -> Result<Self, Mistake> {
        Self::read_keys(text, config, rules, is_table_name)
    }

    /// Its tables without comments, layout or the server's settings. Empty if it has none.
    pub fn essence(&self) -> String {
        let Ok(mut tables) = self.text.parse::<toml::Table>() else { return self.text.to_string() };
        tables.retain(|key, _| is_table_name(key));
        tables.to_string()
    }

    fn read_keys(
        text: &str,
        config: &Config,
        rules: Rules,
        is_ours: fn(&str) -> bool,
    ) -> Result<Self, Mistake> {
        // Otherwise a filter of several lines would differ between two checkouts of one file.
        let text = Arc::<str>::from(text.replace("\r\n", "\n"));
        let context = Context { rules, defaults: config.defaults.clone() };
        let cells = read_file(&text, &context, is_ours).map_err(|flaw| flaw.locate(&text))?;
        let part = |wanted| {
            Arc::new(InFile { wanted, text: Arc::clone(&text), limits: config.limits.clone() }) as _
        };
        Ok(Self { cells: cells.into_iter().map(part).collect(), text })
    }
}

/// Says what is wrong with text that is not TOML.
pub fn syntax_error(text: &str, error: &toml::de::Error) -> String {
    let advice = fanq_model::text::lookalike_advice(text, error.span().unwrap_or_default().start);
    format!("not valid TOML: {}{advice}", error.message())
}

fn read_file(text: &str, rules: &Context, is_ours: fn(&str) -> bool) -> Checked<Vec<WantedCell>> {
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
            let tables = identify(cell.table("[cells.NAME]")?, &TABLES[1..], &owner)?;
            cells.push(read_cell(cell.key, cell.offset, &tables, rules)?);
        }
    }
    Ok(cells)
}

fn read_cell(
    name: &str,
    offset: usize,
    tables: &[(&str, Node<'_>)],
    rules: &Context,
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
            DEFAULT_QUEUE_TYPE => {
                cell.defaults_to_quorum = Some(
                    CellSettings::read_queue_type(list.text()?).map_err(|why| list.invalid(why))?,
                );
            }
            _ if POLICY_TABLES.contains(&key) => {
                for policy in list.table(&format!("[{key}.NAME]"))? {
                    cell.policies
                        .push(read_policy(policy, key == POLICY_TABLES[1], rules.rules)?.into());
                }
            }
            _ => {}
        }
    }
    Ok(cell)
}

type Entries<'a> = Vec<(&'static str, Node<'a>)>;

/// Reads the `keys` of a table over `settings`. Its `inner` tables are handed back.
fn read_table<'a, T: Settings>(
    table: Node<'a>,
    (kind, shape): (&str, &str),
    defaults: T,
    (keys, inner): (&'static [Setting<T>], &[&'static str]),
    rules: &Context,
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
    let mut given = Patch::default();
    for (name, node) in identify(nodes, &known, &owner)? {
        place.keys.push((name, node.offset));
        match keys.iter().find(|row| row.name == name) {
            Some(row) => given.insert(row, read_value(row, node, rules)?),
            None => rest.push((name, node)),
        }
    }
    let settings = given.over(defaults).map_err(|it| place.flaw_at(it.name, it.to_string()))?;
    Ok((Wanted { settings, place, is_implied: table.is_implied() }, rest))
}

fn read_value<T>(
    row: &Setting<T>,
    node: Node<'_>,
    rules: &Context,
) -> Checked<fanq_model::settings::Value> {
    row.read(&node.json()?, Notation::Typed, rules.rules).map_err(|it| node.invalid(it.why))
}

fn read_declared<T: Settings>(table: Node<'_>, rules: &Context) -> Checked<Patch<T>> {
    let known =
        Vec::from_iter(T::TABLE.iter().filter(|row| row.argument.is_some()).map(|row| row.name));
    let entries =
        identify(table.table(r#"{ message-ttl = "5s" }"#)?, &known, DECLARED)?.into_iter();
    entries
        .map(|(name, node)| Ok((T::setting(name), read_value(T::setting(name), node, rules)?)))
        .collect()
}

fn read_queue(table: Node<'_>, cell: &str, rules: &Context) -> Checked<WantedQueue> {
    let name = table.name()?;
    let settings = default_queue(&name, cell, &rules.defaults);
    let keys = (QueueSettings::TABLE, &["primary", "groups", DECLARED][..]);
    let (mut own, inner) = read_table(table, ("queue", "[queues.NAME]"), settings, keys, rules)?;

    let place = Place { table: table.offset, ..Place::default() };
    let settings = GroupSettings::new(DEFAULT_PRIMARY_NAME);
    let mut primary = Wanted { settings, place, is_implied: true };
    let mut groups = Vec::new();
    for (key, node) in inner {
        if key == DECLARED {
            own.settings.declared = read_declared(node, rules)?;
            continue;
        }
        if key == "primary" {
            let what = ("group", "[queues.NAME.primary]");
            primary =
                read_table(node, what, primary.settings, (GroupSettings::TABLE, &[]), rules)?.0;
            continue;
        }
        let what = ("group", "[queues.NAME.groups.GROUP]");
        for group in node.table(what.1)? {
            let settings = GroupSettings::new(group.name()?);
            groups.push(read_table(group, what, settings, (keys::GROUP, &[]), rules)?.0);
        }
    }
    check_groups(&primary, &groups)?;
    // A blank filter is none at all, and so no setting of a primary group.
    primary.settings.filter = Filter::default();

    let has_capability = own.settings.primary_options().is_some();
    if has_capability || !groups.is_empty() || primary.settings.needs_groups() {
        if !has_capability && own.place.has(CONSUMER_GROUPS) {
            let why = "the queue's groups, or its primary's settings, need it; leave it out";
            let message = format!("{CONSUMER_GROUPS} cannot be false: {why}");
            return Err(own.place.flaw_at(CONSUMER_GROUPS, message));
        }
        own.settings.capabilities.retain(|it| *it == Capability::LargeMessages);
        own.settings.allow_groups(primary.settings.max_deliveries);
    }
    Ok(WantedQueue { name, own, primary, groups })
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

fn read_exchange(table: Node<'_>, rules: &Context) -> Checked<Wanted<ExchangeInfo>> {
    let name = table.key;
    ExchangeInfo::check_name(name)
        .map_err(|why| table.flaw(format!("{}: {why}", text::key(name))))?;
    let (what, info) =
        (("exchange", "[exchanges.NAME]"), ExchangeInfo::new(name, ExchangeKind::default()));
    let (mut exchange, inner) =
        read_table(table, what, info, (ExchangeInfo::TABLE, &[DECLARED]), rules)?;
    for (_, node) in inner {
        exchange.settings.declared = read_declared(node, rules)?;
    }
    if !exchange.place.has("type") {
        return Err(table.flaw(format!(
            r#"the exchange {name:?} has no type; add type = "direct", "fanout", "topic" or "headers""#
        )));
    }
    Ok(exchange)
}

fn read_binding(table: Node<'_>) -> Checked<Wanted<Bind>> {
    let mut place = Place { table: table.offset, keys: Vec::new() };
    let mut bind = Bind::default();
    for (name, node) in identify(table.table("[[bindings]]")?, &BINDING_KEYS, "a binding")? {
        place.keys.push((name, node.offset));
        match name {
            "exchange" => bind.source = node.text()?.to_owned(),
            "queue" | "to-exchange" => bind.destination = node.text()?.to_owned(),
            "key" if node.text()?.len() > MAX_NAME_BYTES => {
                return Err(node.invalid(format_args!("must have at most {MAX_NAME_BYTES} bytes")));
            }
            "key" => bind.key = node.text()?.to_owned(),
            ARGUMENTS => {
                let entries = node.table(r#"{ x-match = "any", region = "eu" }"#)?.into_iter();
                let given =
                    entries.map(|it| Ok((it.key.into(), it.json()?))).collect::<Checked<_>>()?;
                bind.arguments = Bind::encode_arguments(&given).map_err(|why| node.invalid(why))?;
            }
            _ => {
                bind.arguments =
                    Bind::decode_arguments(node.text()?).map_err(|why| node.invalid(why))?
            }
        }
    }
    bind.to_exchange = place.has("to-exchange");
    if !place.has("exchange") || place.has("queue") == bind.to_exchange {
        let rule = "a binding needs exchange, and either queue or to-exchange";
        return Err(place.flaw(rule.to_owned()));
    }
    if place.has(ARGUMENTS) && place.has(ENCODED_ARGUMENTS) {
        let rule = format!("a binding has {} or {}; keep one", ARGUMENTS, ENCODED_ARGUMENTS);
        return Err(place.flaw(rule));
    }
    Ok(Wanted { settings: fanq_engine::canonical_binding(bind), place, is_implied: false })
}
