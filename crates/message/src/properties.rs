//! The properties of an AMQP content header: a word of flags, then the fields that are present.

use bytes::BufMut;

use crate::table::{Field, Table};
use crate::wire::{Malformed, Reader, put_long, put_short};

/// In the order of the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    ContentType,
    ContentEncoding,
    Headers,
    DeliveryMode,
    Priority,
    CorrelationId,
    ReplyTo,
    Expiration,
    MessageId,
    Timestamp,
    Type,
    UserId,
    AppId,
    ClusterId,
}

impl Property {
    /// With the names of AMQP's specification.
    pub const ALL: [(Self, &str); 14] = [
        (Self::ContentType, "content_type"),
        (Self::ContentEncoding, "content_encoding"),
        (Self::Headers, "headers"),
        (Self::DeliveryMode, "delivery_mode"),
        (Self::Priority, "priority"),
        (Self::CorrelationId, "correlation_id"),
        (Self::ReplyTo, "reply_to"),
        (Self::Expiration, "expiration"),
        (Self::MessageId, "message_id"),
        (Self::Timestamp, "timestamp"),
        (Self::Type, "type"),
        (Self::UserId, "user_id"),
        (Self::AppId, "app_id"),
        (Self::ClusterId, "cluster_id"),
    ];

    /// The bytes of any but the headers. A refusal continues a sentence that begins with its name.
    pub fn encode(self, text: &str) -> Result<Vec<u8>, &'static str> {
        match SHAPES[self as usize] {
            Shape::Fixed(1) => {
                text.parse().map(|it: u8| vec![it]).or(Err("must be a whole number from 0 to 255"))
            }
            Shape::Fixed(_) => text
                .parse()
                .map(|it: u64| it.to_be_bytes().into())
                .or(Err("must be a whole number of seconds")),
            _ if text.len() > u8::MAX.into() => Err("must have at most 255 bytes"),
            _ => Ok(text.into()),
        }
    }

    /// What its bytes stand for.
    pub fn decode(self, bytes: &[u8]) -> Field<'_> {
        match SHAPES[self as usize] {
            Shape::Short => Field::Text(bytes),
            Shape::Long => Field::Table(Table(bytes)),
            Shape::Fixed(_) => {
                Field::Timestamp(bytes.iter().fold(0, |sum, &it| sum << 8 | u64::from(it)))
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Short,
    Long,
    Fixed(usize),
}

const SHAPES: [Shape; 14] = {
    use Shape::{Fixed, Long, Short};
    let (byte, time) = (Fixed(1), Fixed(8));
    [Short, Short, Long, byte, byte, Short, Short, Short, Short, time, Short, Short, Short, Short]
};

fn flag(place: usize) -> u16 {
    0x8000 >> place
}

/// Each field's bytes, without its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Properties<'a>([Option<&'a [u8]>; SHAPES.len()]);

impl<'a> Properties<'a> {
    /// Checks the whole, nested tables included.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut from = Reader(bytes);
        let mut flags = from.u16()?;
        let mut fields = [None; SHAPES.len()];
        while let Some(shape) = SHAPES.get(flags.leading_zeros() as usize) {
            let place = flags.leading_zeros() as usize;
            flags &= !flag(place);
            fields[place] = Some(match *shape {
                Shape::Short => from.short()?,
                Shape::Long => Table::checked(from.long()?)?.0,
                Shape::Fixed(len) => from.take(len)?,
            });
        }
        if from.0.is_empty() { Ok(Self(fields)) } else { Err(Malformed::Trailing) }
    }

    /// Finds the headers in properties that were checked before.
    #[inline]
    pub(crate) fn headers_of(bytes: &'a [u8]) -> Option<Table<'a>> {
        let mut from = Reader(bytes);
        let flags = from.u16().ok()?;
        let headers = Property::Headers as usize;
        if flags & flag(headers) == 0 {
            return None;
        }
        for _ in (0..headers).filter(|&place| flags & flag(place) != 0) {
            from.short().ok()?;
        }
        from.long().ok().map(Table)
    }

    /// Finds one field in properties that were checked before.
    pub fn find(bytes: &'a [u8], property: Property) -> Option<&'a [u8]> {
        let mut from = Reader(bytes);
        let (flags, wanted) = (from.u16().ok()?, property as usize);
        if flags & flag(wanted) == 0 {
            return None;
        }
        let present = (0..=wanted).filter(|&place| flags & flag(place) != 0);
        let mut fields = present.map(|place| match SHAPES[place] {
            Shape::Short => from.short(),
            Shape::Long => from.long(),
            Shape::Fixed(len) => from.take(len),
        });
        fields.try_fold(&[][..], |_, field| field).ok()
    }

    #[inline]
    pub fn get(&self, property: Property) -> Option<&'a [u8]> {
        self.0[property as usize]
    }

    pub fn set(&mut self, property: Property, bytes: Option<&'a [u8]>) {
        self.0[property as usize] = bytes;
    }

    pub fn headers(&self) -> Table<'a> {
        Table(self.get(Property::Headers).unwrap_or_default())
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.headers().0.len() + 16);
        let present = self.0.iter().enumerate().filter_map(|(at, field)| Some((at, (*field)?)));
        out.put_u16(present.clone().map(|(place, _)| flag(place)).sum());
        for (place, bytes) in present {
            match SHAPES[place] {
                Shape::Short => put_short(&mut out, bytes),
                Shape::Long => put_long(&mut out, bytes),
                Shape::Fixed(_) => out.put_slice(bytes),
            }
        }
        out
    }
}
