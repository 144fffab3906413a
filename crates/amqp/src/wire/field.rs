//! How each type of a method's field is laid out.

use fanq_message::{Malformed, Reader, Table, put_long, put_short};

/// Bytes behind a four-byte length. A plain slice or `str` has a one-byte length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Long<'a>(pub &'a [u8]);

pub(super) trait Field<'a>: Sized {
    fn read(from: &mut Reader<'a>) -> Result<Self, Malformed>;
    fn write(self, out: &mut Vec<u8>);
}

macro_rules! integer_fields {
    ($($integer:ty),+) => {$(
        impl Field<'_> for $integer {
            #[inline]
            fn read(from: &mut Reader<'_>) -> Result<Self, Malformed> {
                from.array().map(Self::from_be_bytes)
            }

            #[inline]
            fn write(self, out: &mut Vec<u8>) {
                out.extend_from_slice(&self.to_be_bytes());
            }
        }
    )+};
}

integer_fields!(u8, u16, u32, u64);

impl<'a> Field<'a> for &'a [u8] {
    #[inline]
    fn read(from: &mut Reader<'a>) -> Result<Self, Malformed> {
        from.short()
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        put_short(out, self);
    }
}

impl<'a> Field<'a> for &'a str {
    #[inline]
    fn read(from: &mut Reader<'a>) -> Result<Self, Malformed> {
        from.name()
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        put_short(out, &self.as_bytes()[..self.floor_char_boundary(u8::MAX.into())]);
    }
}

impl<'a> Field<'a> for Long<'a> {
    fn read(from: &mut Reader<'a>) -> Result<Self, Malformed> {
        from.long().map(Self)
    }

    fn write(self, out: &mut Vec<u8>) {
        put_long(out, self.0);
    }
}

impl<'a> Field<'a> for Table<'a> {
    fn read(from: &mut Reader<'a>) -> Result<Self, Malformed> {
        Self::checked(from.long()?)
    }

    fn write(self, out: &mut Vec<u8>) {
        put_long(out, self.0);
    }
}

/// Flags share one byte, from its lowest bit.
impl<const N: usize> Field<'_> for [bool; N] {
    #[inline]
    fn read(from: &mut Reader<'_>) -> Result<Self, Malformed> {
        from.u8().map(|byte| std::array::from_fn(|bit| byte >> bit & 1 != 0))
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.push(self.iter().rfold(0, |byte, &flag| byte << 1 | u8::from(flag)));
    }
}

/// A flag that has its byte to itself.
impl Field<'_> for bool {
    #[inline]
    fn read(from: &mut Reader<'_>) -> Result<Self, Malformed> {
        Field::read(from).map(|[flag]: [bool; 1]| flag)
    }

    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.push(self.into());
    }
}
