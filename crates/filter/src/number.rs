//! Decimal numbers that compare without rounding.
//!
//! Invariant: equal numbers have equal fields however they were written, so the index can hash them.

use std::cmp::Ordering;

/// As many significant digits as a `u128` always holds.
pub(crate) const MAX_DIGITS: u32 = 38;
/// The size of a literal lies between ten to the minus this and ten to this.
pub(crate) const MAX_EXPONENT: i64 = 9999;

const POWERS_OF_TEN: [u128; MAX_DIGITS as usize] = {
    let mut powers = [1; MAX_DIGITS as usize];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Number {
    /// -1, 0 or 1.
    sign: i8,
    /// The power of ten of the first digit. It saturates, far beyond that of any literal.
    exponent: i64,
    /// Padded with zeros on the right to `MAX_DIGITS`.
    digits: u128,
    /// More digits followed, not all zero. That is enough to order it against any literal.
    truncated: bool,
}

impl Number {
    const ZERO: Self = Self { sign: 0, exponent: 0, digits: 0, truncated: false };

    /// Below every number that can be written.
    pub(crate) const BOTTOM: Self = Self { sign: -2, ..Self::ZERO };
    /// Above every number that can be written.
    pub(crate) const TOP: Self = Self { sign: 2, ..Self::ZERO };

    /// `value` divided by ten to the power of `scale`; `value` has at most `MAX_DIGITS` digits.
    pub(crate) fn scaled(value: i128, scale: u8) -> Self {
        let magnitude = value.unsigned_abs();
        let Some(log) = magnitude.checked_ilog10() else { return Self::ZERO };
        Self {
            sign: value.signum() as i8,
            exponent: i64::from(log) - i64::from(scale),
            digits: pad(magnitude, log + 1),
            truncated: false,
        }
    }

    /// Reads an optional sign, digits with an optional point, and an optional exponent.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let (sign, rest) = split_sign(text);
        let (whole, rest) = split_digits(rest);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        let written_exponent = match rest {
            [] => 0,
            [b'e' | b'E', exponent @ ..] => parse_exponent(exponent)?,
            _ => return None,
        };

        let mut first_digit = whole.len() as i64 - 1;
        let (mut digits, mut count, mut truncated) = (0, 0, false);
        for digit in whole.iter().chain(fraction).map(|byte| byte - b'0') {
            if count == 0 && digit == 0 {
                first_digit -= 1;
            } else if count < MAX_DIGITS {
                digits = digits * 10 + u128::from(digit);
                count += 1;
            } else {
                truncated |= digit != 0;
            }
        }
        if count == 0 {
            return Some(Self::ZERO);
        }
        let exponent = written_exponent.saturating_add(first_digit);
        Some(Self { sign, exponent, digits: pad(digits, count), truncated })
    }

    /// Whether every comparison with this number is exact, as it must be for a literal.
    pub(crate) fn is_exact(&self) -> bool {
        !self.truncated && (-MAX_EXPONENT..=MAX_EXPONENT).contains(&self.exponent)
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitude = |number: &Self| (number.exponent, number.digits, number.truncated);
        self.sign.cmp(&other.sign).then_with(|| {
            let order = magnitude(self).cmp(&magnitude(other));
            if self.sign < 0 { order.reverse() } else { order }
        })
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

fn pad(digits: u128, count: u32) -> u128 {
    digits * POWERS_OF_TEN[(MAX_DIGITS - count) as usize]
}

fn split_sign(text: &[u8]) -> (i8, &[u8]) {
    match text {
        [b'-', rest @ ..] => (-1, rest),
        [b'+', rest @ ..] => (1, rest),
        _ => (1, text),
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn parse_exponent(text: &[u8]) -> Option<i64> {
    let (sign, rest) = split_sign(text);
    let (digits @ [_, ..], []) = split_digits(rest) else { return None };
    let append = |sum: i64, byte: &u8| sum.saturating_mul(10).saturating_add((byte - b'0').into());
    Some(digits.iter().fold(0, append) * i64::from(sign))
}
