//! What a test reads of a message: one of its attributes, or one of its properties.
//!
//! Invariant: the two never stand in for each other, whatever an attribute is called.

use std::fmt;
use std::sync::Arc;

use crate::{Attributes, Value};

/// What a message has beside its attributes, as far as a filter can read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    MessageId,
    CorrelationId,
    RoutingKey,
    Type,
    ContentType,
    Priority,
    Channel,
}

impl Property {
    pub const ALL: [Self; 7] = [
        Self::MessageId,
        Self::CorrelationId,
        Self::RoutingKey,
        Self::Type,
        Self::ContentType,
        Self::Priority,
        Self::Channel,
    ];

    /// As a filter writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::MessageId => "@message-id",
            Self::CorrelationId => "@correlation-id",
            Self::RoutingKey => "@routing-key",
            Self::Type => "@type",
            Self::ContentType => "@content-type",
            Self::Priority => "@priority",
            Self::Channel => "@channel",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|property| property.name() == name)
    }

    /// The one that `word` names if case, signs and separators are ignored.
    pub(crate) fn resembling(word: &[u8]) -> Option<Self> {
        fn letters(word: &[u8]) -> impl Iterator<Item = u8> {
            word.iter().filter(|it| !b"@-_".contains(it)).map(u8::to_ascii_lowercase)
        }
        Self::ALL.into_iter().find(|it| letters(it.name().as_bytes()).eq(letters(word)))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Key {
    Attribute(Arc<[u8]>),
    Property(Property),
}

impl Key {
    #[inline]
    pub(crate) fn read<'a>(&self, message: &'a (impl Attributes + ?Sized)) -> Option<Value<'a>> {
        match self {
            Self::Attribute(name) => message.get(name),
            Self::Property(property) => message.property(*property),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) => f.write_str(&String::from_utf8_lossy(name)),
            Self::Property(property) => f.write_str(property.name()),
        }
    }
}
