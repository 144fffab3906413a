//! Compares what a file wants of one cell with what the cell has.
//!
//! Invariant: a plan deletes nothing, and the engine refuses no step of a plan that was made from
//! its catalog, so a cell changes whole or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fanq_broker::Broker;
use fanq_client::types::{SettingChange, TopologyChange};
use fanq_engine::Catalog;
use fanq_model::settings::Settings;
use fanq_model::{
    Bind, Capability, CellSettings, DEFAULT_PRIMARY_NAME, ExchangeInfo, ExchangeKind, GroupInfo,
    GroupSettings, Limits, Ocid, QueueInfo,
};
use fanq_service::{CatalogStep as Step, filter_warnings};

use crate::apply::{Part, Planned};
use crate::keys::{self, MAX_DELIVERIES};
use crate::mistake::{Checked, Mistake, Place};
use crate::node::suggest;
use crate::policies;
use crate::read::{Wanted, WantedCell, WantedQueue, name_is_taken};

/// One cell of a TOML file, with the text in which its mistakes are located.
pub(crate) struct InFile {
    pub(crate) wanted: WantedCell,
    pub(crate) text: Arc<str>,
    pub(crate) limits: Limits,
}

impl Part for InFile {
    fn cell(&self) -> &str {
        &self.wanted.name
    }

    fn check_new(&self, others: usize) -> Result<(), Mistake> {
        Broker::check_new_cell(self.cell(), others)
            .map_err(|cause| self.wanted.place.flaw(cause.to_string()).locate(&self.text))
    }

    fn plan(&self, has: &Catalog) -> Result<Planned, Mistake> {
        let plan =
            Plan::make(&self.wanted, has, &self.limits).map_err(|flaw| flaw.locate(&self.text))?;
        Ok((plan.steps, plan.changes))
    }
}

struct Plan<'a> {
    cell: &'a WantedCell,
    steps: Vec<Step>,
    changes: Vec<TopologyChange>,
}

type Existing<'a> = (&'a QueueInfo, &'a [Arc<GroupInfo>]);

impl<'a> Plan<'a> {
    fn make(cell: &'a WantedCell, has: &Catalog, limits: &Limits) -> Checked<Self> {
        let defaults_to_quorum = cell.defaults_to_quorum.unwrap_or(has.settings.defaults_to_quorum);
        let settings = CellSettings { defaults_to_quorum, ..CellSettings::clone(&has.settings) };
        let (steps, changes) = policies::plan((&cell.name, has), &settings, &cell.policies)
            .map_err(|why| cell.place.flaw(why))?;
        let mut plan = Self { cell, steps, changes };
        let queues: BTreeMap<&str, Existing<'_>> =
            has.queues.iter().map(|(it, groups)| (&*it.name, (&**it, &groups[..]))).collect();
        let shown_as =
            has.queues.iter().map(|(it, _)| (&*it.settings.display_name, &*it.name)).collect();
        let mut count = queues.len();
        for queue in &cell.queues {
            let existing = queues.get(&*queue.name).copied();
            let primary = match existing {
                Some((_, groups)) => queue.primary.applied_to(&groups[0].settings),
                None => queue.primary.settings.clone(),
            };
            match existing {
                Some(existing) => plan.update_queue(queue, &primary, existing)?,
                None => {
                    count += 1;
                    check_quota(count, limits.max_queues, "raise --max-queues", &queue.own.place)?;
                    plan.create_queue(queue);
                }
            }
            let groups = existing.map_or(&[][..], |(_, groups)| &groups[1..]);
            plan.check_name(queue, existing, &shown_as)?;
            plan.groups(queue, &primary.name, groups, limits)?;
        }

        let mut exchanges: BTreeMap<_, _> =
            has.exchanges.iter().map(|it| (&*it.name, &**it)).collect();
        let built_in = Catalog::of_new_cell().exchanges.len();
        for exchange in &cell.exchanges {
            plan.exchange(exchange, exchanges.insert(&exchange.settings.name, &exchange.settings))?;
            let (count, limit) = (exchanges.len() - built_in, Some(limits.max_exchanges));
            check_quota(count, limit, "use another cell", &exchange.place)?;
        }

        let bindable = queues.iter().filter(|(_, (it, _))| !it.settings.declaration.exclusive);
        let mut queues: BTreeMap<_, _> = bindable.map(|(&name, _)| (name, ())).collect();
        queues.extend(cell.queues.iter().map(|queue| (&*queue.name, ())));
        let mut bound: HashSet<_> = has.bindings.iter().collect();
        for binding in &cell.bindings {
            check_binding(binding, &exchanges, &queues)?;
            if bound.insert(&binding.settings) {
                let limit = Some(limits.max_bindings);
                check_quota(bound.len(), limit, "use another cell", &binding.place)?;
                plan.bind(&binding.settings);
            }
        }
        Ok(plan)
    }

