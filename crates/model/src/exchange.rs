//! Exchanges and bindings as users name them.

use data_encoding::BASE64;
use fanq_message::{Field, Table, TableWriter};
use serde_json::{Map, Number, Value as Json};

use crate::bounds::MAX_NAME_BYTES;
use crate::settings::{Notation, Patch, Setting, Settings};
use crate::tables::table_to_json;

/// Only the server gives names that start so.
pub const RESERVED_PREFIX: &str = "amq.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ExchangeKind {
    #[default]
    Direct,
    Fanout,
    Topic,
    Headers,
    /// It routes as its `delayed_type` does. The delay itself needs no exchange.
    Delayed,
    ConsistentHash,
}

impl ExchangeKind {
    pub const ALL: [Self; 6] = [
        Self::Direct,
        Self::Fanout,
        Self::Topic,
        Self::Headers,
        Self::Delayed,
        Self::ConsistentHash,
    ];
    pub(crate) const NAMES: &[&str] =
        &["direct", "fanout", "topic", "headers", "x-delayed-message", "x-consistent-hash"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExchangeInfo {
    pub name: String,
    pub kind: ExchangeKind,
    pub durable: bool,
    pub auto_delete: bool,
    pub internal: bool,
    pub alternate: Option<String>,
    /// What clients declare, for each setting that an operator has changed since.
    pub declared: Patch<Self>,
    pub delayed_type: Option<ExchangeKind>,
    /// What a consistent-hash exchange hashes in place of the routing key.
    pub hash_header: Option<String>,
    pub hash_property: Option<String>,
    /// The entries of the table that it was declared with. They are only shown again.
    pub arguments: Vec<u8>,
}

impl ExchangeInfo {
    /// A durable one with no further settings.
    pub fn new(name: impl Into<String>, kind: ExchangeKind) -> Self {
        Self { name: name.into(), kind, durable: true, ..Self::default() }
    }

    /// How it matches a message with its bindings.
    pub fn routes_as(&self) -> ExchangeKind {
        self.delayed_type.unwrap_or(self.kind)
    }

    /// What it was declared with, or else what a declare is to give.
    pub fn shown_arguments(&self) -> Map<String, Json> {
        if !self.arguments.is_empty() {
            return table_to_json(Table(&self.arguments));
        }
        let argument = |row: &Setting<Self>| {
            let value = self.declared.get(row.name).cloned().unwrap_or_else(|| row.get(self));
            Some((row.argument?.to_owned(), row.write(&value, Notation::Argument)))
        };
        Self::TABLE.iter().filter_map(argument).filter(|(_, it)| !it.is_null()).collect()
    }

    pub fn is_built_in(&self) -> bool {
        self.name.starts_with(RESERVED_PREFIX)
    }

    /// For a name that an operator gives. AMQP's clients have RabbitMQ's rules.
    pub fn check_name(name: &str) -> Result<(), &'static str> {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(['\n', '\r']) {
            Err("an exchange's name has 1 to 255 bytes on one line")
        } else if name.starts_with(RESERVED_PREFIX) {
            Err(
                "that name is kept for the built-in exchanges; choose one that does not start with amq.",
            )
        } else {
            Ok(())
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bind {
    pub source: String,
    pub destination: String,
    pub to_exchange: bool,
    pub key: String,
    /// The entries of a checked field table.
    pub arguments: Vec<u8>,
}

impl Bind {
    /// A null stands for a header with any value. A refusal continues the word "arguments".
    pub fn encode_arguments(given: &Map<String, Json>) -> Result<Vec<u8>, String> {
        let mut table = TableWriter::default();
        for (key, value) in given {
            let field = match value {
                _ if key.len() > MAX_NAME_BYTES => {
                    return Err(format!("must have keys of at most {MAX_NAME_BYTES} bytes"));
                }
                Json::Null => Some(Field::Void),
                Json::Object(members) if members.is_empty() => Some(Field::Void),
                Json::Bool(flag) => Some(Field::Bool(*flag)),
                Json::String(text) => Some(Field::Text(text.as_bytes())),
                Json::Number(number) if number.is_f64() => number.as_f64().map(Field::Float),
                other => other.as_i64().map(Field::Integer),
            };
            let rule = "text, a number, true, false, or {} for any value";
            table.put(key, field.ok_or_else(|| format!("must give {key:?} {rule}"))?);
        }
        Ok(table.table().0.to_vec())
    }

    /// `None` if they would not read back byte for byte, as they must to name the same binding.
    pub fn plain_arguments(&self) -> Option<Map<String, Json>> {
        let mut plain = Map::new();
        for (key, field) in Table(&self.arguments).entries() {
            let value = match field {
                Field::Text(bytes) => str::from_utf8(bytes).ok()?.into(),
                Field::Bool(flag) => flag.into(),
                Field::Integer(number) => number.into(),
                Field::Float(float) => Number::from_f64(float)?.into(),
                Field::Void => Map::new().into(),
                _ => return None,
            };
            plain.insert(str::from_utf8(key).ok()?.into(), value).is_none().then_some(())?;
        }
        Some(plain)
    }

    /// The form for arguments that are not plain.
    pub fn base64_arguments(&self) -> String {
        BASE64.encode(&self.arguments)
    }

    pub fn decode_arguments(base64: &str) -> Result<Vec<u8>, String> {
        let bytes = BASE64.decode(base64.as_bytes()).ok().filter(|it| Table::checked(it).is_ok());
        bytes.ok_or_else(|| "must be as fanq wrote it; by hand, write arguments instead".into())
    }
}
