//! Reads the members of an object as leniently as RabbitMQ does.

use fanq_engine::{Fault, check_name};
use fanq_model::table_from_json;
use serde_json::{Map, Value as Json, json};

#[derive(Debug)]
pub struct Problem {
    /// The `reason` that RabbitMQ gives.
    pub reason: Json,
    /// For a person.
    pub message: String,
}

pub(super) type Read<T> = Result<T, Problem>;

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self { reason: message.as_str().into(), message }
    }

    pub fn known_as(self, reason: impl Into<Json>) -> Self {
        Self { reason: reason.into(), ..self }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        Self::new(fault.detail)
    }
}

/// A null is as good as absent.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a Map<String, Json>);

impl<'a> Fields<'a> {
    pub fn get(self, key: &str) -> Option<&'a Json> {
        self.0.get(key).filter(|it| !it.is_null())
    }

    pub fn require(self, keys: &[&str]) -> Read<()> {
        let missing = Vec::from_iter(keys.iter().filter(|key| self.get(key).is_none()));
        let Some(first) = missing.first() else { return Ok(()) };
        let listed = Vec::from_iter(missing.iter().map(|key| format!("{{key_missing,{key}}}")));
        let gap = if listed.len() > 3 { ",\n " } else { "," };
        Err(Problem::new(format!("{first} is missing; add it"))
            .known_as(format!("[{}]", listed.join(gap))))
    }

    pub fn optional_text(self, key: &str) -> Read<Option<&'a str>> {
        let wrong = || Problem::new(format!("{key} must be a string"));
        self.get(key).map(|it| it.as_str().ok_or_else(wrong)).transpose()
    }

    pub fn text(self, key: &str) -> Read<&'a str> {
        self.require(&[key])?;
        Ok(self.optional_text(key)?.unwrap_or_default())
    }

    /// Text that fits an AMQP name.
    pub fn name(self, key: &str) -> Read<&'a str> {
        let name = self.text(key)?;
        Ok(check_name(key, name).map(|()| name)?)
    }

    pub fn flag(self, key: &str, otherwise: bool) -> Read<bool> {
        let Some(given) = self.get(key) else { return Ok(otherwise) };
        let flag = given.as_bool().or_else(|| given.as_str()?.parse().ok());
        flag.ok_or_else(|| {
            Problem::new(format!("{key} must be true or false"))
                .known_as(json!(["not_boolean", given]))
        })
    }

    /// RabbitMQ writes an empty one as `[]`.
    pub fn object(self, key: &str) -> Read<Map<String, Json>> {
        match self.get(key) {
            Some(Json::Object(members)) => Ok(members.clone()),
            Some(other) if *other != json!([]) => {
                Err(Problem::new(format!("{key} must be an object")))
            }
            _ => Ok(Map::new()),
        }
    }

    /// The entries of an AMQP table.
    pub fn table(self, key: &str) -> Read<Vec<u8>> {
        table_from_json(&self.object(key)?).map_err(|why| Problem::new(format!("{key} {why}")))
    }

    /// A list, or text with commas.
    pub fn tags(self, key: &str) -> Read<Option<Vec<String>>> {
        let words: Option<Vec<&str>> = match self.get(key) {
            None => return Ok(None),
            Some(Json::Array(items)) => items.iter().map(Json::as_str).collect(),
            Some(other) => other.as_str().map(|text| text.split(',').collect()),
        };
        let words = words.ok_or_else(|| {
            Problem::new(format!("{key} must be a list of strings, or text with commas"))
        })?;
        Ok(Some(words.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()).collect()))
    }
}
