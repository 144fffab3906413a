//! The big-endian primitives that tables, properties and AMQP methods are made of.

use bytes::BufMut;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("a field is cut short")]
    Truncated,
    #[error("bytes are left over after the last field")]
    Trailing,
    #[error("a table holds the unknown type letter {:?}", char::from(*.0))]
    UnknownType(u8),
    #[error("a table holds a float that is not a finite number")]
    NotFinite,
    #[error("tables and arrays are nested more than {} deep", crate::table::MAX_DEPTH)]
    TooDeep,
    #[error("a name is not UTF-8")]
    NotUtf8,
}

/// Takes fields off the front of a slice.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.0.split_off(..len).ok_or(Malformed::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (taken, rest) = self.0.split_first_chunk().ok_or(Malformed::Truncated)?;
        self.0 = rest;
        Ok(*taken)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8, Malformed> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16, Malformed> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32, Malformed> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64, Malformed> {
        self.array().map(u64::from_be_bytes)
    }

    /// Bytes behind a one-byte length.
    #[inline]
    pub fn short(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.u8()?;
        self.take(len.into())
    }

    /// Bytes behind a four-byte length.
    #[inline]
    pub fn long(&mut self) -> Result<&'a [u8], Malformed> {
        let len = self.u32()?;
        self.take(len as usize)
    }

    /// UTF-8 behind a one-byte length.
    #[inline]
    pub fn name(&mut self) -> Result<&'a str, Malformed> {
        str::from_utf8(self.short()?).map_err(|_| Malformed::NotUtf8)
    }
}

/// Writes at most the first 255 bytes, which is all that the length can say.
#[inline]
pub fn put_short(out: &mut impl BufMut, bytes: &[u8]) {
    let len = u8::try_from(bytes.len()).unwrap_or(u8::MAX);
    out.put_u8(len);
    out.put_slice(&bytes[..len.into()]);
}

#[inline]
pub fn put_long(out: &mut impl BufMut, bytes: &[u8]) {
    out.put_u32(bytes.len() as u32);
    out.put_slice(bytes);
}
