//! Durations and sizes in a file. What is shown reads back exactly.

use std::ops::RangeInclusive;
use std::time::Duration;

use bytesize::ByteSize;
use fanq_engine::Backoff;

use crate::mistake::Checked;
use crate::node::Node;

/// Ten years, the most that an AMQP declare may give.
const LONGEST: Duration = Duration::from_secs(315_360_000);
const TIME_UNITS: [(&str, u128); 4] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)];
const SIZE_UNITS: [(&str, u128); 3] = [("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)];

fn in_largest_unit(amount: u128, units: &[(&str, u128)]) -> Option<String> {
    let (unit, size) = units.iter().find(|(_, size)| amount > 0 && amount.is_multiple_of(*size))?;
    Some(format!("{}{unit}", amount / size))
}

fn spell(span: Duration) -> String {
    match span.as_millis() {
        0 => "0s".to_owned(),
        millis => in_largest_unit(millis, &TIME_UNITS).unwrap_or_else(|| format!("{millis}ms")),
    }
}

pub(crate) fn show_duration(span: Duration) -> String {
    format!("\"{}\"", spell(span))
}

pub(crate) fn show_backoff(Backoff { least, most }: Backoff) -> String {
    if least == most {
        show_duration(least)
    } else {
        format!("\"{}..{}\"", spell(least), spell(most))
    }
}

pub(crate) fn show_size(bytes: u64) -> String {
    match in_largest_unit(bytes.into(), &SIZE_UNITS) {
        Some(size) => format!("\"{size}\""),
        // TOML's integers are signed.
        None if i64::try_from(bytes).is_err() => format!("\"{bytes}\""),
        None => bytes.to_string(),
    }
}

impl Node<'_> {
    fn parse_duration(self, text: &str) -> Checked<Duration> {
        // "5M" is five months to the parser, and five minutes to most who type it.
        if text.contains('M') {
            return Err(self.invalid("has an M, which may mean months; write minutes as m"));
        }
        let span = humantime::parse_duration(&text.trim().to_ascii_lowercase()).ok();
        span.filter(|span| span.subsec_nanos().is_multiple_of(1_000_000)).ok_or_else(|| {
            self.invalid(r#"must be a duration with a unit, such as "30s", "5m", "1h30m" or "7d""#)
        })
    }

    fn within(self, span: Duration, least: Duration, most: Duration) -> Checked<Duration> {
        if !(least..=most).contains(&span) {
            return Err(self.invalid(format_args!(
                "must be from {} to {}",
                spell(least),
                spell(most)
            )));
        }
        Ok(span)
    }

    /// A bare number is seconds, as on the command line.
    pub(crate) fn seconds(self, range: RangeInclusive<u64>) -> Checked<Duration> {
        let span = match self.as_integer().map(u64::try_from) {
            Some(Ok(seconds)) => Duration::from_secs(seconds),
            _ => self.parse_duration(self.value.as_str().unwrap_or_default())?,
        };
        if span.subsec_nanos() != 0 {
            return Err(self.invalid("must be a whole number of seconds"));
        }
        self.within(span, Duration::from_secs(*range.start()), Duration::from_secs(*range.end()))
    }

    /// A bare number is refused: AMQP counts these in milliseconds, and the other keys in seconds.
    pub(crate) fn millis(self, least: u64) -> Checked<Duration> {
        let span = match self.as_integer() {
            Some(0) => Duration::ZERO,
            Some(n @ 1..) => {
                return Err(self.invalid(format_args!(r#"needs a unit; write "{n}ms" or "{n}s""#)));
            }
            _ => self.parse_duration(self.value.as_str().unwrap_or_default())?,
        };
        self.within(span, Duration::from_millis(least), LONGEST)
    }

    pub(crate) fn backoff(self) -> Checked<Backoff> {
        let text = self.value.as_str().unwrap_or_default();
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        let (least, most) = (self.parse_duration(least)?, self.parse_duration(most)?);
        if least > most {
            return Err(self.invalid(r#"must give the shorter wait first, as in "1s..5m""#));
        }
        let within = |span| self.within(span, Duration::from_millis(1), LONGEST);
        Ok(Backoff { least: within(least)?, most: within(most)? })
    }

    pub(crate) fn size(self) -> Checked<u64> {
        let bytes = match self.value.as_str() {
            Some(text) => text.trim().parse::<ByteSize>().ok().map(|size| size.0),
            None => self.as_integer().and_then(|bytes| bytes.try_into().ok()),
        };
        bytes.ok_or_else(|| self.invalid(r#"must be a size such as 4096, "256KiB" or "16MiB""#))
    }
}
