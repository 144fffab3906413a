//! The ranges and sizes that requests are held to: OCI's under `--oci-limits`, else fanq's own.

use fanq_model::bounds::Bounds;

use crate::Options;

const MIB: usize = 1 << 20;

pub(crate) struct RequestLimits {
    pub(crate) lease_seconds: Bounds,
    pub(crate) poll_seconds: Bounds,
    pub(crate) batch: Bounds,
    pub(crate) channel_chars: Bounds,
    /// The most that one GetMessages returns, beyond its first message.
    pub(crate) receive_bytes: u64,
    pub(crate) put_body_bytes: usize,
    pub(crate) other_body_bytes: usize,
    /// The most values in one body. Parsed, a tiny value takes many times its length.
    pub(crate) json_values: usize,
}

impl RequestLimits {
    pub(crate) fn new(options: &Options) -> Self {
        let oci = options.oci_limits;
        let own_batch = Bounds::new(1, u32::MAX.into())
            .capped(options.max_batch_messages as i128, "--max-batch-messages");
        let batch = own_batch.oci(20).in_force(oci);
        let per_entry = |amount: usize| amount.saturating_mul(batch.max as usize);
        let other_body_bytes = per_entry(256).saturating_add(MIB);
        let put_bytes =
            if oci { 2 * MIB } else { (options.max_message_bytes as usize).max(2 * MIB) };
        let receive_bytes = if oci { 2 * MIB } else { 16 * MIB } as u64;
        Self {
            lease_seconds: Bounds::VISIBILITY_SECONDS.from(0).in_force(oci),
            poll_seconds: Bounds::POLL_SECONDS.in_force(oci),
            batch,
            channel_chars: Bounds::CHANNEL_CHARS.in_force(oci),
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
            (false, 1000, 0, "must be from 1 to 1000, not 0"),
            (false, 1000, 1001, "not 1001; --max-batch-messages sets the upper limit"),
            (true, 1000, 21, "1 to 20, not 21; --oci-limits sets the upper limit"),
            (true, 5, 6, "1 to 5, not 6; --max-batch-messages sets the upper limit"),
        ];
        for (oci_limits, max_batch_messages, given, ending) in cases {
            let limits = RequestLimits::new(&Options {
                oci_limits,
                max_batch_messages,
                ..Options::default()
            });
            let message = limits.batch.check(given).unwrap_err();
            assert!(message.ends_with(ending), "{message}");
        }
    }
}
