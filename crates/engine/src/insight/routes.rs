//! Where a message would be routed, and what would go with an exchange. Nothing is changed.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_message::Head;
use fanq_model::{ExchangeKind, QueueInfo};
use foldhash::{HashMap, HashSet};

use crate::engine::Engine;
use crate::routing::{Binding, Target, WalkStep};

/// An exchange that a message comes to, and the ways by which it leaves.
#[derive(Clone, Debug)]
pub struct RouteStop {
    /// Empty for the default exchange.
    pub exchange: String,
    /// `None` for the default exchange, and for an alternate that does not exist.
    pub kind: Option<ExchangeKind>,
    pub hops: Vec<Hop>,
}

#[derive(Clone, Debug)]
pub struct Hop {
    pub reason: HopReason,
    pub to: HopEnd,
}

#[derive(Clone, Debug)]
pub enum HopReason {
    QueueName,
    Binding { key: String, arguments: Vec<u8> },
    Alternate,
}

#[derive(Clone, Debug)]
pub enum HopEnd {
    Queue(Arc<QueueInfo>),
    Exchange(String),
}

/// What the deletion of an exchange takes with it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ExchangeRemoval {
    /// From and to each exchange that goes.
    pub bindings: usize,
    /// Other exchanges, which are deleted with their last binding.
    pub auto_deleted: usize,
    pub dependents: Dependents,
}

/// What sends messages to an exchange with no publisher to hear that they reach nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dependents {
    /// Those that have it as their dead-letter exchange.
    pub queues: usize,
    /// Those that have it as their alternate.
    pub exchanges: usize,
}

impl Engine {
    /// In the order in which a publish would come to them.
    pub fn try_route(&self, head: &Head<'_>) -> Vec<RouteStop> {
        let queue = |id| HopEnd::Queue(Arc::clone(&self.state.queues[&id].info));
        let mut stops = Vec::<RouteStop>::new();
        let (mut named, mut matched) = (HashSet::default(), HashSet::default());
        self.state.walk(head, |step| {
            let (reason, to) = match step {
                WalkStep::Entered(name) => {
                    let kind = self.state.routes.exchange(name).map(|it| it.info.kind);
                    let exchange = String::from_utf8_lossy(name).into();
                    return stops.push(RouteStop { exchange, kind, hops: Vec::new() });
                }
                WalkStep::Named(id) if named.insert(id) => (HopReason::QueueName, queue(id)),
                WalkStep::Matched(binding) if matched.insert(binding) => {
                    let Binding { key, arguments, target, .. } = binding.clone();
                    let to = match target {
                        Target::Queue(id) => queue(id),
                        Target::Exchange(name) => HopEnd::Exchange(name),
                    };
                    (HopReason::Binding { key, arguments }, to)
                }
                WalkStep::Alternate(name) => (HopReason::Alternate, HopEnd::Exchange(name.into())),
                WalkStep::Named(_) | WalkStep::Matched(_) => return,
            };
            stops.last_mut().expect("a walk begins by entering").hops.push(Hop { reason, to });
        });
        stops
    }

    pub fn exchange_removal(&self, name: &str) -> ExchangeRemoval {
        let routes = &self.state.routes;
        let (mut doomed, mut seen) = (vec![name.to_owned()], BTreeSet::from([name.to_owned()]));
        let (mut bindings, mut lost) = (BTreeSet::new(), HashMap::<String, usize>::default());
        while let Some(name) = doomed.pop() {
            bindings.extend(routes.exchange(&name).iter().flat_map(|it| &it.bindings).cloned());
            for binding in routes.bindings_to(&Target::Exchange(name)) {
                let lost = lost.entry(binding.source.clone()).or_default();
                *lost += 1;
                let source = routes.exchange(&binding.source);
                if source.is_some_and(|it| it.info.auto_delete && it.bindings.len() == *lost)
                    && seen.insert(binding.source.clone())
                {
                    doomed.push(binding.source.clone());
                }
                bindings.insert(binding);
            }
        }
        ExchangeRemoval {
            bindings: bindings.len(),
            auto_deleted: seen.len() - 1,
            dependents: self.dependents(|it| seen.contains(it)),
        }
    }

    pub fn dependents(&self, is_meant: impl Fn(&str) -> bool) -> Dependents {
        let dead_letters_there = |it: &&Arc<QueueInfo>| {
            it.settings.declaration.dead_letter_exchange.as_deref().is_some_and(&is_meant)
        };
        let alternates = self.state.routes.exchanges().into_iter().filter_map(|it| it.alternate());
        Dependents {
            queues: self.queues().filter(dead_letters_there).count(),
            exchanges: alternates.filter(|name| is_meant(name)).count(),
        }
    }
}
