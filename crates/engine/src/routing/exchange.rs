//! An exchange, and the index over its bindings that suits its kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_message::Head;
use fanq_model::{ExchangeInfo, ExchangeKind, QueueId, QueuePolicy};
use foldhash::HashMap;

use super::hashing::Destinations;
use super::headers::HeadersIndex;
use super::topic::TopicTrie;
use crate::rate::Rate;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Target {
    Queue(QueueId),
    Exchange(String),
}

/// All of it is its identity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Binding {
    pub(crate) target: Target,
    pub(crate) source: String,
    pub(crate) key: String,
    /// Table entries sorted by key, with integers of one width.
    pub(crate) arguments: Vec<u8>,
}

pub(crate) type Bindings = BTreeSet<Arc<Binding>>;

#[derive(Debug)]
enum Index {
    Direct(HashMap<Box<[u8]>, Bindings>),
    Fanout,
    Topic(TopicTrie),
    Headers(HeadersIndex),
    Hashing(Destinations),
}

#[derive(Debug)]
pub(crate) struct Exchange {
    pub(crate) info: Arc<ExchangeInfo>,
    /// Those of which it is the source.
    pub(crate) bindings: Bindings,
    index: Index,
    /// It tells the exchange from an earlier one of its name, until a restart.
    pub(crate) serial: u64,
    pub(crate) policy: Option<Arc<QueuePolicy>>,
    pub(crate) published: Rate,
    pub(crate) routed: Rate,
}

impl Exchange {
    pub(super) fn new(info: Arc<ExchangeInfo>, serial: u64) -> Self {
        let index = match info.routes_as() {
            ExchangeKind::Direct | ExchangeKind::Delayed => Index::Direct(HashMap::default()),
            ExchangeKind::Fanout => Index::Fanout,
            ExchangeKind::Topic => Index::Topic(TopicTrie::default()),
            ExchangeKind::Headers => Index::Headers(HeadersIndex::default()),
            ExchangeKind::ConsistentHash => Index::Hashing(Destinations::default()),
        };
        let (bindings, policy, published, routed) = Default::default();
        Self { info, bindings, index, serial, policy, published, routed }
    }

    pub(crate) fn alternate(&self) -> Option<&str> {
        self.info.alternate.as_deref().or_else(|| self.policy.as_ref()?.alternate_exchange())
    }

    pub(super) fn bind(&mut self, binding: &Arc<Binding>) {
        if !self.bindings.insert(Arc::clone(binding)) {
            return;
        }
        match &mut self.index {
            Index::Direct(by_key) => {
                by_key
                    .entry(binding.key.as_bytes().into())
                    .or_default()
                    .insert(Arc::clone(binding));
            }
            Index::Fanout => {}
            Index::Topic(trie) => trie.insert(binding),
            Index::Headers(index) => index.insert(binding),
            Index::Hashing(all) => all.refresh(&binding.target, &self.bindings),
        }
    }

    pub(super) fn unbind(&mut self, binding: &Binding) {
        self.bindings.remove(binding);
        match &mut self.index {
            Index::Direct(by_key) => _ = super::unlist(by_key, binding.key.as_bytes(), binding),
            Index::Fanout => {}
            Index::Topic(trie) => trie.remove(binding),
            Index::Headers(index) => index.remove(binding),
            Index::Hashing(all) => all.refresh(&binding.target, &self.bindings),
        }
    }

    /// Visits each binding that matches, perhaps more than once.
    #[inline]
    pub(super) fn matching<'a>(
        &'a self,
        keys: &[&[u8]],
        head: &Head<'_>,
        visit: &mut impl FnMut(&'a Binding),
    ) {
        let mut visit = |binding: &'a Arc<Binding>| visit(binding);
        match &self.index {
            Index::Direct(by_key) => {
                keys.iter().filter_map(|&key| by_key.get(key)).flatten().for_each(visit);
            }
            Index::Fanout => self.bindings.iter().for_each(visit),
            Index::Topic(trie) => keys.iter().for_each(|key| trie.matching(key, &mut visit)),
            Index::Headers(index) => index.matching(head.headers(), &mut visit),
            Index::Hashing(all) => all.pick(&self.info, head).into_iter().for_each(visit),
        }
    }
}
