//! A parsed filter together with the text it came from.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::expr::Expr;
use crate::{Attributes, ParseError, Syntax, parse};

/// A condition on a message's attributes. The default matches everything.
///
/// Clones share one tree. Two filters are equal when their sources are.
#[derive(Clone, Default)]
pub struct Filter(Arc<Parsed>);

#[derive(Default)]
struct Parsed {
    source: Box<str>,
    root: Option<Expr>,
}

impl Filter {
    pub fn parse(source: &str, syntax: Syntax) -> Result<Self, ParseError> {
        let root = parse::parse(source, syntax).map_err(|mistake| mistake.locate(source))?;
        Ok(Self(Arc::new(Parsed { source: source.into(), root })))
    }

    /// The text that was parsed, byte for byte.
    pub fn source(&self) -> &str {
        &self.0.source
    }

    /// Whether the source is empty or blank, so that everything matches.
    pub fn is_empty(&self) -> bool {
        self.root().is_none()
    }

    pub fn matches(&self, attributes: &(impl Attributes + ?Sized)) -> bool {
        self.root().is_none_or(|root| root.matches(attributes))
    }

    pub(crate) fn root(&self) -> Option<&Expr> {
        self.0.root.as_ref()
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Filter").field(&self.source()).finish()
    }
}

impl PartialEq for Filter {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl Eq for Filter {}

impl Hash for Filter {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.source().hash(state);
    }
}
