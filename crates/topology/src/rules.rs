//! The server's settings that bear on what a file may say.

use std::ops::RangeInclusive;

use fanq_broker::Config;
use fanq_engine::{Declaration, Defaults, Limits, QueueSettings};
use fanq_filter::Syntax;

use crate::bounds::Bounds;

#[derive(Clone)]
pub struct Rules {
    pub(crate) limits: Limits,
    pub(crate) defaults: Defaults,
    pub(crate) syntax: Syntax,
}

impl Rules {
    pub fn new(config: &Config, max_filter_chars: usize) -> Self {
        let syntax = Syntax::new(max_filter_chars, config.limits.oci);
        Self { limits: config.limits.clone(), defaults: config.defaults.clone(), syntax }
    }

    pub(crate) fn range(&self, bounds: Bounds) -> RangeInclusive<u64> {
        bounds.least.into()..=bounds.most(self.limits.oci).into()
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
        retention: None,
        tag_header: defaults.tag_header.clone(),
        tag_match: Some(defaults.tag_match),
        max_deliveries: declaration.max_deliveries(),
        ..QueueSettings::new(name, cell)
    }
}
