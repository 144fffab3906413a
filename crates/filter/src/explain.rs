//! Says why a filter does or does not match one message.
//!
//! Invariant: every outcome comes from the code that `Filter::matches` runs, so the two agree.

use std::fmt;
use std::ops::Range;

use crate::error::shorten;
use crate::expr::{Expr, Literals, Node, Test};
use crate::key::Key;
use crate::{Attributes, Filter, Property, Value};

/// Every clause repeats the value that it saw, so a long one is cut.
const VALUE_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Explanation {
    pub matches: bool,
    /// In the order of the source.
    pub clauses: Vec<Clause>,
}

/// One test of one attribute, together with any `NOT` that applies to it alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    /// In bytes of the source.
    pub span: Range<usize>,
    pub text: String,
    pub key: String,
    /// `None` when the attribute is missing.
    pub value: Option<String>,
    pub holds: bool,
    /// Whether it is a reason for the filter's outcome. Under `NOT (a OR b)` a clause that holds
    /// is a reason for failure.
    pub decisive: bool,
    /// What may be a slip in the message or in the filter.
    pub hint: Option<String>,
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { text, key, holds, .. } = self;
        match &self.value {
            Some(value) => write!(f, "{text} is {holds}: {key} is {value:?}"),
            None => write!(f, "{text} is {holds}: {key} is missing"),
        }
    }
}

impl Filter {
    /// Unlike `matches`, this judges every clause, even once the outcome is settled.
    pub fn explain(&self, attributes: &(impl Attributes + ?Sized)) -> Explanation {
        let mut walk = Walk { source: self.source(), attributes, clauses: Vec::new() };
        let matches = self.root().is_none_or(|root| walk.visit(root));
        Explanation { matches, clauses: walk.clauses }
    }
}

struct Walk<'a, A: ?Sized> {
    source: &'a str,
    attributes: &'a A,
    clauses: Vec<Clause>,
}

impl<A: Attributes + ?Sized> Walk<'_, A> {
    fn visit(&mut self, expr: &Expr) -> bool {
        let (mut inner, mut negated) = (expr, false);
        loop {
            match &inner.node {
                Node::Not(operand) => (inner, negated) = (operand, !negated),
                Node::Test { key, test } => return self.judge(expr, key, test),
                Node::And(operands) => return self.join(operands, false) != negated,
                Node::Or(operands) => return self.join(operands, true) != negated,
            }
        }
    }

    /// One operand with the outcome `settling` gives it to the whole.
    fn join(&mut self, operands: &[Expr], settling: bool) -> bool {
        let mut judged = Vec::new();
        for operand in operands {
            let first = self.clauses.len();
            judged.push((self.visit(operand), first..self.clauses.len()));
        }
        let outcome = judged.iter().any(|(holds, _)| *holds == settling) == settling;
        for (_, overruled) in judged.into_iter().filter(|(holds, _)| *holds != outcome) {
            self.clauses[overruled].iter_mut().for_each(|clause| clause.decisive = false);
        }
        outcome
    }

    fn judge(&mut self, clause: &Expr, key: &Key, test: &Test) -> bool {
        let (holds, value) = (clause.matches(self.attributes), key.read(self.attributes));
        self.clauses.push(Clause {
            span: clause.span.clone(),
            text: self.source[clause.span.clone()].to_owned(),
            key: key.to_string(),
            value: value.map(show),
            holds,
            decisive: true,
            hint: match value {
                Some(value) => value_hint(test, value),
                None => key_hint(key, self.attributes),
            },
        });
        holds
    }
}

fn show(value: Value<'_>) -> String {
    match value.text() {
        None => "(an array or a table)".to_owned(),
        Some(text) if text.len() <= VALUE_BYTES => String::from_utf8_lossy(&text).into_owned(),
        Some(text) => {
            let start = String::from_utf8_lossy(&text[..VALUE_BYTES]);
            format!("{}...", start.trim_end_matches(char::REPLACEMENT_CHARACTER))
        }
    }
}

fn key_hint(key: &Key, attributes: &(impl Attributes + ?Sized)) -> Option<String> {
    match key {
        Key::Attribute(name) => case_hint(name, attributes).or_else(|| {
            let property = Property::resembling(name)?;
            attributes.property(property)?;
            Some(format!("the message has the property {}, which is no attribute", property.name()))
        }),
        Key::Property(property) => {
            let mut hint = None;
            attributes.for_each(&mut |name, _| {
                if hint.is_none() && Property::resembling(name) == Some(*property) {
                    let name = shorten(&String::from_utf8_lossy(name));
                    hint = Some(format!(
                        "the message has the attribute :{name:?}, which is no property"
                    ));
                }
            });
            hint
        }
    }
}

fn case_hint(key: &[u8], attributes: &(impl Attributes + ?Sized)) -> Option<String> {
    let (wanted, mut hint) = (lowercase(key), None);
    attributes.for_each(&mut |other, _| {
        if hint.is_none() && lowercase(other) == wanted {
            let other = shorten(&String::from_utf8_lossy(other));
            hint = Some(format!("the message has {other:?}, and keys are case-sensitive"));
        }
    });
    hint
}

fn value_hint(test: &Test, value: Value<'_>) -> Option<String> {
    if test.passes(value) {
        return None;
    }
    let Some(text) = value.text() else {
        return Some("an array or a table compares with nothing".to_owned());
    };
    let folded = lowercase(&text);
    let (differs_by_case, needs_number) = match test {
        Test::Present => (false, false),
        Test::Order(..) => (false, true),
        Test::Call(function, part) => {
            (function.holds(folded.as_bytes(), lowercase(part).as_bytes()), false)
        }
        Test::OneOf(Literals { texts, .. }) => {
            (texts.iter().any(|listed| lowercase(listed) == folded), texts.is_empty())
        }
    };
    let hint = if test.passes(Value::Text(text.trim_ascii())) {
        "the value has white space around it"
    } else if differs_by_case {
        "the value differs only by case, and values are case-sensitive"
    } else if needs_number && value.number().is_none() {
        "the value is no number; a number looks like 40, -4.5 or 1e3"
    } else {
        return None;
    };
    Some(hint.to_owned())
}

fn lowercase(text: &[u8]) -> String {
    String::from_utf8_lossy(text).to_lowercase()
}
