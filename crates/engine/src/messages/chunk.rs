//! What memory holds of 256 consecutive messages: 24 bytes for each one that is still stored.

use fanq_model::{Location, Timestamp};

use super::class::ClassId;

pub(crate) const CHUNK_IDS: u64 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stored {
    pub(crate) location: Location,
    pub(crate) published: Timestamp,
    pub(crate) class: ClassId,
    /// The body and the attributes.
    pub(crate) size: u32,
    pub(crate) body_len: u32,
    /// How many backlogs hold the message.
    pub(crate) holders: u32,
}

impl Stored {
    /// The payload without its body.
    pub(crate) fn head(self) -> Location {
        Location { len: self.location.len.saturating_sub(self.body_len), ..self.location }
    }
}

/// A [`Stored`] in narrow fields. One that does not fit is large or widely shared, so that a full
/// copy in `Chunk::wide` costs little by comparison; `position` is then its index there.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    position: u64,
    published_offset: u32,
    class: ClassId,
    len: u16,
    size: u16,
    body_len: u16,
    holders: u8,
    id_offset: u8,
}

const WIDE: u8 = u8::MAX;
const VACANT: u8 = u8::MAX - 1;
const _: () = assert!(size_of::<Slot>() == 24);

#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    epoch: Timestamp,
    slots: Vec<Slot>,
    wide: Vec<Stored>,
    live: u16,
}

impl Chunk {
    pub(crate) fn new(epoch: Timestamp) -> Self {
        Self { epoch, slots: Vec::with_capacity(CHUNK_IDS as usize), wide: Vec::new(), live: 0 }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.live == 0
    }

    #[inline]
    pub(crate) fn find(&self, id_offset: u8) -> Option<usize> {
        let at = match self.slots.get(usize::from(id_offset)) {
            Some(slot) if slot.id_offset == id_offset => id_offset.into(),
            _ => self.slots.binary_search_by_key(&id_offset, |slot| slot.id_offset).ok()?,
        };
        (self.slots[at].holders != VACANT).then_some(at)
    }

    #[inline]
    pub(crate) fn get(&self, at: usize) -> Stored {
        let slot = self.slots[at];
        if slot.holders == WIDE {
            return self.wide[slot.position as usize];
        }
        Stored {
            location: Location { position: slot.position, len: slot.len.into() },
            published: Timestamp(self.epoch.0 + u64::from(slot.published_offset)),
            class: slot.class,
            size: slot.size.into(),
            body_len: slot.body_len.into(),
            holders: slot.holders.into(),
        }
    }

    #[inline]
    pub(crate) fn set(&mut self, at: usize, stored: Stored) {
        let Slot { holders, position, id_offset, .. } = self.slots[at];
        if holders == WIDE {
            self.wide[position as usize] = stored;
            return;
        }
        self.slots[at] = self.narrow(id_offset, stored).unwrap_or_else(|| {
            self.wide.push(stored);
            let position = self.wide.len() as u64 - 1;
            Slot { position, holders: WIDE, id_offset, ..Slot::default() }
        });
    }

    #[inline]
    fn narrow(&self, id_offset: u8, stored: Stored) -> Option<Slot> {
        Some(Slot {
            position: stored.location.position,
            published_offset: stored.published.0.checked_sub(self.epoch.0)?.try_into().ok()?,
            class: stored.class,
            len: stored.location.len.try_into().ok()?,
            size: stored.size.try_into().ok()?,
            body_len: stored.body_len.try_into().ok()?,
            holders: stored.holders.try_into().ok().filter(|&holders| holders < VACANT)?,
            id_offset,
        })
    }

    /// `id_offset` is above all that the chunk holds.
    #[inline]
    pub(crate) fn push(&mut self, id_offset: u8, stored: Stored) {
        self.slots.push(Slot { id_offset, ..Slot::default() });
        self.set(self.slots.len() - 1, stored);
        self.live += 1;
    }

    /// Says whether this removal is the one that makes the chunk worth tidying.
    #[inline]
    pub(super) fn vacate(&mut self, at: usize) -> bool {
        self.slots[at].holders = VACANT;
        self.live -= 1;
        usize::from(self.live) == self.slots.len() * 3 / 4
    }

    pub(super) fn tidy(&mut self) {
        let mut tidied = Self {
            epoch: self.epoch,
            slots: Vec::with_capacity(self.live.into()),
            wide: Vec::new(),
            live: 0,
        };
        for (id_offset, stored) in self.iter() {
            tidied.push(id_offset, stored);
        }
        *self = tidied;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u8, Stored)> {
        let live = self.slots.iter().enumerate().filter(|(_, slot)| slot.holders != VACANT);
        live.map(|(at, slot)| (slot.id_offset, self.get(at)))
    }
}
