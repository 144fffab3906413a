//! The copy of a message that goes to a dead-letter exchange, with its history in `x-death`.

use bytes::BytesMut;

use crate::draft::{Draft, Envelope, Notes};
use crate::payload::{Head, Payload};
use crate::properties::{Properties, Property};
use crate::table::{Array, Field, Table, TableWriter};

const HISTORY: &str = "x-death";

#[derive(Clone, Copy, Debug)]
pub struct Death<'a> {
    pub queue: &'a str,
    pub reason: &'a str,
    pub seconds_since_1970: u64,
    /// Where the copy goes. Without a key it keeps its own keys.
    pub exchange: &'a str,
    pub routing_key: Option<&'a str>,
}

/// Latest first. A history that a client sent is not believed, so its count starts again.
fn history<'a>(head: &Head<'a>) -> impl Iterator<Item = Table<'a>> + use<'a> {
    let entries = match head.headers().field(HISTORY) {
        Some(Field::Array(entries)) if head.notes.dead_lettered => entries,
        _ => Array::default(),
    };
    entries.items().filter_map(|entry| match entry {
        Field::Table(entry) => Some(entry),
        _ => None,
    })
}

fn says(entry: Table<'_>, key: &str, text: &str) -> bool {
    entry.field(key) == Some(Field::Text(text.as_bytes()))
}

impl Head<'_> {
    /// Whether the message has died in `queue` and no consumer has rejected it since, so that
    /// sending it there again would go round for ever.
    pub fn would_circle(&self, queue: &str) -> bool {
        let mut unrejected = history(self).take_while(|&entry| !says(entry, "reason", "rejected"));
        unrejected.any(|entry| says(entry, "queue", queue))
    }
}

impl Death<'_> {
    pub fn copy_of(&self, payload: &Payload) -> Draft {
        let head = payload.head();
        let mut properties = Properties::parse(head.properties).unwrap_or_default();
        let headers = self.headers(&head, properties.get(Property::Expiration));
        properties.set(Property::Headers, Some(headers.table().0));
        properties.set(Property::Expiration, None);
        // What came over REST has no key, and is treated as if the default exchange had routed it.
        let own_key = match (head.exchange, head.routing_key) {
            ([], []) if head.routing_keys().count() == 1 => self.queue.into(),
            (_, key) => String::from_utf8_lossy(key),
        };
        let blind_keys = self.routing_key.map_or(head.notes.blind_keys, |_| Array::default());
        let ignores_cc = head.notes.ignores_cc || self.routing_key.is_some();
        let envelope = Envelope {
            exchange: self.exchange,
            routing_key: self.routing_key.unwrap_or(&own_key),
            channel: head.channel,
            notes: Notes { blind_keys, dead_lettered: true, ignores_cc },
        };
        let encoded = properties.to_vec();
        Draft::new(&mut BytesMut::new(), envelope, &properties, &encoded, payload.body())
            .expect("only an expiration can be refused, and that is gone")
    }

    fn headers(&self, head: &Head<'_>, expiration: Option<&[u8]>) -> TableWriter {
        let first = !head.notes.dead_lettered;
        let mut headers = TableWriter::keeping(head.headers(), |key| {
            let replaced = key == HISTORY.as_bytes()
                || key.starts_with(b"x-last-death-")
                || (first && key.starts_with(b"x-first-death-"));
            !replaced
        });
        let same = |entry: &Table<'_>| {
            says(*entry, "queue", self.queue) && says(*entry, "reason", self.reason)
        };
        let mut entries = Vec::new();
        let latest = match history(head).find(same) {
            Some(earlier) => counted_again(earlier),
            None => self.entry(head, expiration),
        };
        Field::Table(latest.table()).write(&mut entries);
        for other in history(head).filter(|entry| !same(entry)) {
            Field::Table(other).write(&mut entries);
        }
        headers.put(HISTORY, Field::Array(Array(&entries)));
        for which in ["first", "last"].into_iter().skip(usize::from(!first)) {
            headers.put(format!("x-{which}-death-exchange"), Field::Text(head.exchange));
            headers.put_text(&format!("x-{which}-death-queue"), self.queue);
            headers.put_text(&format!("x-{which}-death-reason"), self.reason);
        }
        headers
    }

    fn entry(&self, head: &Head<'_>, expiration: Option<&[u8]>) -> TableWriter {
        let mut keys = Vec::new();
        head.open_keys().for_each(|key| Field::Text(key).write(&mut keys));
        let mut entry = TableWriter::default();
        entry.put("count", Field::Integer(1));
        entry.put_text("reason", self.reason).put_text("queue", self.queue);
        entry.put("time", Field::Timestamp(self.seconds_since_1970));
        entry.put("exchange", Field::Text(head.exchange));
        entry.put("routing-keys", Field::Array(Array(&keys)));
        if let Some(expiration) = expiration {
            entry.put("original-expiration", Field::Text(expiration));
        }
        entry
    }
}

fn counted_again(earlier: Table<'_>) -> TableWriter {
    let count = match earlier.field("count") {
        Some(Field::Integer(count)) => count,
        _ => 0,
    };
    let mut entry = TableWriter::keeping(earlier, |key| key != b"count");
    entry.put("count", Field::Integer(count.saturating_add(1)));
    entry
}
