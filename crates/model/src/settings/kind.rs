//! How each kind of value is parsed, checked and written, in each notation.
//!
//! A refusal continues a sentence that begins with the setting's name.

use std::time::Duration;

use fanq_filter::{Filter, Syntax};
use serde_json::{Value as Json, json};

use super::Value;
use crate::bounds::{Bounds, MAX_NAME_BYTES};
use crate::group::Backoff;
use crate::text::quoted;
use crate::units::{parse_duration, parse_size, spell_duration, spell_size};

const BACKOFF_FIELDS: [&str; 2] = ["leastInMilliseconds", "mostInMilliseconds"];

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Flag,
    Count(Bounds),
    /// A number of bytes.
    Size,
    /// A duration in whole seconds.
    Seconds(Bounds),
    /// A duration that JSON counts in seconds, and the other notations to the millisecond.
    Window(Bounds),
    Millis(Bounds),
    /// Stored as its place in the list.
    Choice(&'static [&'static str]),
    Name,
    Compartment,
    /// An AMQP short string.
    ShortText,
    EncryptionKey,
    Filter,
    Backoff,
    FreeformTags,
    DefinedTags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// A flag, a form or TOML. Anything may be given as text, and a duration has a unit.
    Typed,
    /// A duration counts the unit in its field's name.
    Json,
    /// An AMQP argument. A duration counts milliseconds, and letter case matters.
    Argument,
}

/// The server's settings that bear on what a value may be.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub oci_limits: bool,
    pub syntax: Syntax,
}

