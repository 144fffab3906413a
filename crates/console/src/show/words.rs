//! Numbers and times as people read them.

use std::time::Duration;

use fanq_model::{GroupInfo, Timestamp};

pub(crate) fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// As in "1 message" and "2 messages".
pub(crate) fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

pub(crate) fn rate(per_second: f64) -> String {
    match per_second {
        0.0 => "0/s".into(),
        ..0.1 => "<0.1/s".into(),
        ..10.0 => format!("{per_second:.1}/s"),
        _ => format!("{}/s", count(per_second.round() as u64)),
    }
}

/// Rounded down to its two largest units.
pub(crate) fn age(age: Duration) -> String {
    let seconds = age.as_secs();
    let parts = [
        (seconds / 86_400, "d"),
        (seconds / 3600 % 24, "h"),
        (seconds / 60 % 60, "m"),
        (seconds % 60, "s"),
    ];
    let largest = parts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .take(2)
        .map(|(count, unit)| format!("{count}{unit}"));
    if seconds == 0 { "0s".into() } else { Vec::from_iter(largest).join(" ") }
}

pub(crate) fn time(at: Timestamp) -> String {
    let at = jiff::Timestamp::from_millisecond(at.min(Timestamp::YEAR_9999).0 as i64);
    at.expect("every time from 1970 to 9999 is in range").strftime("%F %T UTC").to_string()
}

pub(crate) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// The primary group's default name is a mouthful.
pub(crate) fn group_name(group: &GroupInfo) -> &str {
    match group.settings.name.as_str() {
        fanq_model::DEFAULT_PRIMARY_NAME if group.is_primary() => "primary",
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        assert_eq!([0, 999, 1000, 12_345_678].map(count), ["0", "999", "1,000", "12,345,678"]);
        assert_eq!([0.0, 0.01, 2.54, 1234.5].map(rate), ["0/s", "<0.1/s", "2.5/s", "1,235/s"]);
        assert_eq!(age(Duration::from_millis(3_725_900)), "1h 2m");
        assert_eq!(time(Timestamp(u64::MAX)), "9999-01-01 00:00:00 UTC");
    }
}
