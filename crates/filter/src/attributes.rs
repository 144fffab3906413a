//! How a filter reads a message, whatever protocol encoded it.

use crate::{Property, Value};

/// The attributes of one message. An attribute that is null is left out.
pub trait Attributes {
    /// The first value under `key`. This may be a linear scan.
    fn get(&self, key: &[u8]) -> Option<Value<'_>>;

    /// Visits every attribute, repeated keys included, in the order that `get` searches them.
    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>));

    /// What a filter reads under `@`. It is no attribute, so `get` and `for_each` do not see it.
    fn property(&self, _: Property) -> Option<Value<'_>> {
        None
    }
}

impl Attributes for [(&str, Value<'_>)] {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        self.iter().find(|(name, _)| name.as_bytes() == key).map(|&(_, value)| value)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        for &(name, value) in self {
            visit(name.as_bytes(), value);
        }
    }
}

impl<const N: usize> Attributes for [(&str, Value<'_>); N] {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        Attributes::get(self.as_slice(), key)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        self.as_slice().for_each(visit);
    }
}

impl Attributes for Vec<(&str, Value<'_>)> {
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        Attributes::get(self.as_slice(), key)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        self.as_slice().for_each(visit);
    }
}
