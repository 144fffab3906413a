//! Reads an argument table by type and range. What nobody asks for is ignored.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use fanq_engine::Fault;
use fanq_message::{Field, MAX_MILLIS, Table};
use fanq_text::Selecting;

use super::precondition_failed;

const MAX_NAME_BYTES: usize = u8::MAX as usize;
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

    pub(super) fn count(&self, key: &str) -> Result<Option<u64>, Fault> {
        self.read(key, "an integer, 0 or more", |field| as_integer(field)?.try_into().ok())
    }

    pub(super) fn within<T: TryFrom<i64>>(
        &self,
        key: &str,
        range: RangeInclusive<i64>,
    ) -> Result<Option<T>, Fault> {
        let (least, most) = (range.start(), range.end());
        self.read(key, format_args!("an integer from {least} to {most}"), |field| {
            as_integer(field).filter(|number| range.contains(number))?.try_into().ok()
        })
    }

    pub(super) fn millis(&self, key: &str, least: i64) -> Result<Option<Duration>, Fault> {
        Ok(self.within(key, least..=MAX_MILLIS.cast_signed())?.map(Duration::from_millis))
    }

    pub(super) fn switch(&self, key: &str) -> Result<Option<bool>, Fault> {
        self.read(key, "a boolean", |field| match field {
            Field::Bool(switch) => Some(switch),
            _ => None,
        })
    }

    pub(super) fn text(&self, key: &str) -> Result<Option<&'a str>, Fault> {
        self.read(key, "a string", as_text)
    }

    /// Text that fits where the protocol has a short string.
    pub(super) fn name(&self, key: &str) -> Result<Option<String>, Fault> {
        self.read(key, format_args!("a string of at most {MAX_NAME_BYTES} bytes"), as_name)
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

    pub(super) fn choice<T: Copy>(
        &self,
        key: &str,
        choices: &[T],
        name: impl Fn(T) -> &'static str,
    ) -> Result<Option<T>, Fault> {
        let names = std::fmt::from_fn(|f| {
            let names: Vec<_> = choices.iter().map(|&choice| name(choice)).collect();
            write!(f, "one of {}", names.join(", "))
        });
        self.read(key, names, |field| {
            choices.iter().copied().find(|&choice| as_text(field) == Some(name(choice)))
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
