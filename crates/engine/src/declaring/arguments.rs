//! Reads an argument table by type and range. What nobody asks for is ignored.

use std::fmt::Display;
use std::time::Duration;

use fanq_message::{Field, MAX_MILLIS, Table};
use fanq_model::Selecting;
use fanq_model::bounds::MAX_NAME_BYTES;
use fanq_model::settings::{Notation, Patch, Rules, Setting, Settings};
use serde_json::Value as Json;

use super::precondition_failed;
use crate::sessions::Fault;

const MAX_NAMES: usize = 1024;

/// Each reader gives `None` for an argument that is not there.
pub(super) struct Arguments<'a> {
    table: Table<'a>,
    kind: &'static str,
    name: &'a str,
    vhost: &'a str,
}

impl<'a> Arguments<'a> {
    pub(super) fn of_queue(table: Table<'a>, name: &'a str, vhost: &'a str) -> Self {
        Self { table, kind: "queue", name, vhost }
    }

    pub(super) fn of_exchange(table: Table<'a>, name: &'a str, vhost: &'a str) -> Self {
        Self { table, kind: "exchange", name, vhost }
    }

    pub(super) fn invalid(&self, key: &str, why: impl Display) -> Fault {
        self.refusal("arg", key, why)
    }

    /// For a flag of the method, rather than an entry of the table.
    pub(super) fn invalid_property(&self, property: &str, why: &str) -> Fault {
        self.refusal("property", property, why)
    }

    fn refusal(&self, what: &str, key: &str, why: impl Display) -> Fault {
        let Self { kind, name, vhost, .. } = self;
        precondition_failed(format!(
            "invalid {what} '{key}' for {kind} '{name}' in vhost '{vhost}': {why}"
        ))
    }

    /// Refuses the first of `keys` that is there.
    pub(super) fn forbid(&self, keys: &[&str], why: &str) -> Result<(), Fault> {
        let given = keys.iter().find(|key| self.table.field(key).is_some());
        given.map_or(Ok(()), |key| Err(self.invalid(key, why)))
    }

    /// Refuses a key that was meant as one of `ways`, and would be ignored.
    pub(super) fn forbid_near_misses(&self, ways: &[Selecting]) -> Result<(), Fault> {
        for (key, _) in self.table.entries() {
            let key = String::from_utf8_lossy(key);
            if let Some(remedy) = ways.iter().find_map(|way| way.remedy_for(&key)) {
                return Err(self.invalid(&key, format_args!("it would be ignored; {remedy}")));
            }
        }
        Ok(())
    }

    fn read<T>(
        &self,
        key: &str,
        wanted: impl Display,
        convert: impl FnOnce(Field<'a>) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let refusal = || self.invalid(key, format_args!("give {wanted}"));
        self.table.field(key).map(|field| convert(field).ok_or_else(refusal)).transpose()
    }

    pub(super) fn integer(&self, key: &str) -> Result<Option<i64>, Fault> {
        self.read(key, "an integer", as_integer)
    }

    /// Those that are rows of the table of `T`.
    pub(super) fn settings<T: Settings>(&self, rules: Rules) -> Result<Patch<T>, Fault> {
        let given = T::TABLE
            .iter()
            .filter_map(|row| Some((row, row.argument?, self.table.field(row.argument?)?)));
        let read = |(row, key, field): (&'static Setting<T>, _, _)| {
            let json = match field {
                Field::Integer(number) => number.into(),
                Field::Bool(flag) => flag.into(),
                Field::Float(number) => number.into(),
                other => Json::from(as_text(other)),
            };
            let value = row.read(&json, Notation::Argument, rules);
            Ok((row, value.map_err(|it| self.invalid(key, format_args!("it {}", it.why)))?))
        };
        given.map(read).collect()
    }

    pub(super) fn millis(&self, key: &str, least: u64) -> Result<Option<Duration>, Fault> {
        self.read(key, format_args!("an integer from {least} to {MAX_MILLIS}"), |field| {
            let millis = as_integer(field)?.try_into().ok();
            millis.filter(|it| (least..=MAX_MILLIS).contains(it)).map(Duration::from_millis)
        })
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&'a str>, Fault> {
        self.read(key, "a string", as_text)
    }

    pub(super) fn names(&self, key: &str) -> Result<Option<Vec<String>>, Fault> {
        let wanted = format_args!(
            "a string, or an array of 1 to {MAX_NAMES} strings, of at most {MAX_NAME_BYTES} bytes each"
        );
        self.read(key, wanted, |field| match field {
            Field::Array(array) if (1..=MAX_NAMES).contains(&array.items().count()) => {
                array.items().map(as_name).collect()
            }
            _ => as_name(field).map(|name| vec![name]),
        })
    }
}

fn as_integer(field: Field<'_>) -> Option<i64> {
    match field {
        Field::Integer(number) => Some(number),
        _ => None,
    }
}

fn as_name(field: Field<'_>) -> Option<String> {
    as_text(field).filter(|text| text.len() <= MAX_NAME_BYTES).map(String::from)
}

fn as_text(field: Field<'_>) -> Option<&str> {
    match field {
        Field::Text(bytes) | Field::Binary(bytes) => str::from_utf8(bytes).ok(),
        _ => None,
    }
}
