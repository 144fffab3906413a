//! Lays policies over a queue's own settings, and takes them off again.

use std::time::Duration;

use super::{PolicyName, QueuePolicies, QueuePolicy};
use crate::ids::MessageId;
use crate::queue::QueueSettings;
use crate::settings::{Patch, Setting, Value};

/// Of two values for one of these the lower wins.
#[rustfmt::skip]
const LIMITS: [&str; 9] = [
    "message-ttl", "expires", "max-length", "max-length-bytes", "delivery-limit", "consumer-timeout",
    "retention", "max-deliveries", "history",
];

/// What policies have done to a queue's settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Applied {
    /// The policy and then the operator policy: its name, and the values that it has replaced.
    pub layers: [Option<(String, Patch<QueueSettings>)>; 2],
    /// A policy's TTL never shortens the wait of a stored message. Those below this id have at least
    /// `earlier_ttl`, of which `None` is for ever.
    pub ttl_since: MessageId,
    pub earlier_ttl: Option<Duration>,
}

/// Who gave a setting the value that is in force.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SettingOrigin {
    Default,
    /// By a declare, or at creation.
    Creator,
    Operator,
    Policy(PolicyName),
}

impl Applied {
    pub fn names(&self) -> impl Iterator<Item = PolicyName> {
        self.named_layers().map(|(name, _)| name)
    }

    fn named_layers(&self) -> impl DoubleEndedIterator<Item = (PolicyName, &Patch<QueueSettings>)> {
        self.layers.iter().zip([false, true]).filter_map(|(layer, is_operators)| {
            let (name, replaced) = layer.as_ref()?;
            Some((PolicyName { is_operators, name: name.clone() }, replaced))
        })
    }

    /// The one that gives this setting its value, if any does.
    pub fn policy_of(&self, setting: &str) -> Option<PolicyName> {
        self.named_layers().rfind(|(_, it)| it.get(setting).is_some()).map(|(name, _)| name)
    }
}

impl QueueSettings {
    /// As they would be without policies.
    pub fn own(&self) -> Self {
        let mut own = self.clone();
        for (_, replaced) in self.applied.layers.iter().rev().flatten() {
            own = replaced.set_in(own);
        }
        own.applied.layers.iter_mut().flatten().for_each(|(_, it)| *it = Patch::default());
        own.tag_header.take_if(|header| header.is_empty());
        own
    }

    /// Where a setting's value comes from, in a few words. `None` if it is the default.
    pub fn describe_origin(&self, row: &Setting<Self>, unasked: &Self) -> Option<String> {
        Some(match self.origin_of(row, unasked) {
            _ if row.argument.is_none() => return None,
            SettingOrigin::Default => return None,
            SettingOrigin::Creator if self.is_declared => "declared".into(),
            SettingOrigin::Creator => "set at creation".into(),
            SettingOrigin::Operator => "changed since".into(),
            SettingOrigin::Policy(policy) => format!("{} {}", policy.kind(), policy.name),
        })
    }

    pub fn origin_of(&self, row: &Setting<Self>, unasked: &Self) -> SettingOrigin {
        match self.applied.policy_of(row.name) {
            Some(policy) => SettingOrigin::Policy(policy),
            None if self.declared.get(row.name).is_some() => SettingOrigin::Operator,
            None if row.get(self) == row.get(unasked) => SettingOrigin::Default,
            None => SettingOrigin::Creator,
        }
    }
}

impl QueuePolicies {
    /// The settings in force for a queue of this name, whose `own` come from [`QueueSettings::own`].
    pub fn over(
        &self,
        name: &str,
        mut own: QueueSettings,
        unasked: &QueueSettings,
    ) -> QueueSettings {
        let is_quorum = own.declaration.quorum;
        for is_operators in [false, true] {
            let policy = self.best(is_operators, |it| it.fits_queue(name, is_quorum));
            own.applied.layers[usize::from(is_operators)] =
                policy.map(|it| (it.id.name.clone(), it.lay_over(&mut own, unasked)));
        }
        own
    }
}

impl QueuePolicy {
    /// Gives the values that it replaced.
    fn lay_over(
        &self,
        settings: &mut QueueSettings,
        unasked: &QueueSettings,
    ) -> Patch<QueueSettings> {
        let before = settings.clone();
        let is_implied = |it: &QueueSettings| it.max_deliveries == it.declaration.max_deliveries();
        for (row, value) in self.settings.iter() {
            let has = row.get(&before);
            let wins = match row.name {
                name if !self.id.is_operators && before.declared.get(name).is_some() => false,
                "max-deliveries"
                    if !self.id.is_operators
                        && is_implied(&before)
                        && before.declaration.delivery_limit.is_none() =>
                {
                    true
                }
                name if LIMITS.contains(&name) => {
                    rank(row, value) < rank(row, &has) || has == Value::Unset
                }
                // Its default is a value too, which a plain policy must be able to raise.
                "max-history-bytes" if self.id.is_operators => rank(row, value) < rank(row, &has),
                "overflow" if before.declaration.quorum => true,
                _ => self.id.is_operators || has == row.get(unasked),
            };
            if wins {
                row.set(settings, value.clone());
            }
        }
        // `delivery-limit` and `max-deliveries` are two spellings of one limit.
        let implied = settings.declaration.max_deliveries();
        let caps = self.settings.get("delivery-limit").is_some()
            && (self.id.is_operators || before.declared.get("max-deliveries").is_none())
            && implied > 0
            && !(1..=implied).contains(&settings.max_deliveries);
        if caps || (is_implied(&before) && settings.max_deliveries == before.max_deliveries) {
            settings.max_deliveries = implied;
        }
        Patch::between(settings, &before)
    }
}

/// No limit ranks last.
fn rank(row: &Setting<QueueSettings>, limit: &Value) -> u128 {
    match *limit {
        Value::Integer(0) if row.name == "max-deliveries" => u128::MAX,
        Value::Integer(count @ 0..) => count.cast_unsigned(),
        Value::Span(span) => span.as_millis(),
        _ => u128::MAX,
    }
}
