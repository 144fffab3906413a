//! The bytes of a message as the journal holds them: a head, then the body.
//!
//! Each half has its own checksum, so attributes can be trusted without reading the body, and a
//! body read long after its batch was verified is still never served altered.

use std::ops::Deref;

use bytes::{BufMut, Bytes, BytesMut};

use crate::draft::{Envelope, Notes};
use crate::properties::Properties;
use crate::table::{Array, Field, Table};
use crate::wire::{Malformed, Reader, put_long, put_short};

/// The head's checksum, the body's checksum, and the length of the rest of the head.
const PREFIX_BYTES: usize = 12;
const DEAD_LETTERED: u8 = 1;
const HAS_BLIND_KEYS: u8 = 2;
const IGNORES_CC: u8 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a stored message does not match its checksum")]
pub struct Corrupt;

/// Everything about a message but its body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head<'a> {
    pub exchange: &'a [u8],
    pub routing_key: &'a [u8],
    /// Empty when the message has no channel.
    pub channel: &'a str,
    pub notes: Notes<'a>,
    pub properties: &'a [u8],
}

impl<'a> Head<'a> {
    /// Reads stored bytes that reach at least to the end of the head.
    pub fn verified(stored: &'a [u8]) -> Result<Self, Corrupt> {
        let head = stored.get(..body_offset(stored).ok_or(Corrupt)?).ok_or(Corrupt)?;
        if head[..4] != crc32fast::hash(&head[4..]).to_be_bytes() {
            return Err(Corrupt);
        }
        Self::read(head).map_err(|_| Corrupt)
    }

    #[inline]
    fn read(head: &'a [u8]) -> Result<Self, Malformed> {
        let mut from = Reader(&head[PREFIX_BYTES..]);
        let (exchange, routing_key) = (from.short()?, from.short()?);
        let channel = match from.u16()? {
            0 => "",
            len => str::from_utf8(from.take(len.into())?).map_err(|_| Malformed::NotUtf8)?,
        };
        let flags = from.u8()?;
        let blind_keys = Array(if flags & HAS_BLIND_KEYS == 0 { &[] } else { from.long()? });
        let notes = Notes {
            blind_keys,
            dead_lettered: flags & DEAD_LETTERED != 0,
            ignores_cc: flags & IGNORES_CC != 0,
        };
        Ok(Self { exchange, routing_key, channel, notes, properties: from.0 })
    }

    /// The routing key and those of the `CC` header.
    #[inline]
    pub(crate) fn open_keys(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let copies = match self.headers().field("CC") {
            Some(Field::Array(keys)) if !self.notes.ignores_cc => keys,
            _ => Array::default(),
        };
        std::iter::once(self.routing_key).chain(copies.texts())
    }

    /// Every key that the message is routed by.
    #[inline]
    pub fn routing_keys(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.open_keys().chain(self.notes.blind_keys.texts())
    }

    #[inline]
    pub fn headers(&self) -> Table<'a> {
        Properties::headers_of(self.properties).unwrap_or_default()
    }
}

#[inline]
fn body_offset(stored: &[u8]) -> Option<usize> {
    Some(PREFIX_BYTES + Reader(stored.get(8..)?).u32().ok()? as usize)
}

/// A whole message whose checksums were made or verified by this process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Payload<B = Bytes> {
    bytes: B,
    body_offset: usize,
}

