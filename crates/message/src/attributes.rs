//! What a filter reads of a stored message: its headers, and some of its properties.
//!
//! Invariant: a bare table cannot be given to a filter, so no caller can forget the properties.

use std::ops::Deref;

use fanq_filter::{Attributes, Property as Readable, Value};

use crate::payload::Head;
use crate::properties::{Properties, Property};
use crate::table::Table;

/// It stands for the table of headers. A property is looked for only when a filter asks for it.
#[derive(Clone, Copy, Debug)]
pub struct HeadAttributes<'a> {
    headers: Table<'a>,
    properties: &'a [u8],
    routing_key: &'a [u8],
    channel: &'a [u8],
}

impl<'a> Head<'a> {
    #[inline]
    pub fn attributes(&self) -> HeadAttributes<'a> {
        HeadAttributes::new(self.properties, self.routing_key, self.channel.as_bytes())
    }
}

impl<'a> HeadAttributes<'a> {
    #[inline]
    fn new(properties: &'a [u8], routing_key: &'a [u8], channel: &'a [u8]) -> Self {
        let headers = Properties::headers_of(properties).unwrap_or_default();
        Self { headers, properties, routing_key, channel }
    }

    /// A copy, to judge the message when its bytes are no longer at hand.
    pub fn detached(&self) -> DetachedAttributes {
        DetachedAttributes([self.properties, self.routing_key, self.channel].map(Box::from))
    }
}

impl<'a> Deref for HeadAttributes<'a> {
    type Target = Table<'a>;

    #[inline]
    fn deref(&self) -> &Table<'a> {
        &self.headers
    }
}

impl Attributes for HeadAttributes<'_> {
    #[inline]
    fn get(&self, key: &[u8]) -> Option<Value<'_>> {
        self.headers.field(key)?.value()
    }

    fn for_each(&self, visit: &mut dyn FnMut(&[u8], Value<'_>)) {
        for (key, field) in self.headers.entries() {
            if let Some(value) = field.value() {
                visit(key, value);
            }
        }
    }

    fn property(&self, property: Readable) -> Option<Value<'_>> {
        let stored = |property| Properties::find(self.properties, property);
        let text = match property {
            Readable::MessageId => stored(Property::MessageId),
            Readable::CorrelationId => stored(Property::CorrelationId),
            Readable::Type => stored(Property::Type),
            Readable::ContentType => stored(Property::ContentType),
            Readable::RoutingKey => Some(self.routing_key).filter(|key| !key.is_empty()),
            Readable::Channel => Some(self.channel).filter(|name| !name.is_empty()),
            Readable::Priority => {
                return stored(Property::Priority).map(|byte| Value::Integer(byte[0].into()));
            }
        };
        text.map(Value::Text)
    }
}

#[derive(Clone, Debug)]
pub struct DetachedAttributes([Box<[u8]>; 3]);

impl DetachedAttributes {
    pub fn borrowed(&self) -> HeadAttributes<'_> {
        let [properties, routing_key, channel] = &self.0;
        HeadAttributes::new(properties, routing_key, channel)
    }
}
