//! Reading and changing all of a cell's queues, groups, exchanges and bindings at once, for a topology.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_access::{Caller, Operation as Need, Target};
use fanq_broker::{Cell, CellError};
use fanq_cluster::{Cluster, ClusterError};
use fanq_engine::{Catalog, DeclareQueue, Engine, PolicyChange, Refusal};
use fanq_model::{
    Bind, CellSettings, Declaration, ExchangeInfo, GroupId, GroupSettings, QueueInfo, QueueSettings,
};

use crate::change::log_change;
use crate::exchanges::change_exchange;
use crate::queues::noting_change;
use crate::{Error, Result, Service, describe_change};

/// A topology can change any of these, and its dead-letter exchanges publish.
const APPLYING: &[Need] = &[
    Need::CreateCell,
    Need::ChangeExchange,
    Need::BindQueue,
    Need::CreateQueue,
    Need::UpdateQueue,
    Need::ChangeQueueCompartment,
    Need::CreateConsumerGroup,
    Need::UpdateConsumerGroup,
    Need::PutMessages,
    Need::ChangeQueuePolicy,
    Need::ChangeOperatorPolicy,
];

/// Queues go by their AMQP names.
#[derive(Clone)]
pub enum CatalogStep {
    CreateQueue {
        name: String,
        settings: Box<QueueSettings>,
    },
    UpdateQueue {
        name: String,
        settings: Box<QueueSettings>,
    },
    SetPrimary {
        queue: String,
        settings: GroupSettings,
    },
    CreateGroup {
        queue: String,
        settings: GroupSettings,
    },
    UpdateGroup {
        id: GroupId,
        settings: GroupSettings,
    },
    SaveExchange(ExchangeInfo),
    /// Its type has been settled.
    Declare(Box<DeclareQueue>),
    SetCell(CellSettings),
    SetPolicies(Vec<PolicyChange>),
    Bind(Bind),
}

/// The right to apply a topology. The default is the server's own, for its configuration.
#[derive(Clone, Default)]
pub struct Applier {
    user: Option<String>,
    /// Whether a change may remove stored messages.
    is_confirmed: bool,
}

impl Service {
    pub fn authorize_export(caller: &Caller) -> Result<()> {
        let needs = [Need::GetCell, Need::GetQueue, Need::GetConsumerGroup, Need::ListQueues];
        Ok(needs.into_iter().try_for_each(|need| caller.check(need, &Target::everything()))?)
    }
}

impl Applier {
    pub fn of(caller: &Caller, is_confirmed: bool) -> Result<Self> {
        let mut needs = APPLYING.iter().chain(is_confirmed.then_some(&Need::PurgeQueue));
        needs.try_for_each(|&need| caller.check(need, &Target::everything()))?;
        Ok(Self { user: caller.name().map(Into::into), is_confirmed })
    }

    pub async fn catalog(&self, cell: &Cell) -> Result<Catalog> {
        Ok(cell.run(|engine| engine.catalog()).await?)
    }

    /// Sentences on what `steps` would do to stored messages, by the name of the queue, and for the
    /// policies under the empty name. Unless it is a dry run, it refuses what `change` would.
    pub async fn foresee(
        &self,
        cell: &Cell,
        steps: Vec<CatalogStep>,
        is_dry_run: bool,
    ) -> Result<BTreeMap<String, Vec<String>>> {
        let may_remove = self.is_confirmed || is_dry_run;
        cell.run(move |engine| foresee(engine, &steps, may_remove)).await?
    }

