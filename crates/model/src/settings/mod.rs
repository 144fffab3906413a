//! Every setting of a queue, a group and an exchange, stated once.
//!
//! Invariant: the stored format, AMQP's arguments, `/v1`, TOML, the flags and the console's form
//! know a setting only as a row of a table in `tables.rs`.

mod kind;
mod patch;
mod tables;
mod value;

use std::fmt;

use serde_json::Value as Json;

pub use self::kind::{Kind, Notation, Rules};
pub use self::patch::Patch;
pub use self::value::Value;
use crate::names::closest;

/// One row of a table. Its default is what the constructor of `T` gives it.
pub struct Setting<T> {
    /// As a flag, a key in TOML and a field of a form.
    pub name: &'static str,
    pub json: &'static str,
    /// In an AMQP declare.
    pub argument: Option<&'static str>,
    pub code: Code,
    pub kind: Kind,
    /// The word for its having no value, if it can have none.
    pub unset: Option<&'static str>,
    /// Whether it is given only at creation.
    pub is_fixed: bool,
    pub in_oci: InOci,
    pub label: &'static str,
    pub help: &'static str,
    get: fn(&T) -> Value,
    set: fn(&mut T, Value),
}

/// Where a setting is stored. `docs/storage-format.md` lists the numbers, which never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Field(u8),
    /// Among the arguments that RabbitMQ has too.
    Argument(u8),
    /// In a place of its own, which the record's codec knows.
    Apart,
}

/// What OCI's routes make of a setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InOci {
    Ignored,
    /// Requests may give it. Answers leave it out, or Terraform would try to manage it.
    Taken,
    TakenAndShown,
}

/// Why a setting cannot have a value. Each interface puts its own name for the setting in front.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{name} {why}")]
pub struct Invalid {
    pub name: &'static str,
    pub json: &'static str,
    pub label: &'static str,
    pub why: String,
}

/// A queue's, a group's or an exchange's settings.
pub trait Settings: Clone + 'static {
    const TABLE: &'static [Setting<Self>];

    /// Settles what one setting implies for another, and refuses what does not go together.
    fn reconcile(&mut self, _given: &Patch<Self>) -> Result<(), Invalid> {
        Ok(())
    }

    /// For a name that is written in the code.
    fn setting(name: &str) -> &'static Setting<Self> {
        Self::TABLE.iter().find(|row| row.name == name).expect("a row of the table")
    }

    /// The field that was probably meant by an unknown one, which may be a flag's or an argument's name.
    fn closest_json(typed: &str) -> Option<&'static str> {
        let meant = closest(typed, Self::TABLE.iter().flat_map(Setting::names))?;
        Self::TABLE.iter().find(|row| row.names().any(|name| name == meant)).map(|row| row.json)
    }
}

impl<T> Setting<T> {
    fn names(&self) -> impl Iterator<Item = &'static str> {
        [self.name, self.flag(), self.json].into_iter().chain(self.argument)
    }

    /// Its name as a flag and in a form, where a queue's display name is simply its name.
    pub fn flag(&self) -> &'static str {
        self.name.trim_start_matches("display-")
    }

    pub fn get(&self, settings: &T) -> Value {
        (self.get)(settings)
    }

    /// `value` must be of the row's kind.
    pub fn set(&self, settings: &mut T, value: Value) {
        (self.set)(settings, value)
    }

    pub fn invalid(&self, why: impl fmt::Display) -> Invalid {
        Invalid { name: self.name, json: self.json, label: self.label, why: why.to_string() }
    }

    /// Parses a value, and checks it against a server's rules.
    pub fn read(&self, given: &Json, notation: Notation, rules: Rules) -> Result<Value, Invalid> {
        let value = self.parse(given, notation)?;
        let checked = self.kind.check(&value, notation, rules);
        checked.map(|()| value).map_err(|why| self.invalid_value(why, notation))
    }

    /// For a client, which leaves the range to the server.
    pub fn parse(&self, given: &Json, notation: Notation) -> Result<Value, Invalid> {
        // Seven seconds of history would look like a week's until the day that it is needed.
        let is_bare = given.is_number()
            || given.as_str().is_some_and(|it| it.trim().parse::<u64>().is_ok_and(|n| n > 0));
        if self.name == "history" && notation == Notation::Typed && is_bare {
            return Err(self.invalid(r#"needs a unit, as in "7d" or "12h""#));
        }
        let is_unset = |word: &str| match (given, self.kind, notation) {
            (Json::String(text), Kind::ShortText, _) => word.is_empty() && text.is_empty(),
            (_, _, Notation::Argument) | (Json::Bool(_), Kind::Flag, _) => false,
            (Json::String(text), ..)
                if word == "off" && text.trim().eq_ignore_ascii_case("none") =>
            {
                true
            }
            (Json::String(text), ..) => text.trim().eq_ignore_ascii_case(word),
            (other, ..) => *other == Json::Bool(false),
        };
        match self.unset.is_some_and(is_unset) {
            true => Ok(Value::Unset),
            false => {
                self.kind.parse(given, notation).map_err(|it| self.invalid_value(it, notation))
            }
        }
    }

    fn invalid_value(&self, why: String, notation: Notation) -> Invalid {
        match self.unset {
            Some(word) if notation == Notation::Typed && !matches!(self.kind, Kind::ShortText) => {
                self.invalid(format_args!("{why}, or {word:?}"))
            }
            _ => self.invalid(why),
        }
    }

    /// What `parse` reads back as the same value, or null if there is none.
    pub fn write(&self, value: &Value, notation: Notation) -> Json {
        self.kind.write(value, notation)
    }

    /// As `write`, but with what `parse` reads as no value in place of a null.
    pub fn write_explicitly(&self, value: &Value, notation: Notation) -> Json {
        match (value, self.kind, self.unset) {
            (Value::Unset, Kind::ShortText, Some("none")) => false.into(),
            (Value::Unset, ..) => self.unset.into(),
            _ => self.write(value, notation),
        }
    }

    /// As a person would type it.
    pub fn spell(&self, value: &Value) -> String {
        match self.write(value, Notation::Typed) {
            Json::Null => self.unset.unwrap_or_default().into(),
            Json::String(text) => text,
            other => other.to_string(),
        }
    }
}

impl<T> PartialEq for Setting<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl<T> Eq for Setting<T> {}

impl<T> fmt::Debug for Setting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
