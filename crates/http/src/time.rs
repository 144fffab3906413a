//! Writes times as OCI does: RFC 3339, in UTC, with milliseconds.

use std::fmt::Write;

use fanq_model::Timestamp;

pub(crate) fn rfc3339(at: Timestamp) -> String {
    TimeText::default().of(at).to_owned()
}

/// Remembers the last time written, since the messages of a batch mostly share theirs.
#[derive(Default)]
pub(crate) struct TimeText {
    at: Option<Timestamp>,
    text: String,
}

impl TimeText {
    #[inline]
    pub(crate) fn of(&mut self, at: Timestamp) -> &str {
        if self.at != Some(at) {
            self.at = Some(at);
            self.text.clear();
            write!(self.text, "{at}").expect("writing to memory cannot fail");
        }
        &self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_always_has_three_decimals_and_a_four_digit_year() {
        let cases = [
            (0, "1970-01-01T00:00:00.000Z"),
            (1_767_323_045_678, "2026-01-02T03:04:05.678Z"),
            (1_767_323_045_600, "2026-01-02T03:04:05.600Z"),
            (u64::MAX, "9999-01-01T00:00:00.000Z"),
        ];
        let mut text = TimeText::default();
        for (millis, expected) in cases {
            assert_eq!(text.of(Timestamp(millis)), expected);
        }
    }
}
