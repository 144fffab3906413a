//! Durations and sizes as people write them, in a file, on the command line and in the console.
//!
//! Invariant: what is spelt reads back exactly.

use std::time::Duration;

use bytesize::ByteSize;

use crate::Timestamp;
use crate::text::quoted;

const TIME_UNITS: [(&str, u128); 4] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
const SIZE_UNITS: [(&str, u128); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

/// A bare number counts seconds. A refusal continues a sentence that begins with what was given.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    const MALFORMED: &str = r#"must be a duration such as 30, "30s", "5m", "1h30m" or "7d""#;
    if text.contains('M') {
        return Err("has an M, which may mean months; write minutes as m");
    }
    let with_units = |_| {
        let span: jiff::Span = text.trim().to_ascii_lowercase().parse().ok()?;
        // Without a date to start from, a year has no length.
        span.to_duration(jiff::civil::date(2001, 1, 1)).ok()?.try_into().ok()
    };
    let span = text.trim().parse().map_or_else(with_units, |it| Some(Duration::from_secs(it)));
    let span =
        Some(span.ok_or(MALFORMED)?).filter(|span| span.subsec_nanos().is_multiple_of(1_000_000));
    span.ok_or("must be a whole number of milliseconds")
}

/// A point in time as a person gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    At(Timestamp),
    Ago(Duration),
}

impl Moment {
    /// A refusal continues a sentence that begins with the name of what was given.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if let Ok(time) = text.parse::<jiff::Timestamp>() {
            return Ok(Self::At(Timestamp(time.as_millisecond().try_into().unwrap_or_default())));
        }
        let span = text.strip_suffix("ago").unwrap_or(text).trim();
        // A bare number may be a year, or seconds since 1970, and as a duration would reach too far.
        let ago = parse_duration(span).ok().filter(|_| span.ends_with(char::is_alphabetic));
        ago.map(Self::Ago).ok_or_else(|| {
            format!(
                "must be a time with its zone, such as 2027-01-02T15:04:05Z, or a duration ago, \
                 such as 90s, 30m, 2h or 7d, not {}",
                quoted(text)
            )
        })
    }

    pub fn at(self, now: Timestamp) -> Timestamp {
        match self {
            Self::At(time) => time,
            Self::Ago(span) => now - span,
        }
    }
}

pub fn parse_size(text: &str) -> Option<u64> {
    text.trim().parse::<ByteSize>().ok().map(|size| size.0)
}

/// To the millisecond.
pub fn spell_duration(span: Duration) -> String {
    match span.as_millis() {
        0 => "0s".to_owned(),
        millis => in_largest_unit(millis, &TIME_UNITS, "ms"),
    }
}

pub fn spell_size(bytes: u64) -> String {
    in_largest_unit(bytes.into(), &SIZE_UNITS, "")
}

fn in_largest_unit(amount: u128, units: &[(&str, u128)], base_unit: &str) -> String {
    match units.iter().find(|(_, size)| amount > 0 && amount.is_multiple_of(*size)) {
        Some((unit, size)) => format!("{}{unit}", amount / size),
        None => format!("{amount}{base_unit}"),
    }
}
