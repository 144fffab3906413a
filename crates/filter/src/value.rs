//! An attribute's value, and its two readings: as text and as a number.

use std::borrow::Cow;
use std::fmt::{self, Write};

use smallvec::SmallVec;

use crate::number::Number;

/// The value of an attribute, as its protocol typed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    /// Need not be UTF-8.
    Text(&'a [u8]),
    Integer(i64),
    Unsigned(u64),
    Float(f64),
    /// Apart from `Float`, because widening would turn 19.99 into 19.989999771118164.
    Float32(f32),
    /// `value` divided by ten to the power of `scale`.
    Decimal {
        scale: u8,
        value: i32,
    },
    Bool(bool),
    /// An array or a table: it is present, and compares with nothing.
    Opaque,
}

impl<'a> Value<'a> {
    /// A number as its sender wrote it. One that no integer or float holds exactly stays text,
    /// which a filter compares with a number all the same.
    pub fn of_number(written: &'a str) -> Self {
        let text = Self::Text(written.as_bytes());
        if !written.contains(['.', 'e', 'E']) {
            return written.parse().map_or(text, Self::Integer);
        }
        let Ok(float) = written.parse().map(Self::Float) else { return text };
        let meant = text.number();
        let is_exact = float.number() == meant && float.with_text(Number::parse) == Some(meant);
        if is_exact { float } else { text }
    }

    /// The text that a string literal is compared with, or `None` for [`Value::Opaque`].
    ///
    /// A float has the fewest digits that read back as itself, so 40.0 is `40`.
    pub fn text(&self) -> Option<Cow<'a, [u8]>> {
        match *self {
            Self::Text(text) => Some(Cow::Borrowed(text)),
            _ => self.with_text(|text| Cow::Owned(text.to_vec())),
        }
    }

    /// Like [`Value::text`], but spells numbers out on the stack.
    pub(crate) fn with_text<T>(self, read: impl FnOnce(&[u8]) -> T) -> Option<T> {
        let spelled = match self {
            Self::Text(text) => return Some(read(text)),
            Self::Opaque => return None,
            Self::Integer(value) => spell(value),
            Self::Unsigned(value) => spell(value),
            Self::Float(value) => spell(value),
            Self::Float32(value) => spell(value),
            Self::Decimal { scale, value } => spell_decimal(scale.into(), value),
            Self::Bool(value) => spell(value),
        };
        Some(read(&spelled.0))
    }

    pub(crate) fn number(self) -> Option<Number> {
        match self {
            Self::Text(text) => Number::parse(text),
            Self::Integer(value) => Some(Number::scaled(value.into(), 0)),
            Self::Unsigned(value) => Some(Number::scaled(value.into(), 0)),
            Self::Float(value) => read_float(value, value),
            Self::Float32(value) => read_float(value.into(), value),
            Self::Decimal { scale, value } => Some(Number::scaled(value.into(), scale)),
            Self::Bool(_) | Self::Opaque => None,
        }
    }
}

/// A float stands for the decimal that its sender wrote, so that 19.99 equals `19.99`. In the
/// range of 64-bit integers a whole float is taken exactly: its shortest form may be another integer.
fn read_float(exact: f64, shortest: impl fmt::LowerExp) -> Option<Number> {
    if exact.fract() == 0.0 && exact.abs() <= u64::MAX as f64 {
        return Some(Number::scaled(exact as i128, 0));
    }
    Number::parse(&spell(format_args!("{shortest:e}")).0)
}

#[derive(Default)]
struct Spelled(SmallVec<[u8; 64]>);

impl Write for Spelled {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

fn spell(value: impl fmt::Display) -> Spelled {
    let mut spelled = Spelled::default();
    write!(spelled, "{value}").expect("writing to memory cannot fail");
    spelled
}

fn spell_decimal(scale: usize, value: i32) -> Spelled {
    let sign = if value < 0 { "-" } else { "" };
    let mut spelled = spell(format_args!("{sign}{:01$}", value.unsigned_abs(), scale + 1));
    if scale > 0 {
        spelled.0.insert(spelled.0.len() - scale, b'.');
    }
    spelled
}
