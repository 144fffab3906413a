//! The server's settings that bear on what a file may say.

use std::ops::RangeInclusive;

use fanq_broker::Config;
use fanq_engine::{Declaration, Defaults, Limits, QueueSettings};
use fanq_filter::Syntax;

/// OCI's SDKs read every setting as a 32-bit integer.
const SDK_MAX: u64 = i32::MAX as u64;

#[derive(Clone)]
pub struct Rules {
    pub(crate) limits: Limits,
    pub(crate) defaults: Defaults,
    pub(crate) syntax: Syntax,
}

impl Rules {
    pub fn new(config: &Config, max_filter_chars: usize) -> Self {
        let oci_only = config.limits.oci;
        let widest = if oci_only { Syntax::default() } else { Syntax::WIDEST };
        let syntax = Syntax { max_chars: max_filter_chars.min(widest.max_chars), oci_only };
        Self { limits: config.limits.clone(), defaults: config.defaults.clone(), syntax }
    }

    pub(crate) fn range(&self, least: u64, most_in_oci: u64) -> RangeInclusive<u64> {
        least..=if self.limits.oci { most_in_oci } else { SDK_MAX }
    }
}

/// What a queue has where its table is silent. A quorum queue's delivery limit is among that.
pub(crate) fn default_queue(
    name: &str,
    cell: &str,
    defaults: &Defaults,
    declaration: &Declaration,
) -> QueueSettings {
    QueueSettings {
        tag_header: defaults.tag_header.clone(),
        tag_match: Some(defaults.tag_match),
        max_deliveries: declaration.max_deliveries(),
        ..QueueSettings::new(name, cell)
    }
}
