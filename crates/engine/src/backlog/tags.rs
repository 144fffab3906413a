//! Which tags each subscriber takes, and how many take each tag.
//!
//! A consumer tag is never compared with every tag, nor a tag with every consumer. A new consumer
//! looks up the parts of its tag, and a new tag is looked up among the consumer tags' suffixes.
//!
//! Invariant: a subscriber has every ready tag that it names, and every tag that another has by naming it.

use fanq_model::TagMatch;
use foldhash::{HashMap, HashSet};

use crate::SubscriberId;
use crate::backlog::consumers::{Consumer, Interest};
use crate::backlog::{Arc, BTreeSet, Backlog, Consumers};
use crate::messages::Messages;
use crate::messages::name::{Label, Name, label};

/// No text holds it. It stands where a word may end, so that a word is a prefix of what it starts.
const WORD_END: u8 = 0xff;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TagRule {
    /// The tags that this consumer tag names, and untagged messages.
    NamedBy(Arc<str>),
    Only(Arc<[Label]>),
}

#[derive(Clone, Copy, Debug, Default)]
struct Claimants {
    naming: usize,
    listing: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Claims {
    by_subscriber: HashMap<SubscriberId, (TagRule, Vec<Label>)>,
    by_tag: HashMap<Name, Claimants>,
    /// Of each consumer tag, from every place at which a tag may start.
    suffixes: BTreeSet<(Vec<u8>, SubscriberId)>,
    longest_tag: usize,
}

/// The places in a consumer tag at which a tag may start.
fn starts(text: &str, mode: TagMatch) -> impl Iterator<Item = usize> {
    let places = text.char_indices().map(|(at, _)| at);
    places.filter(move |&at| {
        mode == TagMatch::Contains || !text[..at].ends_with(char::is_alphanumeric)
    })
}

fn parts(text: &str, mode: TagMatch, max_bytes: usize) -> impl Iterator<Item = &str> {
    let may_end = move |at: usize| {
        mode == TagMatch::Contains || !text[at..].starts_with(char::is_alphanumeric)
    };
    starts(text, mode).flat_map(move |start| {
        let ends = (start + 1..=text.len().min(start + max_bytes))
            .filter(move |&end| text.is_char_boundary(end) && may_end(end));
        ends.map(move |end| &text[start..end])
    })
}

/// A consumer tag names a tag if the tag's key starts the key of one of its suffixes.
fn key(text: &str, mode: TagMatch) -> Vec<u8> {
    let mut key = Vec::with_capacity(text.len() + 4);
    for character in text.chars() {
        key.extend((mode == TagMatch::Word && !character.is_alphanumeric()).then_some(WORD_END));
        key.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
    key.extend((mode == TagMatch::Word).then_some(WORD_END));
    key
}

fn suffixes(rule: &TagRule, mode: Option<TagMatch>) -> Vec<Vec<u8>> {
    match (rule, mode) {
        (TagRule::NamedBy(text), Some(mode)) => {
            starts(text, mode).map(|at| key(&text[at..], mode)).collect()
        }
        _ => Vec::new(),
    }
}

impl Claims {
    pub(crate) fn len(&self) -> usize {
        self.by_subscriber.len()
    }

    /// With the tags that it takes, as far as they are known.
    #[inline]
    pub(crate) fn of(&self, id: SubscriberId) -> Option<(&TagRule, &[Label])> {
        self.by_subscriber.get(&id).map(|(rule, taken)| (rule, &taken[..]))
    }

    /// Of a tag that ready messages have.
    pub(crate) fn claimants(&self, tag: &Name) -> usize {
        self.by_tag.get(tag).map_or(0, |claimants| claimants.naming + claimants.listing)
    }

    fn count<'a>(rule: &TagRule, claimants: &'a mut Claimants) -> &'a mut usize {
        if matches!(rule, TagRule::NamedBy(_)) {
            &mut claimants.naming
        } else {
            &mut claimants.listing
        }
    }

    fn is_named(&self, tag: &[u8]) -> bool {
        self.by_tag.get(tag).is_some_and(|claimants| claimants.naming > 0)
    }
}

