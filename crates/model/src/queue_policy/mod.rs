//! RabbitMQ's policies: settings for all the queues or exchanges of a cell whose names match.

mod layers;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

pub use self::layers::{Applied, SettingOrigin};
use crate::bounds::MAX_NAME_BYTES;
use crate::exchange::ExchangeInfo;
use crate::names::closest;
use crate::pattern::NamePattern;
use crate::queue::QueueSettings;
use crate::settings::{Notation, Patch, Rules, Setting, Settings, Value};
use crate::text::quoted;

const ALTERNATE: &str = "alternate-exchange";
/// They are about RabbitMQ's storage, placement or streams. Each is kept, and has no effect.
#[rustfmt::skip]
const IDLE_KEYS: [&str; 11] = [
    "queue-mode", "queue-version", "max-in-memory-length", "max-in-memory-bytes", "queue-leader-locator",
    "queue-master-locator", "target-group-size", "max-age", "initial-cluster-size",
    "stream-max-segment-size-bytes", "stream-filter-size-bytes",
];
#[rustfmt::skip]
const ONLY_FOR_STREAMS: [&str; 4] =
    ["max-age", "initial-cluster-size", "stream-max-segment-size-bytes", "stream-filter-size-bytes"];
#[rustfmt::skip]
const ONLY_FOR_QUORUM: [&str; 5] =
    ["delivery-limit", "dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size"];
const ONLY_FOR_CLASSIC: [&str; 1] = ["queue-mode"];

/// What a cell has besides its name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CellSettings {
    /// Only kept, as are the tags.
    pub description: String,
    pub tags: Vec<String>,
    /// Whether a declare that names no type makes a quorum queue.
    pub defaults_to_quorum: bool,
}

