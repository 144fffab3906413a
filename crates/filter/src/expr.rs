//! The syntax tree and what it means for a message.
//!
//! Invariant: the parser bounds the tree's depth, so walking it by recursion is safe.

use std::cmp::Ordering;
use std::ops::Range;

use crate::key::Key;
use crate::number::Number;
use crate::{Attributes, Value};

#[derive(Debug)]
pub(crate) struct Expr {
    pub(crate) node: Node,
    /// The bytes of the source that this clause was parsed from.
    pub(crate) span: Range<usize>,
}

#[derive(Debug)]
pub(crate) enum Node {
    /// False when the attribute is missing, whatever the test.
    Test {
        key: Key,
        test: Test,
    },
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

#[derive(Debug)]
pub(crate) enum Test {
    Present,
    /// Both `=` and `IN`; `!=` is this under a `Not`.
    OneOf(Literals),
    Order(Order, Number),
    Call(Function, Box<[u8]>),
}

/// Kept by kind, so that a value is read once for each kind however long the list is.
#[derive(Debug, Default)]
pub(crate) struct Literals {
    pub(crate) texts: Vec<Box<[u8]>>,
    pub(crate) numbers: Vec<Number>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Order {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Function {
    HasPrefix,
    HasSuffix,
    Contains,
}

impl Expr {
    pub(crate) fn matches(&self, attributes: &(impl Attributes + ?Sized)) -> bool {
        match &self.node {
            Node::Test { key, test } => {
                key.read(attributes).is_some_and(|value| test.passes(value))
            }
            Node::Not(inner) => !inner.matches(attributes),
            Node::And(clauses) => clauses.iter().all(|clause| clause.matches(attributes)),
            Node::Or(clauses) => clauses.iter().any(|clause| clause.matches(attributes)),
        }
    }
}

impl Test {
    pub(crate) fn passes(&self, value: Value<'_>) -> bool {
        match self {
            Self::Present => true,
            Self::OneOf(literals) => literals.include(value),
            Self::Order(order, bound) => value.number().is_some_and(|n| order.holds(n.cmp(bound))),
            Self::Call(function, part) => {
                value.with_text(|text| function.holds(text, part)).unwrap_or(false)
            }
        }
    }
}

impl Literals {
    fn include(&self, value: Value<'_>) -> bool {
        let Self { texts, numbers } = self;
        let is_listed = |text: &[u8]| texts.iter().any(|listed| **listed == *text);
        (!texts.is_empty() && value.with_text(is_listed).unwrap_or(false))
            || (!numbers.is_empty() && value.number().is_some_and(|n| numbers.contains(&n)))
    }
}

impl Order {
    pub(crate) fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Greater => ordering.is_gt(),
            Self::GreaterOrEqual => ordering.is_ge(),
        }
    }
}

impl Function {
    pub(crate) const ALL: [Self; 3] = [Self::HasPrefix, Self::HasSuffix, Self::Contains];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::HasPrefix => "hasPrefix",
            Self::HasSuffix => "hasSuffix",
            Self::Contains => "contains",
        }
    }

    pub(crate) fn holds(self, text: &[u8], part: &[u8]) -> bool {
        match self {
            Self::HasPrefix => text.starts_with(part),
            Self::HasSuffix => text.ends_with(part),
            Self::Contains => memchr::memmem::find(text, part).is_some(),
        }
    }
}
