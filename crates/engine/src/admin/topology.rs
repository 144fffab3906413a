//! A cell's queues, exchanges and bindings for callers that have no session, under the same rules
//! as a declare.

use std::sync::Arc;

use fanq_model::{
    Bind, CellSettings, ExchangeInfo, GroupInfo, QueueId, QueueInfo, QueuePolicies, QueueSettings,
};

use crate::engine::Engine;
use crate::record::Record;
use crate::refusal::Refusal;
use crate::routing::{Exchange, Routes, Target, canonical_arguments, check_terms};
use crate::sessions::{DeclareQueue, Fault};

/// All that a cell has besides messages and consumers.
pub struct Catalog {
    pub settings: Arc<CellSettings>,
    pub policies: QueuePolicies,
    /// Each with its own settings, as they would be without policies, and its groups, the primary first.
    pub queues: Vec<(Arc<QueueInfo>, Vec<Arc<GroupInfo>>)>,
    /// By name, the built-in ones included.
    pub exchanges: Vec<Arc<ExchangeInfo>>,
    pub bindings: Vec<Bind>,
}

impl Catalog {
    pub fn of_new_cell() -> Self {
        let (settings, policies, queues, bindings) = Default::default();
        Self { settings, policies, queues, exchanges: exchanges(&Routes::default()), bindings }
    }
}

fn exchanges(routes: &Routes) -> Vec<Arc<ExchangeInfo>> {
    routes.exchanges().into_iter().map(|it| Arc::clone(&it.info)).collect()
}

/// As a catalog would list it.
pub fn canonical_binding(bind: Bind) -> Bind {
    Bind { arguments: canonical_arguments(&bind.arguments), ..bind }
}

/// Refuses what `source` would, and says why.
pub fn check_binding(source: &ExchangeInfo, bind: &Bind) -> Result<(), String> {
    check_terms(source, &bind.key, &bind.arguments)
}

/// Which bindings are wanted.
#[derive(Clone, Debug)]
pub enum BindingEnd {
    Any,
    From(String),
    ToQueue(String),
    ToExchange(String),
}

impl Engine {
    pub fn catalog(&self) -> Catalog {
        let groups = |id| self.groups_of(id).into_iter().flatten().cloned().collect();
        let own = |queue: &Arc<QueueInfo>| match queue.settings.applied.names().next() {
            Some(_) => {
                QueueInfo { settings: queue.settings.own(), ..QueueInfo::clone(queue) }.into()
            }
            None => Arc::clone(queue),
        };
        Catalog {
            settings: Arc::clone(&self.state.settings),
            policies: self.state.policies.clone(),
            queues: self.queues().map(|queue| (own(queue), groups(queue.id))).collect(),
            exchanges: exchanges(&self.state.routes),
            bindings: self.bindings(&BindingEnd::Any),
        }
    }

    /// As a client's declare would, for a name that is free. Its type has been settled.
    pub fn create_as_declared(&mut self, declare: &DeclareQueue) -> Result<QueueId, Refusal> {
        self.create_queue(self.declared_settings(declare))
    }

    /// Under a name that is free, which need not be its display name. It gets no default tag header.
    pub fn create_named_queue(
        &mut self,
        name: &str,
        settings: QueueSettings,
    ) -> Result<QueueId, Refusal> {
        let id = self.create_queue(QueueSettings {
            display_name: name.to_owned(),
            tag_header: Some(settings.tag_header.clone().unwrap_or_default()),
            ..settings.clone()
        })?;
        if settings.display_name != name {
            self.update_queue(id, settings)?;
        }
        Ok(id)
    }

    pub fn exchange(&self, name: &str) -> Option<&Arc<ExchangeInfo>> {
        self.state.routes.exchange(name).map(|exchange| &exchange.info)
    }

    /// Their arguments are sorted by key.
    pub fn bindings(&self, end: &BindingEnd) -> Vec<Bind> {
        let routes = &self.state.routes;
        let from = |it: &Exchange| Vec::from_iter(it.bindings.iter().cloned());
        let to = |target| Vec::from_iter(routes.bindings_to(&target));
        let bindings = match end {
            BindingEnd::Any => Some(routes.exchanges().into_iter().flat_map(from).collect()),
            BindingEnd::From(name) => routes.exchange(name).map(from),
            BindingEnd::ToQueue(name) => self.queue_named(name).map(|it| to(Target::Queue(it.id))),
            BindingEnd::ToExchange(name) => Some(to(Target::Exchange(name.clone()))),
        };
        let named = bindings.into_iter().flatten().map(|binding| {
            let (destination, to_exchange) = match &binding.target {
                Target::Queue(queue) => (self.state.queues[queue].info.name.clone(), false),
                Target::Exchange(name) => (name.clone(), true),
            };
            let (source, key) = (binding.source.clone(), binding.key.clone());
            Bind { source, destination, to_exchange, key, arguments: binding.arguments.clone() }
        });
        named.collect()
    }

    /// Creates the exchange, or changes the one of its name, whose fixed settings it must keep.
    pub fn save_exchange(&mut self, info: ExchangeInfo) -> Result<(), Box<Fault>> {
        if self.exchange(&info.name).is_none() {
            return self.declare_exchange(None, info);
        }
        self.commit(&Record::ExchangeSaved(info.into()));
        Ok(())
    }

    /// With its bindings.
    pub fn remove_exchange(&mut self, name: &str) -> Result<(), Box<Fault>> {
        self.delete_exchange(None, name, false)
    }

    /// Says whether that changed anything. An exclusive queue's bindings cannot be changed from here.
    pub fn set_binding(&mut self, bind: Bind, is_bound: bool) -> Result<bool, Box<Fault>> {
        let before = self.state.routes.binding_count();
        if is_bound { self.bind(None, bind) } else { self.unbind(None, bind) }?;
        Ok(self.state.routes.binding_count() != before)
    }
}
