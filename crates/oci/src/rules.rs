//! The ranges and sizes that requests are held to: OCI's under `--oci-limits`, else fanq's own.

use std::fmt::Display;

use fanq_filter::Syntax;
use fanq_message::MAX_CHANNEL_CHARS;

use crate::Options;
use crate::error::{ApiError, Code};

const MIB: usize = 1 << 20;

/// The typed SDKs read every setting as a 32-bit integer.
const SDK_MAX: u32 = i32::MAX as u32;

/// Inclusive bounds on a number, a length or a count.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    min: u32,
    max: u32,
    /// The flag that `max` comes from.
    setting: Option<&'static str>,
}

impl Range {
    pub(crate) const NAME_CHARS: Self = Self::new(1, 255);
    pub(crate) const PERCENT: Self = Self::new(1, 100);
    pub(crate) const ANY_SPAN: Self = Self::new(0, SDK_MAX);
    pub(crate) const PAGE_ITEMS: Self = Self::new(1, 1000);

    pub(crate) const fn new(min: u32, max: u32) -> Self {
        Self { min, max, setting: None }
    }

    pub(crate) fn or_empty(self) -> Self {
        Self { min: 0, ..self }
    }

    pub(crate) fn integer(self, name: impl Display, given: i128) -> Result<u32, ApiError> {
        self.check(given, |min, max| format!("{name} must be from {min} to {max}"))
    }

    pub(crate) fn chars(self, name: impl Display, text: &str) -> Result<(), ApiError> {
        let rule = |min, max| format!("{name} must have from {min} to {max} characters");
        self.check(text.chars().count() as i128, rule).map(drop)
    }

    pub(crate) fn entries(self, name: impl Display, count: usize) -> Result<(), ApiError> {
        let rule = |min, max| format!("{name} must have from {min} to {max} entries");
        self.check(count as i128, rule).map(drop)
    }

    fn check(self, given: i128, rule: impl FnOnce(u32, u32) -> String) -> Result<u32, ApiError> {
        let within =
            u32::try_from(given).ok().filter(|given| (self.min..=self.max).contains(given));
        within.ok_or_else(|| {
            let mut message = format!("{}, not {given}", rule(self.min, self.max));
            if let Some(setting) = self.setting.filter(|_| given > self.max.into()) {
                message += &format!("; {setting} sets the upper limit");
            }
            Code::InvalidParameter.because(message)
        })
    }
}

pub(crate) struct Rules {
    pub(crate) retention_seconds: Range,
    pub(crate) queue_visibility_seconds: Range,
    pub(crate) lease_seconds: Range,
    pub(crate) poll_seconds: Range,
    pub(crate) deliveries: Range,
    pub(crate) batch: Range,
    pub(crate) channel_chars: Range,
    pub(crate) syntax: Syntax,
    /// A key is only ever kept and shown, which suits nobody but those who test for OCI.
    pub(crate) keeps_encryption_keys: bool,
    /// The most that one GetMessages returns, beyond its first message.
    pub(crate) receive_bytes: u64,
    pub(crate) put_body_bytes: usize,
    pub(crate) other_body_bytes: usize,
    /// The most values in one body. Parsed, a tiny value takes many times its length.
    pub(crate) json_values: usize,
}

impl Rules {
    pub(crate) fn new(options: &Options) -> Self {
        let oci = options.oci_limits;
        let narrowed = |own: Range, oci_max| {
            if oci && oci_max <= own.max {
                Range { max: oci_max, setting: Some("--oci-limits"), ..own }
            } else {
                own
            }
        };
        let from = |min| Range::new(min, SDK_MAX);
        let own_batch = u32::try_from(options.max_batch_messages).unwrap_or(u32::MAX);
        let batch = Range { min: 1, max: own_batch, setting: Some("--max-batch-messages") };
        let batch = narrowed(batch, 20);
        let per_entry = |amount: usize| amount.saturating_mul(batch.max as usize);
        let other_body_bytes = per_entry(256).saturating_add(MIB);
        let put_bytes =
            if oci { 2 * MIB } else { (options.max_message_bytes as usize).max(2 * MIB) };
        let receive_bytes = if oci { 2 * MIB } else { 16 * MIB } as u64;
        let max_chars = if oci { Syntax::default().max_chars } else { Syntax::WIDEST.max_chars };
        Self {
            retention_seconds: narrowed(from(10), 604_800),
            queue_visibility_seconds: narrowed(from(1), 43_200),
            lease_seconds: narrowed(from(0), 43_200),
            poll_seconds: narrowed(from(0), 30),
            deliveries: narrowed(from(0), 20),
            batch,
            channel_chars: narrowed(Range::new(0, MAX_CHANNEL_CHARS as u32), 64),
            syntax: Syntax { max_chars: options.max_filter_chars.min(max_chars), oci_only: oci },
            keeps_encryption_keys: oci,
            receive_bytes: receive_bytes.min(options.max_bytes_per_second.unwrap_or(u64::MAX)),
            // A client may write any byte of content as the six of `\u0000`.
            put_body_bytes: put_bytes.saturating_mul(6).saturating_add(other_body_bytes),
            other_body_bytes,
            json_values: per_entry(64).saturating_add(1_000_000),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_flag_that_binds() {
        let cases = [
            (false, 1000, 0, "n must be from 1 to 1000, not 0"),
            (false, 1000, 1001, "not 1001; --max-batch-messages sets the upper limit"),
            (true, 1000, 21, "1 to 20, not 21; --oci-limits sets the upper limit"),
            (true, 5, 6, "1 to 5, not 6; --max-batch-messages sets the upper limit"),
        ];
        for (oci_limits, max_batch_messages, given, ending) in cases {
            let rules =
                Rules::new(&Options { oci_limits, max_batch_messages, ..Options::default() });
            let message = rules.batch.integer("n", given).unwrap_err().message;
            assert!(message.ends_with(ending), "{message}");
        }
    }
}
