//! What decides a message's place in a backlog. Many messages agree on all of it, so each distinct
//! class is kept once and a message holds only its number.

use std::sync::Arc;

use foldhash::HashMap;

use crate::codec::{Decoded, Decoder, Put};

/// A channel id or a tag. `None` stands for having none.
pub(crate) type Label = Option<Arc<str>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClassId(pub(crate) u32);

#[derive(Debug, Default)]
pub(crate) struct Class {
    pub(crate) channel: Label,
}

impl Class {
    pub(crate) fn encode(out: &mut Vec<u8>, channel: &str) {
        if !channel.is_empty() {
            out.number(1u8).bytes(channel);
        }
        out.push(0);
    }

    fn decode(encoded: &[u8]) -> Decoded<Self> {
        let mut class = Self::default();
        Decoder(encoded).fields("message field", |code, from| {
            match code {
                1 => class.channel = Some(from.text()?.into()),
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
    pub(crate) fn acquire(&mut self, encoded: &[u8]) -> Decoded<ClassId> {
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

    /// Each class's encoding, by number.
    pub(crate) fn encodings(&self) -> Vec<Arc<[u8]>> {
        self.entries.iter().map(|entry| Arc::clone(&entry.encoded)).collect()
    }
}
