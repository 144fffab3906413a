//! Queue policies and the default queue type: their tables in a file, and their part of a plan.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_client::types::{SettingChange, TopologyChange};
use fanq_engine::{Catalog, Engine};
use fanq_model::settings::Rules;
use fanq_model::{CellSettings, PolicyName, QueuePolicy};
use fanq_service::CatalogStep;
use serde_json::Map;

use crate::mistake::Checked;
use crate::node::{Node, spelling};
use crate::plan::change;
use crate::text;

pub(crate) const DEFAULT_QUEUE_TYPE: &str = "default-queue-type";
/// For the plain policies, and for the operators'.
pub(crate) const POLICY_TABLES: [&str; 2] = ["queue-policies", "operator-policies"];

pub(crate) fn read_policy(
    table: Node<'_>,
    is_operators: bool,
    rules: Rules,
) -> Checked<QueuePolicy> {
    let (mut pattern, mut apply_to, mut priority, mut definition) = (None, "all", 0, Map::new());
    for node in table.table(&format!("[{}.NAME]", POLICY_TABLES[usize::from(is_operators)]))? {
        match spelling(node.key).as_str() {
            "pattern" => pattern = Some(node.text()?),
            "apply-to" => apply_to = node.text()?,
            "priority" => {
                priority =
                    node.json()?.as_i64().ok_or_else(|| node.invalid("must be a whole number"))?
            }
            key => {
                let value =
                    QueuePolicy::read_typed(key, &node.json()?).map_err(|why| node.flaw(why))?;
                if definition.insert(key.into(), value).is_some() {
                    return Err(node.invalid("is set twice; keep one of its two spellings"));
                }
            }
        }
    }
    let flaw = |why: &str| table.flaw(format!("the policy {:?}: {why}", table.key));
    let pattern = pattern
        .ok_or_else(|| flaw(r#"it has no pattern; add one, such as pattern = "^orders""#))?;
    let id = PolicyName { is_operators, name: table.key.into() };
    QueuePolicy::new(id, (pattern, apply_to, priority), definition, rules).map_err(|why| flaw(&why))
}

/// The keys of its table, with their values as TOML.
pub(crate) fn show_policy(policy: &QueuePolicy) -> Vec<(&str, String)> {
    let choice = [
        Some(("pattern", text::string(policy.pattern.source()))),
        (policy.apply_to != "all").then(|| ("apply-to", text::string(policy.apply_to))),
        (policy.priority != 0).then(|| ("priority", policy.priority.to_string())),
    ];
    let show = |json| text::value(&json, 0).unwrap_or_else(|| text::string(&json.to_string()));
    choice
        .into_iter()
        .flatten()
        .chain(policy.typed_definition().map(|(key, it)| (key, show(it))))
        .collect()
}

fn differences(old: Vec<(&str, String)>, new: Vec<(&str, String)>) -> Vec<SettingChange> {
    let mut all: BTreeMap<_, [Option<String>; 2]> = BTreeMap::new();
    for (side, lines) in [old, new].into_iter().enumerate() {
        lines.into_iter().for_each(|(key, value)| all.entry(key).or_default()[side] = Some(value));
    }
    let changed = all.into_iter().filter(|(_, [from, to])| from != to);
    changed.map(|(key, [from, to])| SettingChange { key: key.into(), from, to }).collect()
}

fn show_settings(it: &CellSettings) -> Vec<(&str, String)> {
    let lines = [
        (DEFAULT_QUEUE_TYPE, it.default_queue_type()),
        ("description", &it.description),
        ("tags", &it.tags.join(",")),
    ];
    lines.map(|(key, value)| (key, text::string(value))).into()
}

/// They come before the queues, which are then made under them.
pub(crate) fn plan(
    (cell, has): (&str, &Catalog),
    settings: &CellSettings,
    policies: &[Arc<QueuePolicy>],
) -> Result<(Vec<CatalogStep>, Vec<TopologyChange>), String> {
    let (mut steps, mut changes, mut saved) = (Vec::new(), Vec::new(), Vec::new());
    if *settings != *has.settings {
        let differences = differences(show_settings(&has.settings), show_settings(settings));
        changes.push(TopologyChange {
            settings: differences,
            ..change("update", "cell", cell, cell.into())
        });
        steps.push(CatalogStep::SetCell(settings.clone()));
    }
    let mut count = has.policies.0.len();
    for policy in policies.iter().filter(|it| has.policies.0.get(&it.id) != Some(it)) {
        let old = has.policies.0.get(&policy.id);
        count += usize::from(old.is_none());
        changes.push(TopologyChange {
            settings: differences(
                old.map_or(Vec::new(), |it| show_policy(it)),
                show_policy(policy),
            ),
            ..change(
                if old.is_some() { "update" } else { "create" },
                policy.id.kind(),
                cell,
                policy.id.name.clone(),
            )
        });
        saved.push((policy.id.clone(), Some(Arc::clone(policy))));
    }
    Engine::check_room_for_policies(count).map_err(|it| it.detail)?;
    steps.extend((!saved.is_empty()).then_some(CatalogStep::SetPolicies(saved)));
    Ok((steps, changes))
}
