//! Writes what a server holds as a file that `read` takes.
//!
//! Invariant: the text depends on neither ids nor the order of creation, so equal servers give
//! equal text.

use std::collections::HashSet;
use std::sync::Arc;

use fanq_engine::Catalog;
use fanq_model::settings::{Code, Value};
use fanq_model::settings::{Setting, Settings};
use fanq_model::{
    Bind, DEFAULT_CELL, DEFAULT_PRIMARY_NAME, Defaults, ExchangeInfo, GroupInfo, GroupSettings,
    QueueInfo, QueueSettings,
};

use crate::keys::{self, CONSUMER_GROUPS, RETENTION, default_queue};
use crate::policies::{DEFAULT_QUEUE_TYPE, POLICY_TABLES, show_policy};
use crate::text;

type Lines<'a> = Vec<(&'a str, String)>;

/// All of a cell that would outlive a restart.
pub fn export_cell(name: &str, catalog: Catalog, defaults: &Defaults) -> String {
    let mut file = File { text: String::new(), defaults };
    file.cell(name, catalog);
    file.text
}

/// One file from each cell's name and export.
pub fn join_exports(mut cells: Vec<(String, String)>) -> String {
    cells.retain(|(_, text)| !text.is_empty());
    cells.sort_by_cached_key(|(name, _)| (name != DEFAULT_CELL, name.clone()));
    cells.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join("\n")
}

struct File<'a> {
    text: String,
    defaults: &'a Defaults,
}

impl File<'_> {
    fn table(&mut self, heading: &str, lines: Lines<'_>) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        self.text.extend([gap, "[", heading, "]\n"]);
        self.lines(lines);
    }

    fn lines(&mut self, lines: Lines<'_>) {
        for (key, value) in lines {
            self.text.extend([key, " = ", &value, "\n"]);
        }
    }

    fn cell(&mut self, name: &str, catalog: Catalog) {
        let Catalog { settings, policies, mut queues, mut exchanges, mut bindings } = catalog;
        let mut prefix = String::new();
        if name != DEFAULT_CELL {
            prefix = format!("cells.{}", text::key(name));
            self.table(&prefix, Lines::new());
            prefix.push('.');
        }
        if settings.defaults_to_quorum {
            self.lines(vec![(DEFAULT_QUEUE_TYPE, text::string(settings.default_queue_type()))]);
        }
        for policy in policies.0.values() {
            let list = POLICY_TABLES[usize::from(policy.id.is_operators)];
            self.table(
                &format!("{prefix}{list}.{}", text::key(&policy.id.name)),
                show_policy(policy),
            );
        }

        queues.retain(|(queue, _)| queue.settings.declaration.survives_restart());
        queues.sort_by(|(one, _), (other, _)| one.name.cmp(&other.name));
        for (queue, groups) in &mut queues {
            groups[1..].sort_by(|one, other| one.settings.name.cmp(&other.settings.name));
            self.queue(&format!("{prefix}queues.{}", text::key(&queue.name)), name, queue, groups);
        }

        exchanges.retain(|exchange| exchange.durable);
        for exchange in exchanges.iter().filter(|exchange| !exchange.is_built_in()) {
            let mut lines = vec![("type", text::string(exchange.kind.name()))];
            lines.extend(unlike(
                &ExchangeInfo::TABLE[1..],
                exchange,
                &[ExchangeInfo::new("", exchange.kind)],
            ));
            lines.extend(keys::show_declared(&exchange.declared));
            self.table(&format!("{prefix}exchanges.{}", text::key(&exchange.name)), lines);
        }

        let queues: HashSet<_> = queues.iter().map(|(queue, _)| &queue.name).collect();
        let exchanges: HashSet<_> = exchanges.iter().map(|exchange| &exchange.name).collect();
        bindings.retain(|bind| {
            let destinations = if bind.to_exchange { &exchanges } else { &queues };
            exchanges.contains(&bind.source) && destinations.contains(&bind.destination)
        });
        bindings.sort();
        for bind in &bindings {
            self.table(&format!("[{prefix}bindings]"), binding(bind));
        }
    }

    fn queue(&mut self, heading: &str, cell: &str, queue: &QueueInfo, groups: &[Arc<GroupInfo>]) {
        let (settings, primary) = (&queue.settings, &groups[0].settings);
        // What this server gives new queues is written out, since the next may not give it.
        let usual = [self.defaults, &Defaults::default()].map(|defaults| QueueSettings {
            max_deliveries: settings.declaration.max_deliveries(),
            ..default_queue(&queue.name, cell, defaults)
        });
        let mut lines = unlike(QueueSettings::TABLE, settings, &usual);
        // A client of the queue that this makes may always leave an argument out. But under a policy
        // it counts that an operator gave the value.
        let needed = settings.declared.iter().filter(|(row, value)| {
            (matches!(row.code, Code::Argument(_)) && **value != Value::Unset)
                || settings.applied.names().next().is_some()
        });
        lines.extend(keys::show_declared(
            &needed.map(|(row, value)| (row, value.clone())).collect(),
        ));
        if groups.len() > 1 || primary.needs_groups() {
            lines.retain(|(key, _)| *key != CONSUMER_GROUPS);
        }
        self.table(heading, lines);

        let usual = [GroupSettings::new(DEFAULT_PRIMARY_NAME)];
        let lines = unlike(GroupSettings::TABLE, primary, &usual);
        if !lines.is_empty() {
            self.table(&format!("{heading}.primary"), lines);
        }
        for group in groups[1..].iter().map(|group| &group.settings) {
            let heading = format!("{heading}.groups.{}", text::key(&group.name));
            self.table(&heading, unlike(keys::GROUP, group, &usual));
        }
    }
}

/// The settings that differ from any of `usual`, and the retention, since a file without one
/// accepts whichever a queue has.
fn unlike<T>(keys: &[Setting<T>], settings: &T, usual: &[T]) -> Lines<'static> {
    let line = |key: &Setting<T>| {
        let value = keys::show(key, settings)?;
        let differs = usual.iter().any(|usual| keys::show(key, usual).as_ref() != Some(&value));
        (differs || key.name == RETENTION).then_some((key.name, value))
    };
    keys.iter().filter_map(line).collect()
}

fn binding(bind: &Bind) -> Lines<'static> {
    let destination = if bind.to_exchange { "to-exchange" } else { "queue" };
    let mut lines = vec![
        ("exchange", text::string(&bind.source)),
        (destination, text::string(&bind.destination)),
    ];
    lines.extend(keys::show_binding(bind));
    lines
}
