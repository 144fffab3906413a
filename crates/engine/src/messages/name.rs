//! The names of channels and tags, each kept once.
//!
//! A channel for each order, or a tag for each user, mostly has one message. So a name knows the
//! message that brought it, its founder, and a backlog files that one as a bit and no more.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Bound;

use fanq_model::MessageId;
use triomphe::ThinArc;

/// A channel id or a tag. `None` stands for having none.
pub(crate) type Label = Option<Name>;

/// For a label that a consumer gives, which knows no founder.
pub(crate) fn label(name: &str) -> Label {
    (!name.is_empty()).then(|| Name::new(name, MessageId::default()))
}

/// It compares by its text alone.
#[derive(Clone)]
pub(crate) struct Name(ThinArc<MessageId, u8>);

impl Name {
    fn new(text: &str, founder: MessageId) -> Self {
        Self(ThinArc::from_header_and_slice(founder, text.as_bytes()))
    }

    /// 0, which no message has, unless the name is a stored message's.
    #[inline]
    pub(crate) fn founder(&self) -> MessageId {
        self.0.header.header
    }

    #[inline]
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0.slice
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("made from text")
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl PartialEq for Name {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ptr() == other.0.as_ptr() || self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_bytes().hash(state);
    }
}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl std::fmt::Debug for Name {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.as_str().fmt(f)
    }
}

/// Each with the number of its uses. A name lasts as long as any stored message has it.
#[derive(Debug, Default)]
pub(crate) struct Names(BTreeMap<Name, u32>);

impl Names {
    pub(crate) fn get(&self, text: &[u8]) -> Option<&Name> {
        self.0.get_key_value(text).map(|(name, _)| name)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// In order.
    pub(crate) fn after(&self, text: &str) -> impl Iterator<Item = &Name> {
        self.0
            .range::<[u8], _>((Bound::Excluded(text.as_bytes()), Bound::Unbounded))
            .map(|(name, _)| name)
    }

    pub(super) fn acquire(&mut self, text: &str, founder: MessageId) -> Name {
        let entry = self.0.entry(Name::new(text, founder));
        let name = entry.key().clone();
        *entry.or_default() += 1;
        name
    }

    pub(super) fn release(&mut self, name: &Name) {
        if let std::collections::btree_map::Entry::Occupied(mut uses) = self.0.entry(name.clone()) {
            *uses.get_mut() -= 1;
            if *uses.get() == 0 {
                uses.remove();
            }
        }
    }
}
