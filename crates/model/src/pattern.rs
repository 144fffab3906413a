//! A regular expression over names, as RabbitMQ's policies and permissions have them.

use std::fmt;
use std::sync::{Arc, OnceLock};

use fancy_regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

const MAX_BYTES: usize = 16 * 1024;
const MAX_COMPILED_BYTES: usize = 2 << 20;
/// Only look-arounds and back-references backtrack. A name that takes more steps does not match.
const MAX_STEPS: usize = 10_000;

/// It is searched for, not anchored, and letter case counts. One that was stored is compiled when
/// it is first used.
#[derive(Clone, Deserialize, Serialize)]
#[serde(from = "String", into = "String")]
pub struct NamePattern(Arc<(String, OnceLock<Result<Regex, String>>)>);

impl NamePattern {
    /// A refusal continues a sentence that begins with the pattern's name.
    pub fn new(source: &str) -> Result<Self, String> {
        let pattern = Self::from(source.to_owned());
        if !pattern.takes_every_name() {
            pattern.compiled().as_ref().map_err(String::clone)?;
        }
        Ok(pattern)
    }

    /// What matches only `text`, as a part of a pattern.
    pub fn escape(text: &str) -> String {
        fancy_regex::escape(text).into_owned()
    }

    pub fn source(&self) -> &str {
        &self.0.0
    }

    /// As far as its spelling shows.
    pub fn takes_every_name(&self) -> bool {
        matches!(self.source(), ".*" | "^.*" | ".*$" | "^.*$" | "^")
    }

    pub fn is_found_in(&self, name: &str) -> bool {
        self.takes_every_name()
            || self.compiled().as_ref().is_ok_and(|it| it.is_match(name).unwrap_or(false))
    }

    fn compiled(&self) -> &Result<Regex, String> {
        self.0.1.get_or_init(|| match self.source() {
            long if long.len() > MAX_BYTES => Err(format!("must have at most {MAX_BYTES} bytes")),
            source => RegexBuilder::new(source)
                .backtrack_limit(MAX_STEPS)
                .delegate_size_limit(MAX_COMPILED_BYTES)
                .build()
                .map_err(|cause| format!("is not a regular expression: {cause}")),
        })
    }
}

impl From<String> for NamePattern {
    fn from(source: String) -> Self {
        Self(Arc::new((source, OnceLock::new())))
    }
}

impl From<NamePattern> for String {
    fn from(pattern: NamePattern) -> Self {
        pattern.source().into()
    }
}

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl Eq for NamePattern {}

impl fmt::Debug for NamePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.source().fmt(f)
    }
}