impl Backlog {
    pub(crate) fn claim(&mut self, id: SubscriberId, rule: TagRule, messages: &Messages) {
        let (claims, mode) = (&mut self.consumers.claims, self.placing.tag_match);
        let mut taken = match &rule {
            TagRule::Only(tags) => tags.to_vec(),
            TagRule::NamedBy(text) => {
                let parts = mode.into_iter().flat_map(|mode| parts(text, mode, claims.longest_tag));
                let exists = |part: &&str| {
                    claims.is_named(part.as_bytes())
                        || self.ready.has_tag(part.as_bytes(), messages)
                };
                parts.filter(exists).map(label).chain([None]).collect()
            }
        };
        let mut seen = HashSet::default();
        taken.retain(|tag| seen.insert(tag.clone()));
        for tag in taken.iter().flatten() {
            *Claims::count(&rule, claims.by_tag.entry(tag.clone()).or_default()) += 1;
        }
        claims.suffixes.extend(suffixes(&rule, mode).into_iter().map(|suffix| (suffix, id)));
        claims.by_subscriber.insert(id, (rule, taken));
    }

    pub(crate) fn disclaim(&mut self, id: SubscriberId) {
        let claims = &mut self.consumers.claims;
        let Some((rule, taken)) = claims.by_subscriber.remove(&id) else { return };
        for suffix in suffixes(&rule, self.placing.tag_match) {
            claims.suffixes.remove(&(suffix, id));
        }
        for tag in taken.iter().flatten() {
            *Claims::count(&rule, claims.by_tag.get_mut(tag).expect("a tag that is taken")) -= 1;
            if claims.claimants(tag) == 0 {
                claims.by_tag.remove(tag);
            }
        }
    }

    /// After a change of how the queue matches tags.
    pub(super) fn claim_anew(&mut self, messages: &Messages) {
        let Claims { by_subscriber, longest_tag, .. } = std::mem::take(&mut self.consumers.claims);
        self.consumers.claims.longest_tag = longest_tag;
        self.consumers.wake_all();
        by_subscriber.into_iter().for_each(|(id, (rule, _))| self.claim(id, rule, messages));
    }

    /// For a tag that no other ready message has.
    pub(super) fn note_tag(&mut self, tag: &Name) {
        let claims = &mut self.consumers.claims;
        claims.longest_tag = claims.longest_tag.max(tag.as_bytes().len());
        let is_open = !claims.suffixes.is_empty() && !claims.is_named(tag.as_bytes());
        let Some(mode) = self.placing.tag_match.filter(|_| is_open) else { return };
        let from = (key(tag.as_str(), mode), SubscriberId(0));
        let matching =
            claims.suffixes.range(&from..).take_while(|(suffix, _)| suffix.starts_with(&from.0));
        for id in BTreeSet::from_iter(matching.map(|&(_, id)| id)) {
            let claims = &mut self.consumers.claims;
            claims.by_tag.entry(tag.clone()).or_default().naming += 1;
            claims
                .by_subscriber
                .get_mut(&id)
                .expect("a subscriber with suffixes")
                .1
                .push(Some(tag.clone()));
            self.consumers.add_interest(Consumer::Subscriber(id), Interest::Tag(Some(tag.clone())));
        }
    }

    /// Whether no other consumer could take a ready message of this subscriber's.
    pub(crate) fn is_sole_claimant(&self, id: SubscriberId, messages: &Messages) -> bool {
        let Consumers { claims, subscribers, polls, .. } = &self.consumers;
        let is_its_own = |tag: &Label| match tag {
            Some(tag) => claims.claimants(tag) == 1,
            None => !self.ready.has_tag(b"", messages),
        };
        self.placing.tag_match.is_some()
            && polls.is_empty()
            && claims.len() == subscribers.len()
            && claims.of(id).is_some_and(|(_, taken)| taken.iter().all(is_its_own))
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
            let rule = TagRule::NamedBy(consumer_tag.into());
            let found =
                |mode| suffixes(&rule, Some(mode)).iter().any(|it| it.starts_with(&key(tag, mode)));
            assert_eq!(TagMatch::ALL.map(found), [as_word, as_part], "{tag} in {consumer_tag}");
            let named =
                TagMatch::ALL.map(|mode| parts(consumer_tag, mode, tag.len()).any(|it| it == tag));
            assert_eq!(named, [as_word, as_part], "{tag} in {consumer_tag}");
        }
    }
}
