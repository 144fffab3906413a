//! The ranges that numbers and lengths are held to, on every interface.

use std::fmt::Display;

/// An AMQP short string.
pub const MAX_NAME_BYTES: usize = 255;

/// Inclusive at both ends.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub min: i128,
    pub max: i128,
    max_in_oci: i128,
    /// The server's flag that `max` comes from.
    flag: Option<&'static str>,
}

impl Bounds {
    /// OCI's typed SDKs read every setting as a 32-bit integer.
    pub const INT32: Self = Self::new(0, i32::MAX as i128);
    pub const NAME_CHARS: Self = Self::new(1, 255);
    pub const CHANNEL_CHARS: Self = Self::new(0, fanq_message::MAX_CHANNEL_CHARS as i128).oci(64);
    pub const RETENTION_SECONDS: Self = Self::INT32.from(10).oci(604_800);
    pub const VISIBILITY_SECONDS: Self = Self::INT32.from(1).oci(43_200);
    pub const POLL_SECONDS: Self = Self::INT32.oci(30);
    pub const DELIVERIES: Self = Self::INT32.oci(20);
    pub const MILLIS: Self = Self::new(0, fanq_message::MAX_MILLIS as i128);
    pub const PAGE_ITEMS: Self = Self::new(1, 1000);

    pub const fn new(min: i128, max: i128) -> Self {
        Self { min, max, max_in_oci: i128::MAX, flag: None }
    }

    pub const fn from(self, min: i128) -> Self {
        Self { min, ..self }
    }

    /// With an upper bound that holds under `--oci-limits`.
    pub const fn oci(self, max_in_oci: i128) -> Self {
        Self { max_in_oci, ..self }
    }

    /// As they are on a server with or without `--oci-limits`.
    pub fn in_force(self, oci_limits: bool) -> Self {
        if oci_limits { self.capped(self.max_in_oci, "--oci-limits") } else { self }
    }

    /// With an upper bound that the server's `flag` sets, unless that is higher.
    pub fn capped(self, max: i128, flag: &'static str) -> Self {
        if max <= self.max { Self { max, flag: Some(flag), ..self } } else { self }
    }

    pub(crate) fn times(self, factor: i128) -> Self {
        Self { min: self.min * factor, max: self.max * factor, ..self }
    }

    /// A refusal continues a sentence that begins with the name of what was given.
    pub fn check(self, given: i128) -> Result<(), String> {
        self.check_spelt(given, "be", "", |number| number)
    }

    pub fn check_chars(self, text: &str) -> Result<(), String> {
        self.check_spelt(text.chars().count() as i128, "have", " characters", |count| count)
    }

    pub fn check_entries(self, count: usize) -> Result<(), String> {
        self.check_spelt(count as i128, "have", " entries", |count| count)
    }

    pub(crate) fn check_spelt<T: Display>(
        self,
        given: i128,
        verb: &str,
        unit: &str,
        spell: impl Fn(i128) -> T,
    ) -> Result<(), String> {
        if (self.min..=self.max).contains(&given) {
            return Ok(());
        }
        let flag = self.flag.filter(|_| given > self.max);
        let origin = flag.map(|flag| format!("; {flag} sets the upper limit")).unwrap_or_default();
        let [min, max, given] = [self.min, self.max, given].map(spell);
        Err(format!("must {verb} from {min} to {max}{unit}, not {given}{origin}"))
    }
}
