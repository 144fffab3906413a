//! The value of any setting, and how a field of each type holds one.

use std::time::Duration;

use fanq_filter::{Filter, Syntax};

use crate::declaration::{Overflow, TagMatch};
use crate::exchange::ExchangeKind;
use crate::group::Backoff;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Unset,
    Flag(bool),
    Integer(i128),
    Span(Duration),
    /// A name, a choice, a filter's source, and tags as JSON.
    Text(String),
    Backoff(Backoff),
}

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

pub(super) trait Field: Sized {
    fn to_value(&self) -> Value;
    /// `None` for a value of another kind.
    fn from_value(value: Value) -> Option<Self>;
}

macro_rules! fields {
    ($($type:ty: $variant:ident, $to:expr, $from:expr;)+) => {$(
        impl Field for $type {
            fn to_value(&self) -> Value {
                Value::$variant(($to as fn(&Self) -> _)(self))
            }

            fn from_value(value: Value) -> Option<Self> {
                if let Value::$variant(held) = value { ($from as fn(_) -> _)(held) } else { None }
            }
        }
    )+};
}

fields! {
    bool: Flag, |it| *it, Some;
    u8: Integer, |it| (*it).into(), |it: i128| it.try_into().ok();
    u32: Integer, |it| (*it).into(), |it: i128| it.try_into().ok();
    u64: Integer, |it| (*it).into(), |it: i128| it.try_into().ok();
    i64: Integer, |it| (*it).into(), |it: i128| it.try_into().ok();
    Duration: Span, |it| *it, Some;
    String: Text, String::clone, Some;
    Backoff: Backoff, |it| *it, Some;
    Filter: Text, |it| it.source().into(), |it: String| Filter::parse(&it, Syntax::WIDEST).ok();
    TagMatch: Text, |it| it.name().into(), |it: String| Self::ALL.into_iter().find(|one| one.name() == it);
    Overflow: Text, |it| it.name().into(), |it: String| Self::ALL.into_iter().find(|one| one.name() == it);
    ExchangeKind: Text, |it| it.name().into(), |it: String| Self::ALL.into_iter().find(|one| one.name() == it);
}

impl<T: Field> Field for Option<T> {
    fn to_value(&self) -> Value {
        self.as_ref().map_or(Value::Unset, T::to_value)
    }

    fn from_value(value: Value) -> Option<Self> {
        if value == Value::Unset { Some(None) } else { T::from_value(value).map(Some) }
    }
}
