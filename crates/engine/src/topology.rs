//! Exchanges and bindings for callers that have no session, under the same rules as a declare.

use std::sync::Arc;

use crate::engine::Engine;
use crate::routing::{ExchangeInfo, Target};
use crate::sessions::{Bind, Fault};

impl Engine {
    /// By name, the built-in ones included.
    pub fn exchanges(&self) -> Vec<Arc<ExchangeInfo>> {
        self.state.routes.exchanges().into_iter().map(|it| Arc::clone(&it.info)).collect()
    }

    /// By source. Their arguments are sorted by key.
    pub fn bindings(&self) -> Vec<Bind> {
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

    /// Creates the exchange, unless an equivalent one exists.
    pub fn ensure_exchange(&mut self, info: ExchangeInfo) -> Result<(), Box<Fault>> {
        self.declare_exchange(info)
    }

    /// Creates the binding, unless it exists. An exclusive queue cannot be bound from here.
    pub fn ensure_binding(&mut self, bind: Bind) -> Result<(), Box<Fault>> {
        self.bind(None, bind)
    }
}
