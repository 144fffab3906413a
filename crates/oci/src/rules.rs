//! The ranges and sizes that requests are held to: OCI's under `--oci-limits`, else fanq's own.

use fanq_filter::Syntax;
use fanq_message::MAX_CHANNEL_CHARS;
use fanq_topology::bounds::{self, Bounds};

use crate::Options;
use crate::input::Range;

const MIB: usize = 1 << 20;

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
        let narrowed =
            |own: Range, oci_max| if oci { own.capped(oci_max, "--oci-limits") } else { own };
        let setting = |it: Bounds| narrowed(Range::new(it.least, bounds::MOST), it.most_in_oci);
        let own_batch = u32::try_from(options.max_batch_messages).unwrap_or(u32::MAX);
        let batch = narrowed(Range::new(1, u32::MAX).capped(own_batch, "--max-batch-messages"), 20);
        let per_entry = |amount: usize| amount.saturating_mul(batch.max() as usize);
        let other_body_bytes = per_entry(256).saturating_add(MIB);
        let put_bytes =
            if oci { 2 * MIB } else { (options.max_message_bytes as usize).max(2 * MIB) };
        let receive_bytes = if oci { 2 * MIB } else { 16 * MIB } as u64;
        Self {
            retention_seconds: setting(bounds::RETENTION_SECONDS),
            queue_visibility_seconds: setting(bounds::VISIBILITY_SECONDS),
            lease_seconds: setting(bounds::VISIBILITY_SECONDS).or_empty(),
            poll_seconds: setting(bounds::POLL_SECONDS),
            deliveries: setting(bounds::DELIVERIES),
            batch,
            channel_chars: narrowed(
                Range::new(0, MAX_CHANNEL_CHARS as u32),
                bounds::MOST_CHANNEL_CHARS_IN_OCI,
            ),
            syntax: options.syntax(),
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
