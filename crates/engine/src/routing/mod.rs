//! Exchanges and bindings: which queues a message reaches.

mod exchange;
mod hashing;
mod headers;
mod topic;

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::Arc;

use fanq_message::Head;
use fanq_model::{ExchangeInfo, ExchangeKind, PolicyName, QueueId, QueuePolicies, Timestamp};
use foldhash::{HashMap, HashSet};
use smallvec::{SmallVec, smallvec};

use crate::format::codec::{BadRecord, Decoded};

pub(crate) use exchange::{Binding, Bindings, Exchange, Target};
pub(crate) use headers::canonical_arguments;
pub use topic::pattern_takes;

/// Refuses a binding that means nothing to an exchange of this kind.
pub(crate) fn check_terms(
    source: &ExchangeInfo,
    key: &str,
    arguments: &[u8],
) -> Result<(), String> {
    match source.routes_as() {
        ExchangeKind::Headers => headers::check_match_mode(arguments).map_err(Into::into),
        ExchangeKind::ConsistentHash => hashing::weight_of(key).map(drop),
        _ => Ok(()),
    }
}

const NO_EXCHANGE: BadRecord = BadRecord::Inconsistent("it names an exchange that does not exist");

/// The nameless default exchange is not among them: it has no bindings but the queues' names.
const BUILT_IN: [(&str, ExchangeKind, bool); 6] = [
    ("amq.direct", ExchangeKind::Direct, false),
    ("amq.fanout", ExchangeKind::Fanout, false),
    ("amq.topic", ExchangeKind::Topic, false),
    ("amq.headers", ExchangeKind::Headers, false),
    ("amq.match", ExchangeKind::Headers, false),
    ("amq.rabbitmq.trace", ExchangeKind::Topic, true),
];

/// Takes a binding out of one list of an index, and the list too if that empties it. Says whether
/// it was there.
fn unlist<K, Q>(lists: &mut HashMap<K, Bindings>, key: &Q, binding: &Binding) -> bool
where
    K: Borrow<Q> + Eq + Hash,
    Q: Eq + Hash + ?Sized,
{
    let Some(list) = lists.get_mut(key) else { return false };
    let was_listed = list.remove(binding);
    if list.is_empty() {
        lists.remove(key);
    }
    was_listed
}

#[derive(Debug)]
pub(crate) struct Routes {
    exchanges: HashMap<Box<[u8]>, Exchange>,
    by_target: HashMap<Target, Bindings>,
    binding_count: usize,
    /// It only counts.
    pub(crate) default: Exchange,
    last_serial: u64,
}

impl Default for Routes {
    fn default() -> Self {
        let mut routes = Self {
            exchanges: HashMap::default(),
            by_target: HashMap::default(),
            binding_count: 0,
            default: Exchange::new(ExchangeInfo::new("", ExchangeKind::Direct).into(), 0),
            last_serial: 0,
        };
        for (name, kind, internal) in BUILT_IN {
            let info = ExchangeInfo { internal, ..ExchangeInfo::new(name, kind) };
            routes.save(&info.into(), &QueuePolicies::default());
        }
        routes
    }
}

impl Routes {
    #[inline]
    pub(crate) fn exchange(&self, name: impl AsRef<[u8]>) -> Option<&Exchange> {
        self.exchanges.get(name.as_ref())
    }

    /// By name.
    pub(crate) fn exchanges(&self) -> Vec<&Exchange> {
        let mut all: Vec<_> = self.exchanges.values().collect();
        all.sort_unstable_by_key(|exchange| &exchange.info.name);
        all
    }

    /// Not counting the built-in ones.
    pub(crate) fn exchange_count(&self) -> usize {
        self.exchanges.len().saturating_sub(BUILT_IN.len())
    }

    pub(crate) fn binding_count(&self) -> usize {
        self.binding_count
    }

    pub(crate) fn bindings_to(&self, target: &Target) -> Bindings {
        self.by_target.get(target).cloned().unwrap_or_default()
    }

    pub(crate) fn save(&mut self, info: &Arc<ExchangeInfo>, policies: &QueuePolicies) {
        self.last_serial += 1;
        let entry = self.exchanges.entry(info.name.as_bytes().into());
        let exchange = entry.or_insert_with(|| Exchange::new(Arc::clone(info), self.last_serial));
        exchange.info = Arc::clone(info);
        exchange.policy = policies.of_exchange(&info.name).cloned();
    }

    /// After the policy of this name has changed.
    pub(crate) fn follow(&mut self, id: &PolicyName, policies: &QueuePolicies) {
        let changed = policies.0.get(id);
        for exchange in self.exchanges.values_mut() {
            let name = &exchange.info.name;
            if exchange.policy.as_ref().is_some_and(|it| it.id == *id)
                || changed.is_some_and(|it| it.pattern.is_found_in(name))
            {
                exchange.policy = policies.of_exchange(name).cloned();
            }
        }
    }

