//! An exchange, and the index over its bindings that suits its kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use fanq_message::Table;
use fanq_model::{ExchangeInfo, ExchangeKind, QueueId};
use foldhash::HashMap;

use super::headers::HeadersIndex;
use super::topic::TopicTrie;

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
}

#[derive(Debug)]
pub(crate) struct Exchange {
    pub(crate) info: Arc<ExchangeInfo>,
    /// Those of which it is the source.
    pub(crate) bindings: Bindings,
    index: Index,
}

impl Exchange {
    pub(super) fn new(info: Arc<ExchangeInfo>) -> Self {
        let index = match info.kind {
            ExchangeKind::Direct => Index::Direct(HashMap::default()),
            ExchangeKind::Fanout => Index::Fanout,
            ExchangeKind::Topic => Index::Topic(TopicTrie::default()),
            ExchangeKind::Headers => Index::Headers(HeadersIndex::default()),
        };
        Self { info, bindings: Bindings::new(), index }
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
        }
    }

    pub(super) fn unbind(&mut self, binding: &Binding) {
        self.bindings.remove(binding);
        match &mut self.index {
            Index::Direct(by_key) => _ = super::unlist(by_key, binding.key.as_bytes(), binding),
            Index::Fanout => {}
            Index::Topic(trie) => trie.remove(binding),
            Index::Headers(index) => index.remove(binding),
        }
    }

    /// Visits the target of each binding that matches, perhaps more than once.
    #[inline]
    pub(super) fn matching<'a>(
        &'a self,
        keys: &[&[u8]],
        headers: Table<'_>,
        visit: &mut impl FnMut(&'a Target),
    ) {
        let mut visit = |binding: &'a Arc<Binding>| visit(&binding.target);
        match &self.index {
            Index::Direct(by_key) => {
                keys.iter().filter_map(|&key| by_key.get(key)).flatten().for_each(visit);
            }
            Index::Fanout => self.bindings.iter().for_each(visit),
            Index::Topic(trie) => keys.iter().for_each(|key| trie.matching(key, &mut visit)),
            Index::Headers(index) => index.matching(headers, &mut visit),
        }
    }
}