    /// Takes the steps that `plan` makes of the catalog, in one turn, so that no other client comes
    /// between the two. The engine must refuse none of them.
    pub async fn change<T: Send + 'static>(
        &self,
        cell: &Cell,
        plan: impl FnOnce(&Catalog) -> Result<(Vec<CatalogStep>, T)> + Send + 'static,
    ) -> Result<T> {
        let may_remove = self.is_confirmed;
        let turn = move |engine: &mut Engine| {
            let (steps, outcome) = plan(&engine.catalog())?;
            foresee(engine, &steps, may_remove)?;
            steps.into_iter().try_for_each(|step| take(engine, step)).map(|()| outcome)
        };
        cell.run(turn).await?
    }

    /// Says whether it made the cell, which nodes that start together may all try to.
    pub async fn create_cell(&self, cluster: &Cluster, name: &str) -> Result<bool> {
        match cluster.create_cell(name, None).await {
            Err(ClusterError::Cell(CellError::Exists(_))) => Ok(false),
            made => Ok(made.map(|()| true)?),
        }
    }

    pub fn log(&self, operation: &str, cell: &str, name: &str) {
        log_change(self.user.as_deref(), operation, cell, Some(name));
    }
}

fn named(engine: &Engine, name: &str) -> Result<Arc<QueueInfo>> {
    Ok(engine.queue_named(name).cloned().ok_or(Refusal::NoQueue)?)
}

fn foresee(
    engine: &Engine,
    steps: &[CatalogStep],
    may_remove: bool,
) -> Result<BTreeMap<String, Vec<String>>> {
    let (mut notes, mut updates) = (BTreeMap::new(), BTreeMap::new());
    for step in steps {
        if let CatalogStep::UpdateQueue { name, settings } = step {
            let old = named(engine, name)?;
            let new = noting_change(&old.settings.own(), QueueSettings::clone(settings));
            let impact = engine.impact_of(old.id, &new)?;
            updates.insert(old.id, new);
            if impact.removed() > 0 && !may_remove {
                return Err(Error::Unconfirmed(name.clone(), impact));
            }
            notes.insert(name.clone(), describe_change(&old.settings.own(), settings, &impact));
        }
    }
    // A policy and a queue's change may each be harmless, and remove messages together.
    for step in steps {
        if let CatalogStep::SetPolicies(changes) = step {
            notes.insert(
                String::new(),
                crate::policies::foresee(engine, changes, &updates, may_remove)?,
            );
        }
    }
    Ok(notes)
}

fn take(engine: &mut Engine, step: CatalogStep) -> Result<()> {
    match step {
        CatalogStep::CreateQueue { name, settings } => {
            _ = engine.create_named_queue(&name, *settings)?
        }
        CatalogStep::UpdateQueue { name, settings } => {
            let old = named(engine, &name)?;
            let route = |it: &Declaration| {
                (it.dead_letter_exchange.clone(), it.dead_letter_routing_key.clone())
            };
            let is_rerouted =
                route(&old.settings.own().declaration) != route(&settings.declaration);
            engine.update_queue(old.id, noting_change(&old.settings.own(), *settings))?;
            if is_rerouted {
                engine.lend_rights(old.id, None);
            }
        }
        CatalogStep::SetPrimary { queue, settings } => {
            // Adding or removing the queue's capability may have done it already.
            let id = named(engine, &queue)?.id.primary();
            if engine.group(id)?.settings != settings {
                engine.update_group(id, settings)?;
            }
        }
        CatalogStep::CreateGroup { queue, settings } => {
            _ = engine.create_group(named(engine, &queue)?.id, settings)?
        }
        CatalogStep::UpdateGroup { id, settings } => engine.update_group(id, settings)?,
        CatalogStep::SaveExchange(info) => match engine.exchange(&info.name).cloned() {
            Some(old) => change_exchange(engine, &old, info)?,
            None => engine.save_exchange(info)?,
        },
        CatalogStep::Declare(declare) => _ = engine.create_as_declared(&declare)?,
        CatalogStep::SetCell(settings) => engine.set_cell_settings(settings),
        CatalogStep::SetPolicies(changes) => engine.change_policies(&changes),
        CatalogStep::Bind(bind) => _ = engine.set_binding(bind, true)?,
    }
    Ok(())
}
