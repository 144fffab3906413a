//! What decides a message's place in a backlog. Many messages agree on all of it, so each distinct
//! class is kept once and a message holds only its number.

use std::sync::Arc;
use std::time::Duration;

use fanq_message::{Draft, Head};
use fanq_model::{QUORUM_NORMAL_PRIORITY, QueueId, QueueInfo};
use foldhash::HashMap;

use crate::format::codec::{Decoded, Decoder, Put, optional};

/// A channel id or a tag. `None` stands for having none.
pub(crate) type Label = Option<Arc<str>>;

pub(crate) fn label(name: &str) -> Label {
    (!name.is_empty()).then(|| name.into())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClassId(pub(crate) u32);

#[derive(Debug, Default)]
pub(crate) struct Class {
    pub(crate) channel: Label,
    pub(crate) priority: u8,
    pub(crate) ttl: Option<Duration>,
    pub(crate) transient: bool,
    /// How long after its publish the message is due.
    pub(crate) delay: Duration,
    /// In order of queue. Each queue reads the tag from a header of its own choice, at publish.
    tags: Vec<(QueueId, Label)>,
}

impl Class {
    /// `queues` are those that the message goes to, in order. What none of them looks at is left
    /// out, so that it does not split classes.
    #[inline]
    pub(crate) fn encode<'a>(
        out: &mut Vec<u8>,
        (draft, head): (&Draft, &Head<'_>),
        delay: Duration,
        queues: impl Iterator<Item = &'a QueueInfo>,
    ) {
        let mut prioritised = false;
        for queue in queues {
            let declaration = &queue.settings.declaration;
            prioritised |= declaration.max_priority.is_some()
                || (declaration.quorum && draft.priority > QUORUM_NORMAL_PRIORITY);
            let header = queue.settings.tag_header.as_ref();
            let tag = header.and_then(|header| head.attributes().field(header)?.value()?.text());
            if let Some(tag) = tag.filter(|tag| !tag.is_empty()) {
                out.number(5u8).number(queue.id.0);
                match tag.is_ascii() {
                    true => out.bytes(tag),
                    false => out.bytes(&*String::from_utf8_lossy(&tag)),
                };
            }
        }
        optional(out, 1, Some(head.channel).filter(|name| !name.is_empty()), Put::bytes);
        optional(out, 2, Some(draft.priority).filter(|_| prioritised), Put::number);
        optional(out, 3, draft.ttl_ms, Put::number);
        if draft.transient {
            out.push(4);
        }
        // Also where nothing expires, since a queue can get a retention or a TTL later.
        optional(out, 6, Some(delay).filter(|delay| !delay.is_zero()), Put::span);
        out.push(0);
    }

    #[inline]
    pub(crate) fn tag(&self, queue: QueueId) -> &Label {
        let at = self.tags.binary_search_by_key(&queue, |&(queue, _)| queue);
        at.map_or(&None, |at| &self.tags[at].1)
    }

    fn decode(encoded: &[u8]) -> Decoded<Self> {
        let mut class = Self::default();
        Decoder(encoded).fields("message field", |code, from| {
            match code {
                1 => class.channel = Some(from.text()?.into()),
                2 => class.priority = from.number()?,
                3 => class.ttl = Some(from.span()?),
                4 => class.transient = true,
                5 => class.tags.push((QueueId(from.u64()?), Some(from.text()?.into()))),
                6 => class.delay = from.span()?,
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        Ok(class)
    }
}

#[derive(Debug, Default)]
struct Entry {
    class: Class,
    encoded: Arc<[u8]>,
    messages: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Classes {
    entries: Vec<Entry>,
    by_encoding: HashMap<Arc<[u8]>, ClassId>,
    vacant: Vec<ClassId>,
}

impl Classes {
    #[inline]
    pub(crate) fn get(&self, id: ClassId) -> &Class {
        &self.entries[id.0 as usize].class
    }

    /// Counts one more message of this class.
    #[inline]
    pub(super) fn acquire(&mut self, encoded: &[u8]) -> Decoded<ClassId> {
        if let Some(&id) = self.by_encoding.get(encoded) {
            self.entries[id.0 as usize].messages += 1;
            return Ok(id);
        }
        let entry = Entry { class: Class::decode(encoded)?, encoded: encoded.into(), messages: 1 };
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(Entry::default());
            ClassId(self.entries.len() as u32 - 1)
        });
        self.by_encoding.insert(Arc::clone(&entry.encoded), id);
        self.entries[id.0 as usize] = entry;
        Ok(id)
    }

    #[inline]
    pub(crate) fn release(&mut self, id: ClassId) {
        let entry = &mut self.entries[id.0 as usize];
        entry.messages -= 1;
        if entry.messages == 0 {
            self.by_encoding.remove(&std::mem::take(entry).encoded);
            self.vacant.push(id);
        }
    }

    pub(crate) fn any_transient(&self) -> bool {
        self.entries.iter().any(|entry| entry.class.transient)
    }

    /// Each class's encoding, by number.
    pub(crate) fn encodings(&self) -> Vec<Arc<[u8]>> {
        self.entries.iter().map(|entry| Arc::clone(&entry.encoded)).collect()
    }
}
