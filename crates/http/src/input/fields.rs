//! Checks the values of a parsed body, each knowing its path.
//!
//! A null member is absent, unknown members are ignored, and of a repeated key the last counts.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use fanq_filter::Value;
use fanq_model::bounds::Bounds;
use fanq_model::text::quoted;

use super::json::{Json, Member};
use crate::server::error::{ApiError, Code};

/// Up to this many members, comparing keys pairwise beats hashing them.
const FEW_MEMBERS: usize = 16;

/// A chain through the callers' stack frames, so that a path costs nothing until it is shown.
#[derive(Clone, Copy)]
enum Path<'p> {
    Body,
    Field(&'p Path<'p>, &'static str),
    Key(&'p Path<'p>, &'p str),
    Index(&'p Path<'p>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Body => f.write_str("the body"),
            Self::Field(Self::Body, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Key(parent, key) => write!(f, "{parent}[{}]", quoted(key)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Object<'j, 'p> {
    members: &'j [Member<'j>],
    path: Path<'p>,
}

impl<'j> Object<'j, '_> {
    #[inline]
    pub(crate) fn get(&self, name: &'static str) -> Option<Field<'j, '_>> {
        match self.members.iter().rfind(|(key, _)| key == name)? {
            (_, Json::Null) => None,
            (_, json) => Some(Field { json, path: Path::Field(&self.path, name) }),
        }
    }

    #[inline]
    pub(crate) fn required(&self, name: &'static str) -> Result<Field<'j, '_>, ApiError> {
        self.get(name).ok_or_else(|| {
            let path = Path::Field(&self.path, name);
            Code::MissingParameter.because(format!("{path} is required"))
        })
    }

    #[inline]
    pub(crate) fn optional<T>(
        &self,
        name: &'static str,
        read: impl FnOnce(Field<'j, '_>) -> Result<T, ApiError>,
    ) -> Result<Option<T>, ApiError> {
        self.get(name).map(read).transpose()
    }

    /// For a map whose keys are the client's.
    pub(crate) fn members(&self) -> impl Iterator<Item = (&'j str, Field<'j, '_>)> {
        let all = self.members;
        let last_of: Option<HashMap<&str, usize>> = (all.len() > FEW_MEMBERS)
            .then(|| all.iter().enumerate().map(|(at, (key, _))| (&**key, at)).collect());
        all.iter().enumerate().filter_map(move |(at, (key, json))| {
            let key: &str = key;
            let is_last = match &last_of {
                Some(last_of) => last_of[key] == at,
                None => all[at + 1..].iter().all(|(later, _)| later != key),
            };
            let field = Field { json, path: Path::Key(&self.path, key) };
            (is_last && !matches!(json, Json::Null)).then_some((key, field))
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Field<'j, 'p> {
    json: &'j Json<'j>,
    path: Path<'p>,
}

impl<'j, 'p> Field<'j, 'p> {
    pub(super) fn root(json: &'j Json<'j>) -> Self {
        Self { json, path: Path::Body }
    }

    #[inline]
    pub(crate) fn object(self) -> Result<Object<'j, 'p>, ApiError> {
        match self.json {
            Json::Object(members) => Ok(Object { members, path: self.path }),
            _ => Err(self.is_not("an object")),
        }
    }

    pub(crate) fn items(&self) -> Result<impl ExactSizeIterator<Item = Field<'j, '_>>, ApiError> {
        let Json::Array(items) = self.json else { return Err(self.is_not("an array")) };
        let item = |(index, json)| Field { json, path: Path::Index(&self.path, index) };
        Ok(items.iter().enumerate().map(item))
    }

    pub(crate) fn batch(
        &self,
        size: Bounds,
    ) -> Result<impl ExactSizeIterator<Item = Field<'j, '_>>, ApiError> {
        let items = self.items()?;
        super::within(self.path, size.check_entries(items.len()))?;
        Ok(items)
    }

    #[inline]
    pub(crate) fn text(self) -> Result<&'j str, ApiError> {
        match self.json {
            Json::Text(text) => Ok(text),
            _ => Err(self.is_not("a string")),
        }
    }

    pub(crate) fn text_of(self, chars: Bounds) -> Result<&'j str, ApiError> {
        let text = self.text()?;
        super::within(self.path, chars.check_chars(text))?;
        Ok(text)
    }

    pub(crate) fn word<T: Copy>(self, words: &[(&str, T)]) -> Result<T, ApiError> {
        super::choose(self.path, self.text()?, words)
    }

    pub(crate) fn flag(self) -> Result<bool, ApiError> {
        match *self.json {
            Json::Bool(value) => Ok(value),
            _ => Err(self.is_not("true or false")),
        }
    }

    pub(crate) fn integer(self, range: Bounds) -> Result<u32, ApiError> {
        match *self.json {
            Json::Integer(value) => super::integer(self.path, value.into(), range),
            Json::Unsigned(value) => super::integer(self.path, value.into(), range),
            _ => Err(self.is_not("an integer")),
        }
    }

    pub(crate) fn seconds(self, range: Bounds) -> Result<Duration, ApiError> {
        self.integer(range).map(|seconds| Duration::from_secs(seconds.into()))
    }

    /// In a body from `Call::json_with_attributes`.
    pub(crate) fn attribute(self) -> Result<Value<'j>, ApiError> {
        match self.json {
            Json::Text(text) => Ok(Value::Text(text.as_bytes())),
            Json::Digits(digits) => Ok(Value::of_number(digits)),
            _ => Err(self.is_not("a string or a number")),
        }
    }

    /// A refusal that continues the sentence which the field's path begins.
    #[cold]
    pub(crate) fn invalid(self, rule: impl fmt::Display) -> ApiError {
        Code::InvalidParameter.because(format!("{} {rule}", self.path))
    }

    #[cold]
    fn is_not(self, expected: &str) -> ApiError {
        let found = match self.json {
            Json::Text(_) => "a string".to_owned(),
            Json::Array(_) => "an array".to_owned(),
            Json::Object(_) => "an object".to_owned(),
            scalar => scalar.canonical().to_string(),
        };
        self.invalid(format_args!("must be {expected}, not {found}"))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Document;
    use super::*;

    fn keys(body: &str) -> Result<Vec<String>, ApiError> {
        let document = Document::parse(body.as_bytes(), 1000)?;
        let mut seen = Vec::new();
        for item in document.object()?.required("list")?.batch(Bounds::new(1, 2))? {
            for (key, value) in item.object()?.required("map")?.object()?.members() {
                seen.push(format!("{key}={}", value.integer(Bounds::new(0, 99))?));
            }
        }
        Ok(seen)
    }

    #[test]
    fn a_refusal_names_the_path_and_the_rule() {
        let cases = [
            ("[]", "the body must be an object, not an array"),
            (r#"{"list":null}"#, "list is required"),
            (r#"{"list":[]}"#, "list must have from 1 to 2 entries, not 0"),
            (r#"{"list":[null]}"#, "list[0] must be an object, not null"),
            (r#"{"list":[{"map":{}},{}]}"#, "list[1].map is required"),
            (r#"{"list":[{"map":{"a":1.5}}]}"#, r#"list[0].map["a"] must be an integer, not 1.5"#),
            (r#"{"list":[{"map":{"a":-1}}]}"#, r#"list[0].map["a"] must be from 0 to 99, not -1"#),
        ];
        for (body, expected) in cases {
            assert_eq!(keys(body).unwrap_err().message, expected);
        }
    }

    #[test]
    fn the_last_of_a_repeated_key_counts_and_null_is_absent() {
        for repeats in [1, FEW_MEMBERS * 2] {
            let earlier = r#""a":1,"b":1,"#.repeat(repeats);
            let body = format!(r#"{{"list":[{{"map":{{{earlier}"c":3,"b":null,"a":2}}}}]}}"#);
            assert_eq!(keys(&body).unwrap(), ["c=3", "a=2"]);
        }
    }
}
