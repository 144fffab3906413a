//! Compares one virtual host of a definitions file with its cell. A queue or an exchange that exists
//! stays as it is, as on RabbitMQ.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fanq_broker::Broker;
use fanq_engine::{Catalog, DeclareQueue, amqp_name, check_binding};
use fanq_model::text::quoted;
use fanq_model::{Bind, CellSettings, ExchangeInfo, Limits, PolicyName, QueuePolicy};
use fanq_service::CatalogStep;

use super::read::HostChange;
use crate::apply::{KEEP, Part, Planned};
use crate::mistake::Mistake;
use crate::plan::{bound, change};
use crate::policies;

pub(super) struct WantedHost {
    pub(super) name: String,
    limits: Limits,
    /// `None` if the file only mentions it, and so cannot create it.
    pub(super) settings: Option<HostChange>,
    pub(super) policies: BTreeMap<PolicyName, Arc<QueuePolicy>>,
    pub(super) exchanges: Vec<ExchangeInfo>,
    pub(super) queues: Vec<DeclareQueue>,
    pub(super) bindings: Vec<Bind>,
}

impl WantedHost {
    pub(super) fn new(name: &str, limits: Limits) -> Self {
        let (settings, policies, exchanges, queues, bindings) = Default::default();
        Self { name: name.into(), limits, settings, policies, exchanges, queues, bindings }
    }

    fn mistake(&self, why: &str) -> Mistake {
        Mistake::new(format!("in vhost {}: {why}", quoted(&self.name)))
    }

    fn check_limit(&self, count: usize, limit: Option<usize>, what: &str) -> Result<(), Mistake> {
        let passed = limit.filter(|&limit| count > limit);
        passed.map_or(Ok(()), |limit| {
            Err(self.mistake(&format!("there would be {count} {what}, and the limit is {limit}")))
        })
    }
}

impl Part for WantedHost {
    fn cell(&self) -> &str {
        &self.name
    }

    fn check_new(&self, others: usize) -> Result<(), Mistake> {
        match self.settings {
            Some(_) => Broker::check_new_cell(&self.name, others)
                .map_err(|it| self.mistake(&it.to_string())),
            None => Err(Mistake::new(format!(
                "Please create virtual host {} prior to importing definitions.",
                quoted(&self.name)
            ))),
        }
    }

    fn plan(&self, has: &Catalog) -> Result<Planned, Mistake> {
        let (cell, mut settings) = (&*self.name, CellSettings::clone(&has.settings));
        self.settings.iter().for_each(|it| it.make(&mut settings));
        let wanted = Vec::from_iter(self.policies.values().cloned());
        let (mut steps, mut changes) =
            policies::plan((cell, has), &settings, &wanted).map_err(|it| self.mistake(&it))?;
        let kept = |kind, name: &str| {
            let mut kept = change(KEEP, kind, cell, name.into());
            kept.notes.push("It exists with other settings, and stays as it is.".into());
            kept
        };

        let mut exchanges =
            HashMap::<_, _>::from_iter(has.exchanges.iter().map(|it| (&*it.name, &**it)));
        for info in &self.exchanges {
            let essence = |it: &ExchangeInfo| {
                (it.kind, it.durable, it.auto_delete, it.internal, it.shown_arguments())
            };
            match exchanges.get(&*info.name) {
                Some(existing) => changes.extend(
                    (essence(existing) != essence(info)).then(|| kept("exchange", &info.name)),
                ),
                None => {
                    exchanges.insert(&info.name, info);
                    changes.push(change("create", "exchange", cell, info.name.clone()));
                    steps.push(CatalogStep::SaveExchange(info.clone()));
                }
            }
        }
        let built_in = Catalog::of_new_cell().exchanges.len();
        self.check_limit(exchanges.len() - built_in, Some(self.limits.max_exchanges), "exchanges")?;

        let mut queues = HashMap::<_, _>::from_iter(
            has.queues.iter().map(|(it, _)| (&*it.name, it.settings.declaration.clone())),
        );
        let shown =
            HashSet::<_>::from_iter(has.queues.iter().map(|(it, _)| &it.settings.display_name));
        let groups = HashSet::<_>::from_iter(
            has.queues
                .iter()
                .flat_map(|(queue, groups)| groups.iter().map(|group| amqp_name(queue, group))),
        );
        for declare @ DeclareQueue { name, .. } in &self.queues {
            let declare =
                declare.clone().typed_in(&settings, cell).map_err(|it| self.mistake(&it.detail))?;
            match queues.get(&**name) {
                Some(existing) => {
                    changes.extend((*existing != declare.declaration).then(|| kept("queue", name)))
                }
                None if groups.contains(name) => {
                    return Err(self.mistake(&format!(
                        "{} names a consumer group; give the queue another name",
                        quoted(name)
                    )));
                }
                None if shown.contains(name) => {
                    return Err(self.mistake(&format!(
                        "a queue has been renamed to {}; rename it again",
                        quoted(name)
                    )));
                }
                None => {
                    queues.insert(name, declare.declaration.clone());
                    changes.push(change("create", "queue", cell, name.clone()));
                    steps.push(CatalogStep::Declare(declare.into()));
                }
            }
        }
        self.check_limit(queues.len(), self.limits.max_queues, "queues")?;

        let mut known = HashSet::<_>::from_iter(&has.bindings);
        for bind in self.bindings.iter().filter(|it| known.insert(it)) {
            let missing = |kind, name| {
                self.mistake(&format!(
                    "there is no {kind} {} to bind, in the file or on the server",
                    quoted(name)
                ))
            };
            let source =
                exchanges.get(&*bind.source).ok_or_else(|| missing("exchange", &bind.source))?;
            match bind.to_exchange {
                true if !exchanges.contains_key(&*bind.destination) => {
                    return Err(missing("exchange", &bind.destination));
                }
                false if queues.get(&*bind.destination).is_none_or(|it| it.exclusive) => {
                    return Err(missing("queue", &bind.destination));
                }
                _ => check_binding(source, bind).map_err(|why| self.mistake(&why))?,
            }
            changes.push(bound(cell, bind));
            steps.push(CatalogStep::Bind(bind.clone()));
        }
        self.check_limit(known.len(), Some(self.limits.max_bindings), "bindings")?;
        Ok((steps, changes))
    }
}
