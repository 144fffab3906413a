//! What decides a message's place in a backlog. Many messages agree on all of it, so each distinct
//! class is kept once and a message holds only its number.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use fanq_message::{Draft, Head};
use fanq_model::{MessageId, QUORUM_NORMAL_PRIORITY, QueueId, QueueInfo};
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::format::codec::{Decoded, Decoder, Put, optional};
use crate::messages::name::{Label, Name, Names};

const PAGE_CLASSES: usize = 1024;
const RECENT_TRAITS: usize = 16;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct ClassId(pub(crate) u32);

/// It is small, since each message may have a channel or a tag, and so a class, of its own.
#[derive(Clone, Debug)]
pub(crate) struct Class {
    pub(crate) channel: Label,
    /// The tag in each queue for which `Traits::tags` has none.
    tag: Label,
    traits: Arc<Traits>,
}

/// What classes with different channels and tags can share.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Traits {
    /// `None` where none of its queues has priorities.
    pub(crate) priority: Option<u8>,
    pub(crate) ttl: Option<Duration>,
    pub(crate) transient: bool,
    /// How long after its publish the message is due.
    pub(crate) delay: Duration,
    /// Also if that is zero, as for a moved message whose header has had its effect.
    pub(crate) has_delay: bool,
    /// The queues in which it has a tag, in order. Each reads the tag from a header of its own
    /// choice, at publish, but mostly they agree.
    tags: Vec<(QueueId, Label)>,
}

impl Deref for Class {
    type Target = Traits;

    #[inline]
    fn deref(&self) -> &Traits {
        &self.traits
    }
}

impl Class {
    /// `queues` are those that the message goes to, in order. What none of them looks at is left
    /// out, so that it does not split classes.
    #[inline]
    pub(crate) fn encode<'a>(
        out: &mut Vec<u8>,
        (draft, head): (&Draft, &Head<'_>),
        delay: Option<Duration>,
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
        let channel = Some(head.channel.as_bytes()).filter(|name| !name.is_empty());
        write_fields(
            out,
            channel,
            Some(draft.priority).filter(|_| prioritised),
            draft.ttl_ms,
            draft.transient,
            delay,
        );
    }

    #[inline]
    pub(crate) fn tag(&self, queue: QueueId) -> &Label {
        let at = self.tags.binary_search_by_key(&queue, |&(queue, _)| queue);
        at.map_or(&None, |at| self.tag_at(at))
    }

    fn tag_at(&self, at: usize) -> &Label {
        if self.tag.is_some() { &self.tag } else { &self.tags[at].1 }
    }

    /// The bytes that it was made from.
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        for (at, (queue, _)) in self.tags.iter().enumerate() {
            out.number(5u8)
                .number(queue.0)
                .bytes(self.tag_at(at).as_ref().map_or(&[][..], Name::as_bytes));
        }
        let ttl = self.ttl.map(|ttl| ttl.as_millis() as u64);
        let delay = self.has_delay.then_some(self.delay);
        write_fields(
            out,
            self.channel.as_ref().map(Name::as_bytes),
            self.priority,
            ttl,
            self.transient,
            delay,
        );
    }
}

#[inline]
fn write_fields(
    out: &mut Vec<u8>,
    channel: Option<&[u8]>,
    priority: Option<u8>,
    ttl_ms: Option<u64>,
    transient: bool,
    delay: Option<Duration>,
) {
    optional(out, 1, channel, Put::bytes);
    optional(out, 2, priority, Put::number);
    optional(out, 3, ttl_ms, Put::number);
    if transient {
        out.push(4);
    }
    // Also where nothing expires, since a queue can get a retention or a TTL later.
    optional(out, 6, delay, Put::span);
    out.push(0);
}

/// By number, in pages that a snapshot shares until they change.
pub(crate) type ClassPages = Vec<Arc<Vec<Option<Class>>>>;

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    /// Of its encoding.
    hash: u32,
    messages: u32,
}

