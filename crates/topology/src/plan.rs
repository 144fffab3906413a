//! Compares what a file wants of one cell with what the cell has.
//!
//! Invariant: a plan deletes nothing, and the engine refuses no step of a plan that was made from
//! its catalog, so a cell changes whole or not at all.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use fanq_engine::{
    Bind, Catalog, DEFAULT_PRIMARY_NAME, ExchangeInfo, ExchangeKind, GroupId, GroupInfo,
    GroupSettings, Limits, QueueInfo, QueueSettings,
};

use crate::keys::{self, Key, MAX_DELIVERIES, RETENTION};
use crate::mistake::{Checked, Place};
use crate::node::suggest;
use crate::read::{Wanted, WantedCell, WantedQueue, name_is_taken};
use crate::{arguments, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cell,
    Queue,
    Group,
    Exchange,
    Binding,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One line of a plan.
#[derive(Clone, Debug)]
pub struct Change {
    pub action: Action,
    pub kind: Kind,
    pub cell: String,
    /// A group's is `QUEUE/GROUP`, and a binding's is `SOURCE -> DESTINATION`.
    pub name: String,
    /// Of an update, or what tells a binding from its namesakes.
    pub settings: Vec<Difference>,
}

/// The values are TOML, and `None` where the setting is not given.
#[derive(Clone, Debug)]
pub struct Difference {
    pub key: &'static str,
    pub from: Option<String>,
    pub to: Option<String>,
}

pub(crate) enum Step<'a> {
    CreateQueue { name: &'a str, settings: Box<QueueSettings> },
    UpdateQueue { name: &'a str, settings: Box<QueueSettings> },
    SetPrimary { queue: &'a str, settings: GroupSettings },
    CreateGroup { queue: &'a str, settings: &'a GroupSettings },
    UpdateGroup { id: GroupId, settings: GroupSettings },
    CreateExchange(&'a ExchangeInfo),
    Bind(&'a Bind),
}

pub(crate) struct Plan<'a> {
    cell: &'a WantedCell,
    pub(crate) steps: Vec<Step<'a>>,
    pub(crate) changes: Vec<Change>,
}

type Existing<'a> = (&'a QueueInfo, &'a [Arc<GroupInfo>]);

impl<'a> Plan<'a> {
    pub(crate) fn make(cell: &'a WantedCell, has: &Catalog, limits: &Limits) -> Checked<Self> {
        let mut plan = Self { cell, steps: Vec::new(), changes: Vec::new() };
        let queues: BTreeMap<&str, Existing<'_>> =
            has.queues.iter().map(|(it, groups)| (&*it.name, (&**it, &groups[..]))).collect();
        let mut count = queues.len();
        for queue in &cell.queues {
            let existing = queues.get(&*queue.name).copied();
            let primary = match existing {
                Some((_, groups)) => queue.primary.applied_to(&groups[0].settings, keys::PRIMARY),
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

    fn note(&mut self, action: Action, kind: Kind, name: String, settings: Vec<Difference>) {
        self.changes.push(Change { action, kind, cell: self.cell.name.clone(), name, settings });
    }

    fn create_queue(&mut self, WantedQueue { name, own, primary, .. }: &'a WantedQueue) {
        self.note(Action::Create, Kind::Queue, name.clone(), Vec::new());
        self.steps.push(Step::CreateQueue { name, settings: own.settings.clone().into() });
        if primary.settings != GroupSettings::new(DEFAULT_PRIMARY_NAME) {
            self.steps.push(Step::SetPrimary { queue: name, settings: primary.settings.clone() });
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
        let mut settings = own.applied_to(&info.settings, keys::QUEUE);
        // Its default depends on what made the queue, so leaving it out asks for no change.
        if !own.place.has(RETENTION) {
            settings.retention = info.settings.retention;
        }
        // Groups that the file does not name stay, and so must what they need.
        let has_groups = groups.len() > 1 || !queue.groups.is_empty();
        if (has_groups || keys::needs_groups(primary)) && settings.primary_options().is_none() {
            keys::allow_groups(&mut settings, primary.max_deliveries);
        }
        let changed = compare(keys::QUEUE, &info.settings, &settings, &what, &own.place)?;
        let old = &groups[0].settings;
        let in_primary = compare(keys::PRIMARY, old, primary, &what, primary_place)?;
        if info.settings.primary_options().is_some()
            && settings.primary_options().is_some()
            && let Some(maximum) = in_primary.iter().find(|it| it.key == MAX_DELIVERIES)
        {
            let message = fixed(maximum, &format!("the primary group of {what}"), "the queue");
            return Err(primary_place.flaw_at(MAX_DELIVERIES, message));
        }
        if !changed.is_empty() {
            self.note(Action::Update, Kind::Queue, name.clone(), changed);
            self.steps.push(Step::UpdateQueue { name, settings: settings.into() });
        }
        if !in_primary.is_empty() {
            self.note(Action::Update, Kind::Group, format!("{name}/{}", old.name), in_primary);
            self.steps.push(Step::SetPrimary { queue: name, settings: primary.clone() });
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
                let settings = wanted.applied_to(&group.settings, keys::PRIMARY);
                let changed = compare(keys::PRIMARY, &group.settings, &settings, &name, place)?;
                if !changed.is_empty() {
                    self.note(Action::Update, Kind::Group, name, changed);
                    self.steps.push(Step::UpdateGroup { id: group.id, settings });
                }
            } else {
                count += 1;
                let limit = Some(limits.max_groups_per_queue);
                check_quota(count, limit, "raise --max-groups-per-queue", place)?;
                self.note(Action::Create, Kind::Group, name, Vec::new());
                self.steps.push(Step::CreateGroup { queue: &queue.name, settings });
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
            Some(existing) => _ = compare(keys::EXCHANGE, existing, settings, &what, place)?,
            None => {
                self.note(Action::Create, Kind::Exchange, settings.name.clone(), Vec::new());
                self.steps.push(Step::CreateExchange(settings));
            }
        }
        Ok(())
    }

    fn bind(&mut self, bind: &'a Bind) {
        let key = (!bind.key.is_empty()).then(|| ("key", text::string(&bind.key)));
        let given = key.into_iter().chain(arguments::show(&bind.arguments));
        let settings =
            given.map(|(key, to)| Difference { key, from: None, to: Some(to) }).collect();
        let name = format!("{} -> {}", bind.source, bind.destination);
        self.note(Action::Create, Kind::Binding, name, settings);
        self.steps.push(Step::Bind(bind));
    }
}

/// The settings that differ, none of which may be fixed.
fn compare<T: PartialEq>(
    keys: &[Key<T>],
    old: &T,
    new: &T,
    what: &str,
    place: &Place,
) -> Checked<Vec<Difference>> {
    let mut differences = Vec::new();
    if old == new {
        return Ok(differences);
    }
    for key in keys {
        let difference = Difference { key: key.name, from: (key.show)(old), to: (key.show)(new) };
        if difference.from == difference.to {
            continue;
        }
        if key.fixed {
            return Err(place.flaw_at(key.name, fixed(&difference, what, "it")));
        }
        differences.push(difference);
    }
    Ok(differences)
}

fn fixed(Difference { key, from, to }: &Difference, what: &str, owner: &str) -> String {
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
    if source.kind == ExchangeKind::Headers && !bind.has_valid_match_mode() {
        let rule = r#"x-match must be one of "all", "any", "all-with-x", "any-with-x""#;
        return Err(place.flaw_at(arguments::PLAIN, rule.to_owned()));
    }
    Ok(())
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
    use crate::{Rules, Topology};

    #[test]
    fn too_many_exchanges_or_bindings_are_found_before_anything_changes() {
        let text = r#"
            exchanges = { a.type = "fanout", b.type = "fanout" }
            bindings = [{ exchange = "a", to-exchange = "b" }, { exchange = "b", to-exchange = "a" }]"#;
        let topology = Topology::read(text, Rules::new(&Config::default(), 256)).unwrap();
        for (max_exchanges, max_bindings, fits) in [(2, 2, true), (1, 2, false), (2, 1, false)] {
            let limits = Limits { max_exchanges, max_bindings, ..Limits::default() };
            let plan = Plan::make(&topology.cells[0], &Catalog::of_new_cell(), &limits);
            assert_eq!(plan.is_ok(), fits, "{max_exchanges} and {max_bindings}");
        }
    }
}