    fn note(
        &mut self,
        action: &str,
        kind: &str,
        name: String,
        settings: Vec<SettingChange>,
    ) -> &mut TopologyChange {
        self.changes
            .push_mut(TopologyChange { settings, ..change(action, kind, &self.cell.name, name) })
    }

    /// `shown_as` gives a queue's AMQP name by its display name. One whose AMQP name is an OCID
    /// shares its display name already, as only OCI's clients can arrange.
    fn check_name(
        &self,
        queue: &WantedQueue,
        existing: Option<Existing<'_>>,
        shown_as: &HashMap<&str, &str>,
    ) -> Checked<()> {
        let display_name = &queue.own.settings.display_name;
        let is_kept = existing.is_some_and(|(it, _)| {
            it.settings.display_name == *display_name || !queue.own.place.has("display-name")
        });
        let is_renamed_here = |other: &str| self.cell.queues.iter().any(|it| it.name == other);
        let names = [existing.is_none().then_some(&queue.name), (!is_kept).then_some(display_name)];
        let taken = names.into_iter().flatten().find_map(|name| {
            shown_as.get_key_value(&**name).filter(|(_, other)| !is_renamed_here(other))
        });
        match taken.filter(|_| Ocid::parse(&queue.name).is_none()) {
            Some((name, other)) => Err(queue.own.place.flaw(format!(
                "the name {name:?} is in use, by the queue whose table is {other:?}; write that, or choose another name"
            ))),
            None => Ok(()),
        }
    }

    fn create_queue(&mut self, WantedQueue { name, own, primary, .. }: &'a WantedQueue) {
        self.note("create", "queue", name.clone(), Vec::new());
        self.steps
            .push(Step::CreateQueue { name: name.clone(), settings: own.settings.clone().into() });
        if primary.settings != GroupSettings::new(DEFAULT_PRIMARY_NAME) {
            self.steps
                .push(Step::SetPrimary { queue: name.clone(), settings: primary.settings.clone() });
        }
    }

    fn update_queue(
        &mut self,
        queue: &'a WantedQueue,
        primary: &GroupSettings,
        (info, groups): Existing<'_>,
    ) -> Checked<()> {
        let WantedQueue { name, own, primary: Wanted { place: primary_place, .. }, .. } = queue;
        let what = format!("the queue {name:?}");
        if !info.settings.declaration.survives_restart() {
            return Err(own.place.flaw(not_durable(&what)));
        }
        let mut settings = own.applied_to(&info.settings);
        // Groups that the file does not name stay, and so must what they need.
        let has_groups = groups.len() > 1 || !queue.groups.is_empty();
        let needs_groups =
            has_groups || primary.needs_groups() || settings.primary_options().is_some();
        if needs_groups && info.settings.primary_options().is_some() {
            settings.capabilities.clone_from(&info.settings.capabilities);
            settings.switch(
                Capability::LargeMessages,
                own.applied_to(&info.settings).capabilities.contains(&Capability::LargeMessages),
            );
        } else if needs_groups {
            settings.capabilities.retain(|it| *it == Capability::LargeMessages);
            settings.allow_groups(primary.max_deliveries);
        }
        let changed = compare(&info.settings, &settings, &what, &own.place)?;
        let old = &groups[0].settings;
        let in_primary = compare(old, primary, &what, primary_place)?;
        if info.settings.primary_options().is_some()
            && settings.primary_options().is_some()
            && let Some(maximum) = in_primary.iter().find(|it| it.key == MAX_DELIVERIES)
        {
            let message = fixed(maximum, &format!("the primary group of {what}"), "the queue");
            return Err(primary_place.flaw_at(MAX_DELIVERIES, message));
        }
        if !changed.is_empty() {
            self.note("update", "queue", name.clone(), changed);
            self.steps.push(Step::UpdateQueue { name: name.clone(), settings: settings.into() });
        }
        if !in_primary.is_empty() {
            self.note("update", "group", format!("{name}/{}", old.name), in_primary);
            self.steps.push(Step::SetPrimary { queue: name.clone(), settings: primary.clone() });
        }
        Ok(())
    }

