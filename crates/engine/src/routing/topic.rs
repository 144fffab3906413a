//! Topic bindings as a tree of words. A key walks all the branches that fit it at once, so no
//! pattern, however many `#` it has, makes matching backtrack.

use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{Binding, Bindings, Target};

#[derive(Debug, Default)]
pub(super) struct TopicTrie {
    /// The bindings whose pattern ends here.
    bindings: Bindings,
    words: HashMap<Box<[u8]>, TopicTrie>,
    star: Option<Box<TopicTrie>>,
    hash: Option<Box<TopicTrie>>,
}

/// A node that the words so far lead to, and whether it is a `#`, which can take more of them.
type Reached<'a> = SmallVec<[(&'a TopicTrie, bool); 8]>;

fn words(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    key.split(|&byte| byte == b'.').filter(|_| !key.is_empty())
}

/// Whether a topic exchange would send this key along a binding with this pattern.
pub fn pattern_takes(pattern: &str, key: &str) -> bool {
    if !pattern.contains(['*', '#']) {
        return pattern == key;
    }
    let (source, arguments) = Default::default();
    let target = Target::Exchange(String::new());
    let (mut trie, mut is_taken) = (TopicTrie::default(), false);
    trie.insert(&Arc::new(Binding { target, source, key: pattern.into(), arguments }));
    trie.matching(key.as_bytes(), &mut |_| is_taken = true);
    is_taken
}

impl TopicTrie {
    pub(super) fn insert(&mut self, binding: &Arc<Binding>) {
        let end = words(binding.key.as_bytes()).fold(self, |node, word| match word {
            b"*" => node.star.get_or_insert_default(),
            b"#" => node.hash.get_or_insert_default(),
            _ => node.words.entry(word.into()).or_default(),
        });
        end.bindings.insert(Arc::clone(binding));
    }

    pub(super) fn remove(&mut self, binding: &Binding) {
        self.prune(&words(binding.key.as_bytes()).collect::<Vec<_>>(), binding);
    }

    /// Says whether nothing is left at or below this node.
    fn prune(&mut self, pattern: &[&[u8]], binding: &Binding) -> bool {
        match pattern {
            [] => _ = self.bindings.remove(binding),
            [b"*", rest @ ..] => _ = self.star.take_if(|child| child.prune(rest, binding)),
            [b"#", rest @ ..] => _ = self.hash.take_if(|child| child.prune(rest, binding)),
            [word, rest @ ..] => {
                if self.words.get_mut(*word).is_some_and(|child| child.prune(rest, binding)) {
                    self.words.remove(*word);
                }
            }
        }
        self.bindings.is_empty()
            && self.words.is_empty()
            && self.star.is_none()
            && self.hash.is_none()
    }

    /// Reaching a node reaches the `#` below it too, since that may take no word.
    fn enter<'a>(&'a self, reached: &mut Reached<'a>) {
        reached.push((self, false));
        let hashes = std::iter::successors(self.hash.as_deref(), |node| node.hash.as_deref());
        reached.extend(hashes.map(|node| (node, true)));
    }

    pub(super) fn matching<'a>(&'a self, key: &[u8], visit: &mut impl FnMut(&'a Arc<Binding>)) {
        let (mut reached, mut next) = (Reached::new(), Reached::new());
        self.enter(&mut reached);
        for word in words(key) {
            for (node, is_hash) in reached.drain(..) {
                for child in [node.words.get(word), node.star.as_deref()].into_iter().flatten() {
                    child.enter(&mut next);
                }
                if is_hash {
                    next.push((node, true));
                }
            }
            next.sort_unstable_by_key(|&(node, _)| std::ptr::from_ref(node));
            next.dedup_by_key(|&mut (node, _)| std::ptr::from_ref(node));
            std::mem::swap(&mut reached, &mut next);
        }
        reached.iter().flat_map(|(node, _)| &node.bindings).for_each(visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fanq_model::QueueId;
    use proptest::prelude::*;
    use std::collections::BTreeSet;

    fn by_definition(pattern: &[&[u8]], key: &[&[u8]]) -> bool {
        match (pattern, key) {
            ([b"#", rest @ ..], _) => (0..=key.len()).any(|skip| by_definition(rest, &key[skip..])),
            ([expected, rest @ ..], [word, more @ ..]) => {
                (*expected == b"*" || expected == word) && by_definition(rest, more)
            }
            _ => pattern.is_empty() && key.is_empty(),
        }
    }

    fn dotted() -> impl Strategy<Value = String> {
        let word = prop::sample::select(vec!["a", "b", "", "*", "#"]);
        prop::collection::vec(word, 0..5).prop_map(|words| words.join("."))
    }

    proptest! {
        #[test]
        fn the_tree_agrees_with_trying_each_pattern(
            patterns in prop::collection::btree_map(dotted(), any::<bool>(), 0..20),
            key in dotted(),
        ) {
            let binding = |key: &String| Arc::new(Binding {
                target: Target::Queue(QueueId(1)),
                source: "x".into(),
                key: key.clone(),
                arguments: Vec::new(),
            });
            let mut trie = TopicTrie::default();
            patterns.keys().for_each(|pattern| trie.insert(&binding(pattern)));
            patterns.iter().filter(|(_, kept)| !**kept).for_each(|(gone, _)| trie.remove(&binding(gone)));
            let mut found = BTreeSet::new();
            trie.matching(key.as_bytes(), &mut |binding| _ = found.insert(&binding.key));
            let key: Vec<_> = words(key.as_bytes()).collect();
            let fits = |pattern: &String| by_definition(&words(pattern.as_bytes()).collect::<Vec<_>>(), &key);
            let expected = patterns.iter().filter(|(pattern, kept)| **kept && fits(pattern));
            prop_assert_eq!(found, expected.map(|(pattern, _)| pattern).collect());
        }
    }
}
