//! AMQP field tables with RabbitMQ's type letters, read in place.

use bytes::BufMut;
use fanq_filter::Value;

use crate::wire::{Malformed, Reader, put_long, put_short};

pub(crate) const MAX_DEPTH: u32 = 64;

/// One value of a table or an array. Integers of all widths read as one kind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Bool(bool),
    Integer(i64),
    Float32(f32),
    Float(f64),
    Decimal { scale: u8, value: i32 },
    Text(&'a [u8]),
    Binary(&'a [u8]),
    Timestamp(u64),
    Array(Array<'a>),
    Table(Table<'a>),
    Void,
}

impl<'a> Field<'a> {
    /// Most values are text, and a message's table is walked several times.
    #[inline(always)]
    pub(crate) fn read(from: &mut Reader<'a>) -> Result<Self, Malformed> {
        match from.u8()? {
            b'S' => from.long().map(Self::Text),
            letter => Self::read_other(letter, from),
        }
    }

    fn read_other(letter: u8, from: &mut Reader<'a>) -> Result<Self, Malformed> {
        Ok(match letter {
            b't' => Self::Bool(from.u8()? != 0),
            b'b' => Self::Integer(i8::from_be_bytes(from.array()?).into()),
            b'B' => Self::Integer(from.u8()?.into()),
            b's' => Self::Integer(i16::from_be_bytes(from.array()?).into()),
            b'u' => Self::Integer(from.u16()?.into()),
            b'I' => Self::Integer(i32::from_be_bytes(from.array()?).into()),
            b'i' => Self::Integer(from.u32()?.into()),
            b'l' | b'L' => Self::Integer(i64::from_be_bytes(from.array()?)),
            b'f' => Self::Float32(f32::from_be_bytes(from.array()?)),
            b'd' => Self::Float(f64::from_be_bytes(from.array()?)),
            b'D' => Self::Decimal { scale: from.u8()?, value: i32::from_be_bytes(from.array()?) },
            b'x' => Self::Binary(from.long()?),
            b'T' => Self::Timestamp(from.u64()?),
            b'A' => Self::Array(Array(from.long()?)),
            b'F' => Self::Table(Table(from.long()?)),
            b'V' => Self::Void,
            letter => return Err(Malformed::UnknownType(letter)),
        })
    }

    fn check(self, depth: u32) -> Result<(), Malformed> {
        let (mut from, keyed) = match self {
            Self::Float32(float) if !float.is_finite() => return Err(Malformed::NotFinite),
            Self::Float(float) if !float.is_finite() => return Err(Malformed::NotFinite),
            Self::Array(array) => (Reader(array.0), false),
            Self::Table(table) => (Reader(table.0), true),
            _ => return Ok(()),
        };
        if depth == MAX_DEPTH {
            return Err(Malformed::TooDeep);
        }
        while !from.0.is_empty() {
            if keyed {
                from.short()?;
            }
            match Self::read(&mut from)? {
                Self::Text(_) => {}
                other => other.check(depth + 1)?,
            }
        }
        Ok(())
    }

    /// Writes the type letter and the value, which is also how an array's items are laid out.
    pub fn write(self, out: &mut Vec<u8>) {
        let mut fixed = |letter: u8, bytes: &[u8]| {
            out.put_u8(letter);
            out.put_slice(bytes);
        };
        let (letter, bytes) = match self {
            Self::Bool(value) => return fixed(b't', &[value.into()]),
            Self::Integer(value) => return fixed(b'l', &value.to_be_bytes()),
            Self::Float32(value) => return fixed(b'f', &value.to_be_bytes()),
            Self::Float(value) => return fixed(b'd', &value.to_be_bytes()),
            Self::Timestamp(value) => return fixed(b'T', &value.to_be_bytes()),
            Self::Void => return fixed(b'V', &[]),
            Self::Decimal { scale, value } => {
                fixed(b'D', &[scale]);
                return out.put_i32(value);
            }
            Self::Text(bytes) => (b'S', bytes),
            Self::Binary(bytes) => (b'x', bytes),
            Self::Array(array) => (b'A', array.0),
            Self::Table(table) => (b'F', table.0),
        };
        out.put_u8(letter);
        put_long(out, bytes);
    }

    /// What a filter sees. A void is absent.
    #[inline]
    pub fn value(self) -> Option<Value<'a>> {
        Some(match self {
            Self::Bool(value) => Value::Bool(value),
            Self::Integer(value) => Value::Integer(value),
            Self::Float32(value) => Value::Float32(value),
            Self::Float(value) => Value::Float(value),
            Self::Decimal { scale, value } => Value::Decimal { scale, value },
            Self::Text(bytes) | Self::Binary(bytes) => Value::Text(bytes),
            Self::Timestamp(seconds) => Value::Unsigned(seconds),
            Self::Array(_) | Self::Table(_) => Value::Opaque,
            Self::Void => return None,
        })
    }

    /// What the value adds to the size of its message.
    #[inline]
    fn size(self) -> usize {
        match self {
            Self::Text(bytes) | Self::Array(Array(bytes)) | Self::Table(Table(bytes)) => {
                bytes.len()
            }
            _ => self.value().and_then(|value| value.text()).map_or(0, |text| text.len()),
        }
    }
}

/// The entries of a table, without the leading length. Reading stops quietly at a malformed
/// entry, so bytes from outside go through [`Table::checked`] first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Table<'a>(pub &'a [u8]);

impl<'a> Table<'a> {
    pub fn checked(entries: &'a [u8]) -> Result<Self, Malformed> {
        Field::Table(Self(entries)).check(0).map(|()| Self(entries))
    }

    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (&'a [u8], Field<'a>)> {
        Entries(Reader(self.0))
    }

    #[inline]
    pub fn field(self, key: impl AsRef<[u8]>) -> Option<Field<'a>> {
        self.entries().find(|(found, _)| *found == key.as_ref()).map(|(_, field)| field)
    }

    /// The bytes of the keys and values, which count toward the size of a message.
    pub(crate) fn size(self) -> usize {
        self.entries().map(|(key, field)| key.len() + field.size()).sum()
    }
}

struct Entries<'a>(Reader<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a [u8], Field<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.short().ok()?, Field::read(&mut self.0).ok()?))
    }
}

