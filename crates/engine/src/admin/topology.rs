//! A cell's queues, exchanges and bindings for callers that have no session, under the same rules
//! as a declare.

use std::sync::Arc;

use fanq_model::{Bind, ExchangeInfo, GroupInfo, QueueId, QueueInfo, QueueSettings};

use crate::engine::Engine;
use crate::record::Record;
use crate::refusal::Refusal;
use crate::routing::{Routes, Target, canonical_arguments, check_match_mode};
use crate::sessions::Fault;

/// All that a cell has besides messages and consumers.
pub struct Catalog {
    /// Each with its groups, the primary first.
    pub queues: Vec<(Arc<QueueInfo>, Vec<Arc<GroupInfo>>)>,
    /// By name, the built-in ones included.
    pub exchanges: Vec<Arc<ExchangeInfo>>,
    pub bindings: Vec<Bind>,
}

impl Catalog {
    pub fn of_new_cell() -> Self {
        Self { queues: Vec::new(), exchanges: exchanges(&Routes::default()), bindings: Vec::new() }
    }
}

fn exchanges(routes: &Routes) -> Vec<Arc<ExchangeInfo>> {
    routes.exchanges().into_iter().map(|it| Arc::clone(&it.info)).collect()
}

/// As a catalog would list it.
pub fn canonical_binding(bind: Bind) -> Bind {
    Bind { arguments: canonical_arguments(&bind.arguments), ..bind }
}

/// A headers exchange refuses it otherwise.
pub fn has_valid_match_mode(bind: &Bind) -> bool {
    check_match_mode(&bind.arguments).is_ok()
}

impl Engine {
    pub fn catalog(&self) -> Catalog {
        let groups = |id| self.groups_of(id).into_iter().flatten().cloned().collect();
        let queues = self.queues().map(|queue| (Arc::clone(queue), groups(queue.id))).collect();
        Catalog { queues, exchanges: exchanges(&self.state.routes), bindings: self.bindings() }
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

    /// By source. Their arguments are sorted by key.
    fn bindings(&self) -> Vec<Bind> {
        let bindings = self.state.routes.exchanges().into_iter().flat_map(|it| &it.bindings);
        let named = bindings.map(|binding| {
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