impl CellSettings {
    pub fn default_queue_type(&self) -> &'static str {
        if self.defaults_to_quorum { "quorum" } else { "classic" }
    }

    /// Says whether it is `quorum`. RabbitMQ's files have `undefined` where none was chosen.
    pub fn read_queue_type(name: &str) -> Result<bool, String> {
        match name.trim().to_ascii_lowercase().as_str() {
            "classic" | "undefined" | "" => Ok(false),
            "quorum" => Ok(true),
            _ => Err(format!("must be classic or quorum, not {}", quoted(name))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PolicyName {
    /// An operator policy has names of its own, and is laid over the other kind.
    pub is_operators: bool,
    pub name: String,
}

impl PolicyName {
    pub fn kind(&self) -> &'static str {
        if self.is_operators { "operator-policy" } else { "queue-policy" }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuePolicy {
    pub id: PolicyName,
    pub pattern: NamePattern,
    /// One of [`Self::APPLY_TO`].
    pub apply_to: &'static str,
    pub priority: i64,
    /// As RabbitMQ writes it: a key is an argument without its `x-`, and a duration counts milliseconds.
    definition: Map<String, Json>,
    settings: Patch<QueueSettings>,
}

fn rows() -> impl Iterator<Item = &'static Setting<QueueSettings>> {
    QueueSettings::TABLE.iter().filter(|row| row.argument.is_some() && !row.is_fixed)
}

fn row_of(key: &str) -> Option<&'static Setting<QueueSettings>> {
    rows().find(|row| row.name == key)
}

impl QueuePolicy {
    pub const APPLY_TO: [&str; 6] =
        ["all", "queues", "classic_queues", "quorum_queues", "streams", "exchanges"];

    /// A refusal is a sentence.
    pub fn new(
        id: PolicyName,
        (pattern, apply_to, priority): (&str, &str, i64),
        definition: Map<String, Json>,
        rules: Rules,
    ) -> Result<Self, String> {
        if !(1..=MAX_NAME_BYTES).contains(&id.name.len()) {
            return Err(format!("a policy's name must have 1 to {MAX_NAME_BYTES} bytes"));
        }
        let pattern = NamePattern::new(pattern).map_err(|why| format!("the pattern {why}"))?;
        let spelt = apply_to.trim().to_ascii_lowercase().replace('-', "_");
        let apply_to = Self::APPLY_TO.into_iter().find(|it| *it == spelt).ok_or_else(|| {
            format!(
                "apply-to must be one of {}, not {}",
                Self::APPLY_TO.join(", "),
                quoted(apply_to)
            )
        })?;
        if definition.is_empty() {
            return Err("no policy provided; give at least one setting".into());
        }
        let mut settings = Patch::default();
        for (key, given) in &definition {
            if id.is_operators && (key.starts_with("dead-letter-") || key == ALTERNATE) {
                return Err(format!("an operator policy cannot set {key}; use a plain one"));
            }
            match row_of(key) {
                Some(row) => match row.read(given, Notation::Argument, rules) {
                    Ok(Value::Unset) => return Err(format!("{key} has no value; leave it out")),
                    read => settings.insert(row, read.map_err(|it| it.to_string())?),
                },
                None if key == ALTERNATE => {
                    let read = ExchangeInfo::setting(key).read(given, Notation::Argument, rules);
                    read.map_err(|it| it.to_string())?;
                }
                None if IDLE_KEYS.contains(&key.as_str())
                    && !given.is_object()
                    && !given.is_array() => {}
                None => return Err(unknown(key)),
            }
        }
        Ok(Self { id, pattern, apply_to, priority, definition, settings })
    }

    pub fn knows(key: &str) -> bool {
        row_of(key).is_some() || key == ALTERNATE || IDLE_KEYS.contains(&key)
    }

    /// A value as a person types it, such as `5m`, in the form that a definition has.
    pub fn read_typed(key: &str, typed: &Json) -> Result<Json, String> {
        let Some(row) = row_of(key) else { return Ok(typed.clone()) };
        match row.parse(typed, Notation::Typed).map_err(|it| it.to_string())? {
            Value::Unset => Err(format!("{key} has no value; leave it out")),
            value => Ok(row.write(&value, Notation::Argument)),
        }
    }

    /// What `read_typed` reads back.
    pub fn typed_definition(&self) -> impl Iterator<Item = (&str, Json)> {
        self.definition.iter().map(|(key, given)| {
            let typed = row_of(key).zip(self.settings.get(key));
            (key.as_str(), typed.map_or(given.clone(), |(row, it)| row.write(it, Notation::Typed)))
        })
    }

    pub fn definition(&self) -> &Map<String, Json> {
        &self.definition
    }

    pub fn alternate_exchange(&self) -> Option<&str> {
        self.definition.get(ALTERNATE)?.as_str()
    }

    /// Whether it sends messages on to an exchange, and so is a way to read them.
    pub fn forwards(&self) -> bool {
        self.definition.keys().any(|key| key == ALTERNATE || key.starts_with("dead-letter-"))
    }

    /// One with a key that the queue's type lacks is passed over whole.
    fn fits_queue(&self, name: &str, is_quorum: bool) -> bool {
        let (own_type, lacking) = match is_quorum {
            true => ("quorum_queues", &ONLY_FOR_CLASSIC[..]),
            false => ("classic_queues", &ONLY_FOR_QUORUM[..]),
        };
        ["all", "queues", own_type].contains(&self.apply_to)
            && self.pattern.is_found_in(name)
            && !lacking
                .iter()
                .chain(&ONLY_FOR_STREAMS)
                .any(|key| self.definition.contains_key(*key))
    }
}

fn unknown(key: &str) -> String {
    let known = || rows().map(|row| row.name).chain([ALTERNATE]);
    let is_fixed = QueueSettings::TABLE.iter().any(|row| row.name == key && row.is_fixed);
    let remedy = match closest(key.trim_start_matches("x-"), known()) {
        _ if is_fixed => "it is fixed at creation, so declare the queue with it".into(),
        Some(meant) => format!("did you mean {meant:?}?"),
        None => format!("the settings are {}", Vec::from_iter(known()).join(", ")),
    };
    format!("{} is not a recognised policy setting; {remedy}", quoted(key))
}

/// All of a cell's.
#[derive(Clone, Debug, Default)]
pub struct QueuePolicies(pub BTreeMap<PolicyName, Arc<QueuePolicy>>);

impl QueuePolicies {
    /// Of equal priorities the last name wins.
    fn best(
        &self,
        is_operators: bool,
        fits: impl Fn(&QueuePolicy) -> bool,
    ) -> Option<&Arc<QueuePolicy>> {
        let of_kind = self.0.values().filter(|it| it.id.is_operators == is_operators);
        of_kind.filter(|it| fits(it)).max_by_key(|it| it.priority)
    }

    pub fn of_exchange(&self, name: &str) -> Option<&Arc<QueuePolicy>> {
        self.best(false, |it| {
            ["all", "exchanges"].contains(&it.apply_to) && it.pattern.is_found_in(name)
        })
    }

    /// The definitions that apply to a queue as one, as RabbitMQ shows it.
    pub fn merged_definition(&self, applied: &Applied) -> Map<String, Json> {
        let mut merged = Map::new();
        for policy in applied.names().filter_map(|id| self.0.get(&id)) {
            for (key, value) in &policy.definition {
                let rank = |it: &Json| it.as_i64().map(i64::cast_unsigned);
                let earlier = merged.get(key).and_then(rank);
                if earlier.zip(rank(value)).is_none_or(|(earlier, later)| later < earlier) {
                    merged.insert(key.clone(), value.clone());
                }
            }
        }
        merged
    }
}