/// The items of an array, without the leading length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Array<'a>(pub &'a [u8]);

impl<'a> Array<'a> {
    pub fn items(self) -> impl Iterator<Item = Field<'a>> {
        let mut from = Reader(self.0);
        std::iter::from_fn(move || Field::read(&mut from).ok())
    }

    #[inline]
    pub(crate) fn texts(self) -> impl Iterator<Item = &'a [u8]> {
        self.items().filter_map(|item| match item {
            Field::Text(text) => Some(text),
            _ => None,
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct TableWriter(Vec<u8>);

impl TableWriter {
    /// Starts from the entries of `table` that `keep` accepts, byte for byte.
    pub fn keeping(table: Table<'_>, keep: impl Fn(&[u8]) -> bool) -> Self {
        let mut kept = Vec::with_capacity(table.0.len());
        let mut from = Reader(table.0);
        loop {
            let entry = from.0;
            let (Ok(key), Ok(_)) = (from.short(), Field::read(&mut from)) else {
                return Self(kept);
            };
            if keep(key) {
                kept.put_slice(&entry[..entry.len() - from.0.len()]);
            }
        }
    }

    pub fn put(&mut self, key: impl AsRef<[u8]>, field: Field<'_>) -> &mut Self {
        put_short(&mut self.0, key.as_ref());
        field.write(&mut self.0);
        self
    }

    /// For a protocol that has only numbers and text.
    #[inline]
    pub fn put_value(&mut self, key: &str, value: Value<'_>) -> &mut Self {
        match value {
            Value::Integer(number) => self.put(key, Field::Integer(number)),
            Value::Float(number) if number.is_finite() => self.put(key, Field::Float(number)),
            other => self.put(key, Field::Text(&other.text().unwrap_or_default())),
        }
    }

    pub fn put_text(&mut self, key: &str, text: &str) -> &mut Self {
        self.put(key, Field::Text(text.as_bytes()))
    }

    pub fn table(&self) -> Table<'_> {
        Table(&self.0)
    }
}