    fn groups(
        &mut self,
        queue: &'a WantedQueue,
        primary_name: &str,
        existing: &[Arc<GroupInfo>],
        limits: &Limits,
    ) -> Checked<()> {
        let by_name: HashMap<_, _> =
            existing.iter().map(|group| (group.settings.name.to_lowercase(), group)).collect();
        let taken = primary_name.to_lowercase();
        if by_name.contains_key(&taken) {
            let message = format!(
                "the primary group of the queue {:?} cannot be named {:?}, since another group \
                 is; give it another name in its primary table",
                queue.name, primary_name
            );
            return Err(queue.primary.place.flaw_at("name", message));
        }
        let mut count = existing.len();
        for wanted @ Wanted { settings, place, .. } in &queue.groups {
            let folded = settings.name.to_lowercase();
            if folded == taken {
                return Err(name_is_taken(wanted));
            }
            let name = format!("{}/{}", queue.name, settings.name);
            if let Some(group) = by_name.get(&folded) {
                // These keys include the name, which may differ in case.
                let settings = wanted.applied_to(&group.settings);
                let changed = compare(&group.settings, &settings, &name, place)?;
                if !changed.is_empty() {
                    self.note("update", "group", name, changed).notes =
                        filter_warnings(&settings.filter);
                    self.steps.push(Step::UpdateGroup { id: group.id, settings });
                }
            } else {
                count += 1;
                let limit = Some(limits.max_groups_per_queue);
                check_quota(count, limit, "raise --max-groups-per-queue", place)?;
                self.note("create", "group", name, Vec::new()).notes =
                    filter_warnings(&settings.filter);
                self.steps.push(Step::CreateGroup {
                    queue: queue.name.clone(),
                    settings: settings.clone(),
                });
            }
        }
        Ok(())
    }

    fn exchange(
        &mut self,
        Wanted { settings, place, .. }: &'a Wanted<ExchangeInfo>,
        existing: Option<&ExchangeInfo>,
    ) -> Checked<()> {
        let what = format!("the exchange {:?}", settings.name);
        match existing {
            Some(existing) if !existing.durable => return Err(place.flaw(not_durable(&what))),
            Some(existing) => {
                let changed = compare(existing, settings, &what, place)?;
                if !changed.is_empty() {
                    self.note("update", "exchange", settings.name.clone(), changed);
                    self.steps.push(Step::SaveExchange(settings.clone()));
                }
            }
            None => {
                self.note("create", "exchange", settings.name.clone(), Vec::new());
                self.steps.push(Step::SaveExchange(settings.clone()));
            }
        }
        Ok(())
    }

    fn bind(&mut self, bind: &'a Bind) {
        self.changes.push(bound(&self.cell.name, bind));
        self.steps.push(Step::Bind(bind.clone()));
    }
}

pub(crate) fn bound(cell: &str, bind: &Bind) -> TopologyChange {
    let settings = keys::show_binding(bind).map(|(key, to)| SettingChange {
        key: key.into(),
        from: None,
        to: Some(to),
    });
    let name = format!("{} -> {}", bind.source, bind.destination);
    TopologyChange { settings: settings.collect(), ..change("create", "binding", cell, name) }
}

pub(crate) fn change(action: &str, kind: &str, cell: &str, name: String) -> TopologyChange {
    let (action, kind, cell) = (action.into(), kind.into(), cell.into());
    TopologyChange { action, kind, cell, name, settings: Vec::new(), notes: Vec::new() }
}