impl Usage {
    /// The table wants good bits at both ends of 64.
    fn spread(hash: u32) -> u64 {
        u64::from(hash) << 32 | u64::from(hash)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Classes {
    pages: ClassPages,
    usage: Vec<Usage>,
    by_encoding: HashTable<ClassId>,
    hasher: RandomState,
    vacant: Vec<ClassId>,
    recent_traits: VecDeque<Arc<Traits>>,
    scratch: Vec<u8>,
    pub(crate) channels: Names,
    pub(crate) tags: Names,
}

fn class_in(pages: &ClassPages, ClassId(id): ClassId) -> &Class {
    pages[id as usize / PAGE_CLASSES][id as usize % PAGE_CLASSES].as_ref().expect("a class in use")
}

impl Classes {
    #[inline]
    pub(crate) fn get(&self, id: ClassId) -> &Class {
        class_in(&self.pages, id)
    }

    /// Counts one more message of this class.
    #[inline]
    pub(super) fn acquire(&mut self, encoded: &[u8], message: MessageId) -> Decoded<ClassId> {
        let Self { pages, usage, scratch, .. } = self;
        let hash = self.hasher.hash_one(encoded) as u32;
        let is_it = |&id: &ClassId| {
            scratch.clear();
            class_in(pages, id).write(scratch);
            scratch == encoded && usage[id.0 as usize].messages < u32::MAX
        };
        let id = match self.by_encoding.find(Usage::spread(hash), is_it) {
            Some(&id) => id,
            None => self.add(encoded, hash, message)?,
        };
        self.usage[id.0 as usize].messages += 1;
        Ok(id)
    }

    fn add(&mut self, encoded: &[u8], hash: u32, message: MessageId) -> Decoded<ClassId> {
        let class = self.decode(encoded, message)?;
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.usage.push(Usage::default());
            self.pages.resize_with(self.usage.len().div_ceil(PAGE_CLASSES), || {
                Arc::new(vec![None; PAGE_CLASSES])
            });
            ClassId(self.usage.len() as u32 - 1)
        });
        self.usage[id.0 as usize] = Usage { hash, messages: 0 };
        *self.slot(id) = Some(class);
        self.by_encoding.insert_unique(Usage::spread(hash), id, |id| {
            Usage::spread(self.usage[id.0 as usize].hash)
        });
        Ok(id)
    }

    fn slot(&mut self, ClassId(id): ClassId) -> &mut Option<Class> {
        &mut Arc::make_mut(&mut self.pages[id as usize / PAGE_CLASSES])[id as usize % PAGE_CLASSES]
    }

    fn decode(&mut self, encoded: &[u8], message: MessageId) -> Decoded<Class> {
        let (mut traits, mut channel, mut tags) =
            (Traits::default(), None, SmallVec::<[_; 2]>::new());
        Decoder(encoded).fields("message field", |code, from| {
            match code {
                1 => channel = Some(from.text()?),
                2 => traits.priority = Some(from.number()?),
                3 => traits.ttl = Some(from.span()?),
                4 => traits.transient = true,
                5 => tags.push((QueueId(from.u64()?), from.text()?)),
                6 => (traits.delay, traits.has_delay) = (from.span()?, true),
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        // A message that has several tags founds none, or it would be taken for each in every queue.
        let common = tags
            .first()
            .map(|&(_, tag)| tag)
            .filter(|first| tags.iter().all(|(_, tag)| tag == first));
        let own = |(queue, tag)| {
            (queue, common.is_none().then(|| self.tags.acquire(tag, MessageId::default())))
        };
        traits.tags = tags.into_iter().map(own).collect();
        Ok(Class {
            channel: channel.map(|name| self.channels.acquire(name, message)),
            tag: common.map(|name| self.tags.acquire(name, message)),
            traits: self.share(traits),
        })
    }

    fn share(&mut self, traits: Traits) -> Arc<Traits> {
        if let Some(recent) = self.recent_traits.iter().find(|recent| ***recent == traits) {
            return Arc::clone(recent);
        }
        let traits = Arc::new(traits);
        // A name that outlived its messages here could come back with another founder.
        if traits.tags.iter().all(|(_, tag)| tag.is_none()) {
            self.recent_traits.truncate(RECENT_TRAITS - 1);
            self.recent_traits.push_front(Arc::clone(&traits));
        }
        traits
    }

    #[inline]
    pub(crate) fn release(&mut self, id: ClassId) {
        let usage = &mut self.usage[id.0 as usize];
        usage.messages -= 1;
        if usage.messages == 0 {
            let hash = Usage::spread(usage.hash);
            self.by_encoding
                .find_entry(hash, |&other| other == id)
                .expect("a class in use")
                .remove();
            let class = self.slot(id).take().expect("a class in use");
            class.channel.iter().for_each(|name| self.channels.release(name));
            let tags = class.tag.iter().chain(class.tags.iter().flat_map(|(_, tag)| tag));
            tags.for_each(|name| self.tags.release(name));
            self.vacant.push(id);
        }
    }

    pub(crate) fn any_transient(&self) -> bool {
        self.pages.iter().flat_map(|page| page.iter().flatten()).any(|class| class.transient)
    }

    /// With how many numbers have been in use.
    pub(crate) fn share_pages(&self) -> (ClassPages, usize) {
        (self.pages.clone(), self.usage.len())
    }
}