impl Kind {
    pub(super) fn parse(self, given: &Json, notation: Notation) -> Result<Value, String> {
        let typed = given.as_str().filter(|_| notation == Notation::Typed).map(str::trim);
        let integer = given.as_number().and_then(|it| it.as_i128()).or_else(|| typed?.parse().ok());
        let is_not = |expected: &str| format!("must be {expected}, not {}", describe(given));
        let text = || match notation {
            Notation::Typed => given.as_str().ok_or("must be text; put it in quotes".to_owned()),
            _ => given.as_str().ok_or_else(|| is_not("a string")),
        };
        let whole = if notation == Notation::Typed { "a whole number" } else { "an integer" };
        Ok(match self {
            Self::Flag => {
                let flag = given.as_bool().or_else(|| typed?.to_ascii_lowercase().parse().ok());
                Value::Flag(flag.ok_or_else(|| is_not("true or false"))?)
            }
            Self::Count(_) => Value::Integer(integer.ok_or_else(|| is_not(whole))?),
            Self::Size => {
                let bytes =
                    integer.and_then(|it| it.try_into().ok()).or_else(|| parse_size(typed?));
                Value::Integer(i128::from(bytes.ok_or_else(|| match notation {
                    Notation::Typed => is_not(r#"a size such as 4096, "256KiB" or "16MiB""#),
                    _ => is_not("a whole number of bytes"),
                })?))
            }
            Self::Seconds(_) | Self::Window(_) | Self::Millis(_) => {
                let span = match (integer, self, notation) {
                    (Some(count @ 1..), Self::Millis(_), Notation::Typed) => {
                        // AMQP counts these in milliseconds, and the other settings are in seconds.
                        return Err(format!(r#"needs a unit; write "{count}ms" or "{count}s""#));
                    }
                    (Some(count), ..) => {
                        let millis = count.saturating_mul(self.unit_millis(notation));
                        let out_of_range = |_| self.check_millis(millis, notation, false).err();
                        let millis = millis.try_into().map_err(out_of_range);
                        Duration::from_millis(millis.map_err(Option::unwrap_or_default)?)
                    }
                    (None, _, Notation::Typed) => parse_duration(typed.unwrap_or_default())?,
                    (None, ..) => return Err(is_not(whole)),
                };
                if matches!(self, Self::Seconds(_)) && span.subsec_nanos() != 0 {
                    return Err("must be a whole number of seconds".into());
                }
                Value::Span(span)
            }
            Self::Choice(names) => {
                let spelt = given.as_str().map(|text| match notation {
                    Notation::Argument => text.to_owned(),
                    _ => text.trim().to_ascii_lowercase().replace('_', "-"),
                });
                let is_known = |name: &String| names.contains(&name.as_str());
                Value::Text(
                    spelt
                        .filter(is_known)
                        .ok_or_else(|| is_not(&format!("one of {}", names.join(", "))))?,
                )
            }
            Self::Name
            | Self::Compartment
            | Self::ShortText
            | Self::EncryptionKey
            | Self::Filter => Value::text(text()?),
            Self::Backoff => parse_backoff(given, typed)?,
            Self::FreeformTags | Self::DefinedTags => {
                let parsed = typed.and_then(|json| serde_json::from_str(json).ok());
                let (fits, shape): (fn(&Json) -> bool, _) = match self {
                    Self::FreeformTags => (Json::is_string, "a string for each key"),
                    _ => (Json::is_object, "an object for each namespace"),
                };
                match parsed.as_ref().unwrap_or(given) {
                    Json::Object(tags) if tags.is_empty() => Value::text(""),
                    tags @ Json::Object(all) if all.values().all(fits) => {
                        Value::text(tags.to_string())
                    }
                    _ if typed == Some("") => Value::text(""),
                    _ => return Err(format!("must be an object or a table, with {shape}")),
                }
            }
        })
    }

    /// How many milliseconds a bare number counts.
    fn unit_millis(self, notation: Notation) -> i128 {
        if matches!(self, Self::Millis(_) | Self::Backoff) || notation == Notation::Argument {
            1
        } else {
            1000
        }
    }

    fn check_millis(self, millis: i128, notation: Notation, oci: bool) -> Result<(), String> {
        let bounds = match self {
            Self::Seconds(bounds) | Self::Window(bounds) => bounds.in_force(oci).times(1000),
            Self::Millis(bounds) => bounds,
            _ => Bounds::INT32.from(1),
        };
        bounds.check_spelt(millis, "be", "", |millis| match (notation, u64::try_from(millis)) {
            (Notation::Typed, Ok(millis)) => spell_duration(Duration::from_millis(millis)),
            _ => (millis / self.unit_millis(notation)).to_string(),
        })
    }

    pub(super) fn check(
        self,
        value: &Value,
        notation: Notation,
        rules: Rules,
    ) -> Result<(), String> {
        let check_span = |span: Duration| {
            self.check_millis(span.as_millis().cast_signed(), notation, rules.oci_limits)
        };
        match (self, value) {
            (Self::Count(bounds), &Value::Integer(count)) => {
                let whole = if notation == Notation::Typed { "be a whole number" } else { "be" };
                bounds.in_force(rules.oci_limits).check_spelt(count, whole, "", |count| count)
            }
            (_, &Value::Span(span)) => check_span(span),
            (_, Value::Backoff(backoff)) => check_span(backoff.least).and(check_span(backoff.most)),
            (Self::Name, Value::Text(name)) => Bounds::NAME_CHARS.check_chars(name),
            (Self::Compartment, Value::Text(id)) if id.is_empty() => {
                Err("must not be empty".into())
            }
            (Self::ShortText, Value::Text(text)) if text.len() > MAX_NAME_BYTES => {
                Err(format!("must have at most {MAX_NAME_BYTES} bytes"))
            }
            (Self::EncryptionKey, Value::Text(key)) if !key.is_empty() && !rules.oci_limits => Err(
                "is refused, because fanq does not encrypt messages; leave it out and encrypt the \
                     disk, or run with --oci-limits, which stores the key's id and nothing more"
                    .into(),
            ),
            (Self::Filter, Value::Text(source)) => Filter::parse(source, rules.syntax)
                .map(drop)
                .map_err(|cause| format!("is not valid: {cause}")),
            _ => Ok(()),
        }
    }

    pub(super) fn write(self, value: &Value, notation: Notation) -> Json {
        let is_typed = notation == Notation::Typed;
        let millis = |span: Duration| span.as_millis() as u64;
        match (self, value) {
            (_, Value::Unset) => Json::Null,
            (_, &Value::Flag(flag)) => flag.into(),
            // TOML's integers are signed.
            (Self::Size, &Value::Integer(bytes)) if is_typed => {
                let size = spell_size(bytes as u64);
                size.parse::<i64>().map_or(size.into(), Json::from)
            }
            (_, &Value::Integer(number)) => serde_json::Number::from_i128(number).into(),
            (_, &Value::Span(span)) if is_typed => spell_duration(span).into(),
            // Rounded up, since 0 would say that it is off.
            (_, &Value::Span(span)) => {
                millis(span).div_ceil(self.unit_millis(notation) as u64).into()
            }
            (Self::FreeformTags | Self::DefinedTags, Value::Text(json)) => {
                serde_json::from_str(json).unwrap_or_else(|_| json!({}))
            }
            (_, Value::Text(text)) => text.as_str().into(),
            (_, &Value::Backoff(Backoff { least, most })) => match (is_typed, least == most) {
                (true, true) => spell_duration(least).into(),
                (true, false) => {
                    format!("{}..{}", spell_duration(least), spell_duration(most)).into()
                }
                (false, _) => {
                    Json::from_iter(BACKOFF_FIELDS.into_iter().zip([least, most].map(millis)))
                }
            },
        }
    }
}

fn parse_backoff(given: &Json, typed: Option<&str>) -> Result<Value, String> {
    let rule = match typed {
        Some(_) => r#"must start above 0 and give the shorter wait first, as in "1s..5m""#,
        None => {
            "must have a leastInMilliseconds from 1 to its mostInMilliseconds, or 0 in both for none"
        }
    };
    let [least, most] = match typed.map(|text| text.split_once("..").unwrap_or((text, text))) {
        Some((least, most)) => {
            let read = |text| {
                parse_duration(text).map_err(|why| format!(r#"{why}, or two as in "1s..5m""#))
            };
            [read(least)?, read(most)?]
        }
        None => match BACKOFF_FIELDS.map(|field| given[field].as_u64()) {
            [Some(least), Some(most)] => [least, most].map(Duration::from_millis),
            [least, _] => {
                let [first, second] = BACKOFF_FIELDS;
                let missing = if least.is_none() { first } else { second };
                return Err(format!(
                    "must be an object with whole numbers; backoff.{missing} is missing or none"
                ));
            }
        },
    };
    match (least.is_zero(), most.is_zero()) {
        (true, true) => Ok(Value::Unset),
        (false, _) if least <= most => Ok(Value::Backoff(Backoff { least, most })),
        _ => Err(rule.into()),
    }
}

fn describe(given: &Json) -> String {
    match given {
        Json::String(text) => quoted(text),
        Json::Array(_) => "an array".into(),
        Json::Object(_) => "an object".into(),
        scalar => scalar.to_string(),
    }
}
