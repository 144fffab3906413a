//! The exact type of a table's value, which [`Field`] does not keep for integers.
//!
//! Invariant: a scalar that is written from the text that a filter sees has the bytes that it had.

use bytes::BufMut;

use crate::table::{Array, Field, Table};
use crate::wire::Reader;

/// Each letter of the wire, with its name.
const NAMES: [(u8, &str); 18] = [
    (b'S', "text"),
    (b'x', "bytes"),
    (b't', "bool"),
    (b'b', "int8"),
    (b'B', "uint8"),
    (b's', "int16"),
    (b'u', "uint16"),
    (b'I', "int32"),
    (b'i', "uint32"),
    (b'l', "int64"),
    (b'L', "longlong"),
    (b'f', "float32"),
    (b'd', "float64"),
    (b'D', "decimal"),
    (b'T', "timestamp"),
    (b'A', "array"),
    (b'F', "table"),
    (b'V', "void"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldType(u8);

impl FieldType {
    pub const TEXT: Self = Self(b'S');
    pub const ARRAY: Self = Self(b'A');
    pub const TABLE: Self = Self(b'F');
    pub const VOID: Self = Self(b'V');

    pub fn names() -> [&'static str; NAMES.len()] {
        NAMES.map(|(_, name)| name)
    }

    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, it)| *it == name).map(|&(letter, _)| Self(letter))
    }

    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(it, _)| *it == self.0).expect("a letter that was read as a type").1
    }

    /// The letter and the value that `text` spells, or `None` if it spells none of this type.
    /// An array or a table is given as its bytes, which the caller has to check.
    pub fn encode(self, text: &[u8]) -> Option<Vec<u8>> {
        let (mut out, spelled) = (Vec::new(), str::from_utf8(text).ok());
        let field = match self.0 {
            b'S' => Field::Text(text),
            b'x' => Field::Binary(text),
            b'A' => Field::Array(Array(text)),
            b'F' => Field::Table(Table(text)),
            b'V' => text.is_empty().then_some(Field::Void)?,
            b't' => Field::Bool(spelled?.parse().ok()?),
            b'f' => Field::Float32(spelled?.parse().ok().filter(|it: &f32| it.is_finite())?),
            b'd' => Field::Float(spelled?.parse().ok().filter(|it: &f64| it.is_finite())?),
            b'T' => Field::Timestamp(spelled?.parse().ok()?),
            b'D' => decimal(spelled?)?,
            letter => return integer(letter, spelled?.parse().ok()?),
        };
        field.write(&mut out);
        Some(out)
    }
}

fn decimal(text: &str) -> Option<Field<'static>> {
    let (whole, places) = text.split_once('.').unwrap_or((text, ""));
    let value = [whole, places].concat().parse().ok()?;
    let scale = places.len().try_into().ok()?;
    places.bytes().all(|it| it.is_ascii_digit()).then_some(Field::Decimal { scale, value })
}

fn integer(letter: u8, value: i64) -> Option<Vec<u8>> {
    let mut out = vec![letter];
    match letter {
        b'b' => out.put_i8(value.try_into().ok()?),
        b'B' => out.put_u8(value.try_into().ok()?),
        b's' => out.put_i16(value.try_into().ok()?),
        b'u' => out.put_u16(value.try_into().ok()?),
        b'I' => out.put_i32(value.try_into().ok()?),
        b'i' => out.put_u32(value.try_into().ok()?),
        _ => out.put_i64(value),
    }
    Some(out)
}

fn read<'a>(from: &mut Reader<'a>) -> Option<(FieldType, Field<'a>)> {
    Some((FieldType(*from.0.first()?), Field::read(from).ok()?))
}

impl<'a> Table<'a> {
    pub fn typed_entries(self) -> impl Iterator<Item = (&'a [u8], (FieldType, Field<'a>))> {
        let mut from = Reader(self.0);
        std::iter::from_fn(move || Some((from.short().ok()?, read(&mut from)?)))
    }
}

impl<'a> Array<'a> {
    pub fn typed_items(self) -> impl Iterator<Item = (FieldType, Field<'a>)> {
        let mut from = Reader(self.0);
        std::iter::from_fn(move || read(&mut from))
    }
}
