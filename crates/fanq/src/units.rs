//! Durations and sizes as the types of flags.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use fanq_model::units::{parse_duration, parse_size, spell_duration, spell_size};

/// A duration in whole seconds, which is how the API counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seconds(pub(crate) u32);

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let duration = parse_duration(text)?;
        if duration.subsec_nanos() != 0 {
            return Err("use a whole number of seconds");
        }
        duration.as_secs().try_into().map(Self).map_err(|_| "that is more than a century")
    }
}

impl From<Seconds> for Duration {
    fn from(seconds: Seconds) -> Self {
        Self::from_secs(seconds.0.into())
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell_duration((*self).into()))
    }
}

/// A duration in whole milliseconds, which is how delays count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Millis(pub(crate) u64);

impl FromStr for Millis {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let duration = parse_duration(text)?;
        duration.as_millis().try_into().map(Self).map_err(|_| "that is more than a century")
    }
}

/// A number of bytes. It displays exactly, so that what is shown can be typed back in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size(pub(crate) u64);

impl Size {
    pub(crate) fn parse_within(text: &str, least: u64, most: u64) -> Result<Self, String> {
        let size: Self = text.parse()?;
        if !(least..=most).contains(&size.0) {
            return Err(format!("use a size from {} to {}", Self(least), Self(most)));
        }
        Ok(size)
    }
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_size(text).map(Self).ok_or("write a size such as 4096, 256KiB or 16MiB")
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell_size(self.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_exactly_or_refused() {
        let cases = [
            ("0", Some(0)),
            ("30", Some(30)),
            ("30s", Some(30)),
            ("5m", Some(300)),
            ("5 minutes", Some(300)),
            ("1h30m", Some(5400)),
            ("1.5h", Some(5400)),
            ("7d", Some(604_800)),
            ("2H", Some(7200)),
            ("5M", None),
            ("500ms", None),
            ("-1", None),
            ("", None),
            ("99999999999", None),
        ];
        for (text, seconds) in cases {
            assert_eq!(text.parse().ok(), seconds.map(Seconds), "{text:?}");
        }
    }

    #[test]
    fn sizes_are_read_in_binary_and_decimal_units_and_shown_exactly() {
        let cases = [
            ("1025", Some("1025")),
            ("16MiB", Some("16MiB")),
            ("16 mib", Some("16MiB")),
            ("1.5GiB", Some("1536MiB")),
            ("2kB", Some("2000")),
            ("-1", None),
            ("lots", None),
        ];
        for (text, shown) in cases {
            let size = text.parse::<Size>().ok().map(|size| size.to_string());
            assert_eq!(size.as_deref(), shown, "{text:?}");
        }
    }
}
