//! A consistent-hash exchange: each message goes to one binding, whose key is its weight.
//!
//! Each destination draws a number from the message's key and its own identity, and the best wins.
//! So a key moves only to a destination that comes, or from one that goes, and a restart moves none.

use std::sync::Arc;

use fanq_message::{Head, Properties, Property};
use fanq_model::ExchangeInfo;
use siphasher::sip::SipHasher13;

use super::{Binding, Bindings, Target};

pub(crate) fn weight_of(key: &str) -> Result<u32, String> {
    match key.parse::<i64>().map(u32::try_from) {
        Ok(Ok(weight @ 1..)) => Ok(weight),
        Ok(_) => Err(format!("The binding key must be greater than 0, and at most {}", u32::MAX)),
        Err(_) => Err(format!("The binding key must be an integer: {key:?}")),
    }
}

fn hash(bytes: &[u8]) -> u64 {
    SipHasher13::new().hash(bytes)
}

/// A destination's identity and weight, with its binding.
#[derive(Debug, Default)]
pub(super) struct Destinations(Vec<(u64, f64, Arc<Binding>)>);

impl Destinations {
    /// Of several bindings to one destination only the first counts.
    pub(super) fn refresh(&mut self, target: &Target, all: &Bindings) {
        self.0.retain(|(.., binding)| binding.target != *target);
        let (source, key, arguments) = Default::default();
        let lowest = Binding { target: target.clone(), source, key, arguments };
        if let Some(first) =
            all.range::<Binding, _>(&lowest..).next().filter(|it| it.target == *target)
        {
            let identity = match target {
                Target::Queue(queue) => hash(&queue.0.to_be_bytes()),
                Target::Exchange(name) => hash(name.as_bytes()),
            };
            self.0.push((identity, weight_of(&first.key).unwrap_or(1).into(), Arc::clone(first)));
        }
    }

    pub(super) fn pick(&self, info: &ExchangeInfo, head: &Head<'_>) -> Option<&Arc<Binding>> {
        let key = hash_of_key(info, head);
        let draws = self.0.iter().map(|(identity, weight, binding)| {
            let uniform = (mix(key ^ identity) >> 11) as f64 / (1u64 << 53) as f64;
            (uniform.ln() / weight, binding)
        });
        draws.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, binding)| binding)
    }
}

/// Messages that lack the header or the property all go to one destination.
fn hash_of_key(info: &ExchangeInfo, head: &Head<'_>) -> u64 {
    let property = match (&info.hash_header, info.hash_property.as_deref()) {
        (Some(header), _) => {
            let value = head.attributes().field(header).and_then(|it| it.value()?.text());
            return hash(&value.unwrap_or_default());
        }
        (None, None) => return hash(head.routing_key),
        (None, Some("correlation_id")) => Property::CorrelationId,
        (None, Some("message_id")) => Property::MessageId,
        (None, Some(_)) => Property::Timestamp,
    };
    hash(
        Properties::parse(head.properties).ok().and_then(|it| it.get(property)).unwrap_or_default(),
    )
}

/// The finalizer of SplitMix64.
fn mix(bits: u64) -> u64 {
    let bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
