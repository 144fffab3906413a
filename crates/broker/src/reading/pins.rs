//! Keeps segments from being trimmed while a reader may still need them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanq_model::Location;
use smallvec::SmallVec;

use super::bodies::Bodies;

#[derive(Default)]
pub(crate) struct Pins(BTreeMap<u32, Arc<()>>);

/// The right to read some payloads, even if their messages are deleted meanwhile.
pub(crate) struct Reading {
    pub(super) bodies: Arc<Bodies>,
    pub(crate) locations: Vec<Location>,
    _pins: SmallVec<[Arc<()>; 2]>,
}

impl Pins {
    pub(crate) fn pin(&mut self, bodies: &Arc<Bodies>, locations: Vec<Location>) -> Reading {
        let mut pins = SmallVec::new();
        for run in locations.chunk_by(|one, next| one.segment() == next.segment()) {
            pins.push(Arc::clone(self.0.entry(run[0].segment()).or_default()));
        }
        Reading { bodies: Arc::clone(bodies), locations, _pins: pins }
    }

    pub(crate) fn forget_unused(&mut self) {
        self.0.retain(|_, pin| Arc::strong_count(pin) > 1);
    }

    pub(crate) fn holds(&self, segment: u32) -> bool {
        self.0.contains_key(&segment)
    }
}