    /// Counts a publish that has reached so many queues.
    #[inline]
    pub(crate) fn count(&mut self, name: &[u8], queues: usize, now: Timestamp) {
        let named =
            if name.is_empty() { Some(&mut self.default) } else { self.exchanges.get_mut(name) };
        if let Some(exchange) = named {
            exchange.published.add(now, 1);
            exchange.routed.add(now, queues as u64);
        }
    }

    /// Its bindings have gone before.
    pub(crate) fn delete(&mut self, name: &str) -> Decoded<()> {
        self.exchanges.remove(name.as_bytes()).map(|_| ()).ok_or(NO_EXCHANGE)
    }

    pub(crate) fn bind(&mut self, binding: &Arc<Binding>) -> Decoded<()> {
        self.exchanges.get_mut(binding.source.as_bytes()).ok_or(NO_EXCHANGE)?.bind(binding);
        let listed = self.by_target.entry(binding.target.clone()).or_default();
        self.binding_count += usize::from(listed.insert(Arc::clone(binding)));
        Ok(())
    }

    pub(crate) fn unbind(&mut self, binding: &Binding) -> Decoded<()> {
        self.exchanges.get_mut(binding.source.as_bytes()).ok_or(NO_EXCHANGE)?.unbind(binding);
        self.binding_count -= usize::from(unlist(&mut self.by_target, &binding.target, binding));
        Ok(())
    }

    /// `queue_names` are the bindings of the default exchange.
    #[inline]
    pub(crate) fn route(
        &self,
        head: &Head<'_>,
        queue_names: &HashMap<Box<[u8]>, QueueId>,
        queues: &mut Vec<QueueId>,
    ) {
        self.walk(head, queue_names, |step| match step {
            WalkStep::Named(queue) => queues.push(queue),
            WalkStep::Matched(Binding { target: Target::Queue(queue), .. }) => queues.push(*queue),
            _ => {}
        });
        queues.sort_unstable();
        queues.dedup();
    }

    /// The one implementation of routing, for a publish and for a trial. A step may come twice.
    #[inline]
    pub(crate) fn walk<'a>(
        &'a self,
        head: &Head<'a>,
        queue_names: &HashMap<Box<[u8]>, QueueId>,
        mut take: impl FnMut(WalkStep<'a>),
    ) {
        let mut keys: SmallVec<[&[u8]; 4]> = SmallVec::new();
        head.routing_keys().for_each(|key| keys.push(key));
        let mut reached = Reached { in_order: smallvec![head.exchange], index: None };
        let mut visited = 0;
        while let Some(&name) = reached.in_order.get(visited) {
            visited += 1;
            take(WalkStep::Entered(name));
            if name.is_empty() {
                let named = |key: &&[u8]| queue_names.get(*key);
                keys.iter().filter_map(named).for_each(|&queue| take(WalkStep::Named(queue)));
                continue;
            }
            let Some(exchange) = self.exchanges.get(name) else { continue };
            let mut routed = false;
            exchange.matching(&keys, head, &mut |binding| {
                routed = true;
                take(WalkStep::Matched(binding));
                if let Target::Exchange(next) = &binding.target {
                    reached.add(next);
                }
            });
            // To RabbitMQ an empty name here is none, and not the default exchange.
            if !routed && let Some(alternate) = exchange.alternate().filter(|name| !name.is_empty())
            {
                take(WalkStep::Alternate(alternate));
                reached.add(alternate);
            }
        }
    }
}

/// All but the first are ways out of the exchange that was entered last.
pub(crate) enum WalkStep<'a> {
    /// It may not exist.
    Entered(&'a [u8]),
    /// By the default exchange.
    Named(QueueId),
    Matched(&'a Binding),
    Alternate(&'a str),
}

/// The exchanges that a message has come to. Each is visited once, which is what ends a cycle.
struct Reached<'a> {
    in_order: SmallVec<[&'a [u8]; 4]>,
    /// Made once they are many, since searching the list for each would take quadratic time.
    index: Option<HashSet<&'a [u8]>>,
}

impl<'a> Reached<'a> {
    fn add(&mut self, exchange: &'a str) {
        const FEW: usize = 16;
        let (Self { in_order, index }, name) = (self, exchange.as_bytes());
        let is_new = if in_order.len() < FEW {
            !in_order.contains(&name)
        } else {
            index.get_or_insert_with(|| in_order.iter().copied().collect()).insert(name)
        };
        if is_new {
            in_order.push(name);
        }
    }
}