impl Payload {
    /// Lays the message out in `arena`, which lets many small messages share one allocation.
    pub(crate) fn write(
        arena: &mut BytesMut,
        envelope: Envelope<'_>,
        properties: &[u8],
        body: &[u8],
    ) -> Self {
        let Envelope { exchange, routing_key, channel, notes } = envelope;
        let blind_keys = notes.blind_keys.0;
        let names_len = 9 + exchange.len() + routing_key.len() + channel.len() + blind_keys.len();
        arena.reserve(PREFIX_BYTES + names_len + properties.len() + body.len());
        arena.put_u32(0);
        arena.put_u32(crc32fast::hash(body));
        arena.put_u32(0);
        put_short(arena, exchange.as_bytes());
        put_short(arena, routing_key.as_bytes());
        arena.put_u16(channel.len() as u16);
        arena.put_slice(channel.as_bytes());
        let flags = (u8::from(notes.dead_lettered) * DEAD_LETTERED)
            | (u8::from(notes.ignores_cc) * IGNORES_CC);
        if blind_keys.is_empty() {
            arena.put_u8(flags);
        } else {
            arena.put_u8(flags | HAS_BLIND_KEYS);
            put_long(arena, blind_keys);
        }
        arena.put_slice(properties);
        let body_offset = arena.len();
        let rest_len = (body_offset - PREFIX_BYTES) as u32;
        arena[8..PREFIX_BYTES].copy_from_slice(&rest_len.to_be_bytes());
        let checksum = crc32fast::hash(&arena[4..]);
        arena[..4].copy_from_slice(&checksum.to_be_bytes());
        arena.put_slice(body);
        Self { bytes: arena.split().freeze(), body_offset }
    }

    /// A copy that shares no memory. Whatever keeps a payload for long and counts only its size
    /// needs one, or it would also keep all the messages that came in the same read.
    pub fn detached(&self) -> Self {
        Self { bytes: Bytes::copy_from_slice(&self.bytes), body_offset: self.body_offset }
    }

    #[inline]
    pub fn borrowed(&self) -> Payload<&[u8]> {
        Payload { bytes: &self.bytes, body_offset: self.body_offset }
    }
}

impl<B: Deref<Target = [u8]>> Payload<B> {
    /// For bytes that were read from storage.
    pub fn verified(bytes: B) -> Result<Self, Corrupt> {
        Head::verified(&bytes)?;
        let payload = Self::trusted(bytes)?;
        let intact = payload.bytes[4..8] == crc32fast::hash(payload.body()).to_be_bytes();
        if intact { Ok(payload) } else { Err(Corrupt) }
    }

    /// For bytes that have never left memory.
    #[inline]
    pub fn trusted(bytes: B) -> Result<Self, Corrupt> {
        let body_offset = body_offset(&bytes).filter(|&at| at <= bytes.len()).ok_or(Corrupt)?;
        Ok(Self { bytes, body_offset })
    }

    #[inline]
    pub fn head(&self) -> Head<'_> {
        Head::read(&self.bytes[..self.body_offset]).unwrap_or_default()
    }

    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.bytes[self.body_offset..]
    }

    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Draft;
    use fanq_filter::{Attributes, Value};

    fn sample() -> Payload {
        let attributes = [("team", Value::Text(b"exec")), ("amount", Value::Integer(125))];
        let draft = Draft::native(&mut BytesMut::new(), "orders", attributes, b"hello").unwrap();
        assert_eq!(draft.size, 5 + 4 + 4 + 6 + 3);
        draft.payload
    }

    #[test]
    fn a_stored_message_reads_back_as_it_was_given() {
        let payload = Payload::verified(sample().bytes).unwrap();
        assert_eq!((payload.body(), payload.head().channel), (&b"hello"[..], "orders"));
        assert_eq!(payload.head().attributes().get(b"amount"), Some(Value::Integer(125)));
    }

    #[test]
    fn no_flipped_bit_or_cut_passes() {
        let stored = sample().bytes;
        for at in 0..stored.len() {
            let mut flipped = stored.to_vec();
            flipped[at] ^= 0x10;
            assert_eq!(Payload::verified(flipped), Err(Corrupt), "flip at {at}");
            assert_eq!(Payload::verified(stored.slice(..at)), Err(Corrupt), "cut at {at}");
        }
    }

    #[test]
    fn attributes_are_read_without_the_body() {
        let payload = sample();
        let head = Head::verified(&payload.bytes[..payload.body_offset]).unwrap();
        assert_eq!(head.attributes().get(b"team"), Some(Value::Text(b"exec")));
    }
}