/// The settings that differ, none of which may be fixed.
fn compare<T: Settings + PartialEq>(
    old: &T,
    new: &T,
    what: &str,
    place: &Place,
) -> Checked<Vec<SettingChange>> {
    let mut differences = Vec::new();
    if old == new {
        return Ok(differences);
    }
    for key in T::TABLE {
        let difference = SettingChange {
            key: key.name.into(),
            from: keys::show(key, old),
            to: keys::show(key, new),
        };
        if difference.from == difference.to {
            continue;
        }
        if key.is_fixed {
            return Err(place.flaw_at(key.name, fixed(&difference, what, "it")));
        }
        differences.push(difference);
    }
    Ok(differences)
}

fn fixed(SettingChange { key, from, to }: &SettingChange, what: &str, owner: &str) -> String {
    let keep = from.as_ref().map_or(format!("leave {key} out"), |it| format!("write {key} = {it}"));
    let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("unset"));
    format!(
        "{key} is fixed at creation, so {what} cannot go from {from} to {to}; \
         {keep}, or delete {owner} and apply again"
    )
}

fn not_durable(what: &str) -> String {
    format!("{what} exists and is exclusive or transient; delete it, or choose another name")
}

fn check_quota(count: usize, limit: Option<usize>, remedy: &str, place: &Place) -> Checked<()> {
    match limit {
        Some(limit) if count > limit => {
            Err(place.flaw(format!("this is one more than the limit of {limit}; {remedy}")))
        }
        _ => Ok(()),
    }
}

fn check_binding(
    Wanted { settings: bind, place, .. }: &Wanted<Bind>,
    exchanges: &BTreeMap<&str, &ExchangeInfo>,
    queues: &BTreeMap<&str, ()>,
) -> Checked<()> {
    let source = find(exchanges, &bind.source, "exchange", "exchange", place)?;
    if bind.to_exchange {
        find(exchanges, &bind.destination, "exchange", "to-exchange", place)?;
    } else {
        find(queues, &bind.destination, "queue", "queue", place)?;
    }
    fanq_engine::check_binding(source, bind).map_err(|why| match source.routes_as() {
        ExchangeKind::Headers => {
            let rule = r#"x-match must be one of "all", "any", "all-with-x", "any-with-x""#;
            place.flaw_at(keys::ARGUMENTS, rule.to_owned())
        }
        _ => place.flaw_at("key", format!("{why}; it is the destination's weight")),
    })
}

fn find<T: Copy>(
    known: &BTreeMap<&str, T>,
    name: &str,
    kind: &str,
    key: &str,
    place: &Place,
) -> Checked<T> {
    known.get(name).copied().ok_or_else(|| {
        let remedy = match suggest(name, known.keys().copied()) {
            _ if name.is_empty() => format!("give the name of the {kind}"),
            Some(question) => question,
            None => format!("add a table for it under {kind}s, in the same cell"),
        };
        let cause = format!("there is no {kind} {name:?} to bind, in the file or on the server");
        place.flaw_at(key, format!("{cause}; {remedy}"))
    })
}

#[cfg(test)]
mod tests {
    use fanq_broker::Config;

    use super::*;
    use crate::Topology;

    #[test]
    fn too_many_exchanges_or_bindings_are_found_before_anything_changes() {
        let text = r#"
            exchanges = { a.type = "fanout", b.type = "fanout" }
            bindings = [{ exchange = "a", to-exchange = "b" }, { exchange = "b", to-exchange = "a" }]"#;
        let rules = fanq_model::settings::Rules { oci_limits: false, syntax: Default::default() };
        for (max_exchanges, max_bindings, fits) in [(2, 2, true), (1, 2, false), (2, 1, false)] {
            let limits = Limits { max_exchanges, max_bindings, ..Limits::default() };
            let topology =
                Topology::read(text, &Config { limits, ..Config::default() }, rules).unwrap();
            let plan = topology.cells[0].plan(&Catalog::of_new_cell());
            assert_eq!(plan.is_ok(), fits, "{max_exchanges} and {max_bindings}");
        }
    }
}
