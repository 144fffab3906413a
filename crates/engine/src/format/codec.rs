//! The primitives of records and snapshots: variable-length integers and counted bytes.

use std::time::Duration;

use fanq_message::Table;

const AFTER_DAMAGE: &str = "restore a backup or, on a data directory, run `fanq repair`";

/// Stored bytes that passed their checksum and still cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRecord {
    #[error(
        "it holds the unknown {what} {code}, so a newer fanq wrote it; \
         run that version or a later one"
    )]
    Unknown { what: &'static str, code: u64 },
    #[error("a record is cut short or malformed; {AFTER_DAMAGE}")]
    Malformed,
    #[error("a record contradicts the ones before it ({0}); {AFTER_DAMAGE}")]
    Inconsistent(&'static str),
}

pub(crate) type Decoded<T> = Result<T, BadRecord>;

/// No real count or id comes near this, and one below it cannot overflow by counting on.
pub(crate) fn countable(value: u64) -> Decoded<u64> {
    if value < 1 << 62 { Ok(value) } else { Err(BadRecord::Malformed) }
}

pub(crate) trait Put {
    fn number(&mut self, value: impl Into<u64>) -> &mut Self;
    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self;

    /// `value` as its distance from `previous`, in either direction.
    fn step(&mut self, previous: u64, value: u64) -> &mut Self {
        let distance = value.wrapping_sub(previous).cast_signed();
        self.number((distance << 1 ^ distance >> 63).cast_unsigned())
    }

    fn count(&mut self, count: usize) -> &mut Self {
        self.number(count as u64)
    }

    fn span(&mut self, span: Duration) -> &mut Self {
        self.number(u64::try_from(span.as_millis()).unwrap_or(u64::MAX))
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn number(&mut self, value: impl Into<u64>) -> &mut Self {
        let mut value = value.into();
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
        self
    }

    #[inline]
    fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.count(bytes.as_ref().len()).extend_from_slice(bytes.as_ref());
        self
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Decoder<'a>(pub(crate) &'a [u8]);

impl<'a> Decoder<'a> {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(crate) fn u64(&mut self) -> Decoded<u64> {
        let mut value = 0;
        for (at, &byte) in self.0.iter().take(10).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                return Ok(value);
            }
        }
        Err(BadRecord::Malformed)
    }

    #[inline]
    pub(crate) fn number<T: TryFrom<u64>>(&mut self) -> Decoded<T> {
        T::try_from(self.u64()?).map_err(|_| BadRecord::Malformed)
    }

    pub(crate) fn counter(&mut self) -> Decoded<u64> {
        countable(self.u64()?)
    }

    pub(super) fn flag(&mut self) -> Decoded<bool> {
        Ok(self.u64()? != 0)
    }

    #[inline]
    pub(crate) fn step(&mut self, previous: u64) -> Decoded<u64> {
        let folded = self.u64()?;
        Ok(previous.wrapping_add(folded >> 1 ^ (folded & 1).wrapping_neg()))
    }

    pub(crate) fn span(&mut self) -> Decoded<Duration> {
        self.u64().map(Duration::from_millis)
    }

    #[inline]
    pub(crate) fn bytes(&mut self) -> Decoded<&'a [u8]> {
        let len: usize = self.number()?;
        self.0.split_off(..len).ok_or(BadRecord::Malformed)
    }

    pub(crate) fn text(&mut self) -> Decoded<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| BadRecord::Malformed)
    }

    pub(super) fn string(&mut self) -> Decoded<String> {
        self.text().map(str::to_owned)
    }

    /// The entries of an AMQP table.
    pub(super) fn table(&mut self) -> Decoded<Vec<u8>> {
        Table::checked(self.bytes()?).map(|it| it.0.to_vec()).or(Err(BadRecord::Malformed))
    }

    /// A count, then that many items. Nothing is allocated on the word of the count.
    pub(crate) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Decoded<T>,
    ) -> Decoded<Vec<T>> {
        (0..self.u64()?).map(|_| item(self)).collect()
    }

    /// Numbered fields up to a 0. `field` says whether it knew the number.
    pub(crate) fn fields(
        &mut self,
        what: &'static str,
        mut field: impl FnMut(u64, &mut Self) -> Decoded<bool>,
    ) -> Decoded<()> {
        loop {
            match self.u64()? {
                0 => return Ok(()),
                code if field(code, self)? => {}
                code => return Err(BadRecord::Unknown { what, code }),
            }
        }
    }

    /// The one of `known` whose place in the list is stored.
    pub(super) fn one_of<T: Copy>(&mut self, what: &'static str, known: &[T]) -> Decoded<T> {
        let code = self.u64()?;
        known.get(code as usize).copied().ok_or(BadRecord::Unknown { what, code })
    }
}

/// A value that has a stored form.
pub(crate) trait Encode: Sized {
    fn encode(&self, out: &mut Vec<u8>);
    fn decode(from: &mut Decoder<'_>) -> Decoded<Self>;
}

/// Writes a numbered field, unless it has no value.
pub(crate) fn optional<T>(
    out: &mut Vec<u8>,
    code: u8,
    value: Option<T>,
    put: impl FnOnce(&mut Vec<u8>, T) -> &mut Vec<u8>,
) {
    if let Some(value) = value {
        put(out.number(code), value);
    }
}
