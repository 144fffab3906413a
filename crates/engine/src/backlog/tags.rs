//! Which tags a consumer takes. The match is worked out once for each tag and consumer.

use std::sync::Arc;

use fanq_model::TagMatch;
use foldhash::HashSet;

use super::ready::Ready;
use crate::messages::class::Label;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TagRule {
    /// The tags that this consumer tag names, and untagged messages.
    NamedBy(Arc<str>),
    Only(Arc<[Label]>),
}

impl TagRule {
    pub(crate) fn takes(&self, tag: &str, mode: TagMatch) -> bool {
        match self {
            Self::NamedBy(consumer_tag) => names(consumer_tag, tag, mode),
            Self::Only(tags) => tags.iter().any(|listed| listed.as_deref() == Some(tag)),
        }
    }
}

fn names(consumer_tag: &str, tag: &str, mode: TagMatch) -> bool {
    if mode == TagMatch::Contains {
        return consumer_tag.contains(tag);
    }
    // Every start is tried, since occurrences can overlap and only a later one may be bounded.
    consumer_tag.char_indices().any(|(at, _)| {
        let (before, rest) = consumer_tag.split_at(at);
        let bounded = |after: &str| {
            !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
        };
        rest.strip_prefix(tag).is_some_and(bounded)
    })
}

/// The tags that a backlog has seen lately, in order of arrival, so that a consumer need only look
/// at those that are new to it.
#[derive(Debug, Default)]
pub(crate) struct SeenTags {
    in_order: Vec<Arc<str>>,
    known: HashSet<Arc<str>>,
    /// Rises when the list starts again.
    edition: u64,
}

impl SeenTags {
    /// `ready` already holds a message with `tag`.
    pub(crate) fn note(&mut self, tag: &Arc<str>, ready: &Ready) {
        const ALWAYS_KEPT: usize = 1024;
        if self.known.contains(tag) {
            return;
        }
        if self.in_order.len() < ALWAYS_KEPT + 2 * ready.tag_count() {
            self.in_order.push(Arc::clone(tag));
            self.known.insert(Arc::clone(tag));
        } else {
            self.in_order = ready.tags().map(|(tag, _)| Arc::clone(tag)).collect();
            self.known = self.in_order.iter().cloned().collect();
            self.edition += 1;
        }
    }
}

/// A rule, with its outcome for the tags seen so far.
#[derive(Clone, Debug)]
pub(crate) struct TagChoice {
    pub(crate) rule: TagRule,
    taken: Vec<Label>,
    looked_at: usize,
    basis: Option<(u64, TagMatch)>,
}

impl TagChoice {
    pub(crate) fn new(rule: TagRule) -> Self {
        Self { rule, taken: Vec::new(), looked_at: 0, basis: None }
    }

    pub(crate) fn taken_so_far(&self) -> Vec<Arc<str>> {
        self.taken.iter().flatten().cloned().collect()
    }

    #[inline]
    pub(crate) fn among(&mut self, seen: &SeenTags, mode: TagMatch) -> &[Label] {
        let consumer_tag = match &self.rule {
            TagRule::Only(tags) => return tags,
            TagRule::NamedBy(consumer_tag) => consumer_tag,
        };
        if self.basis.replace((seen.edition, mode)) != Some((seen.edition, mode)) {
            (self.taken, self.looked_at) = (vec![None], 0);
        }
        for tag in &seen.in_order[self.looked_at..] {
            if names(consumer_tag, tag, mode) {
                self.taken.push(Some(Arc::clone(tag)));
            }
        }
        self.looked_at = seen.in_order.len();
        &self.taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_tag_names_whole_words_or_any_part() {
        let cases = [
            ("tag1-9f2c", "tag1", true, true),
            ("tag10-9f2c", "tag1", false, true),
            ("ctag1.9f2c", "tag1", false, true),
            ("tag1,tag2.9f2c", "tag2", true, true),
            ("tag10 tag1", "tag1", true, true),
            ("xa-a-a", "a-a", true, true),
            ("order-created-9f2c", "order-created", true, true),
            ("über_é", "ber", false, true),
            ("über_é", "é", true, true),
            ("Tag1", "tag1", false, false),
        ];
        for (consumer_tag, tag, as_word, as_part) in cases {
            let named = TagMatch::ALL.map(|mode| names(consumer_tag, tag, mode));
            assert_eq!(named, [as_word, as_part], "{tag} in {consumer_tag}");
        }
    }
}
