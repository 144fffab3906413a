//! Finds the parts of a filter whose outcome no message can change.
//!
//! Invariant: a warning is always true. What cannot be proved within a fixed effort gets none.

use std::fmt;
use std::ops::Range;

use crate::Filter;
use crate::error::shorten;
use crate::expr::{Expr, Node};
use crate::facts::{Fact, conflict};

/// The search is exponential in the number of `OR`s, so one filter gets only this many steps.
const EFFORT: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    pub kind: WarningKind,
    /// In bytes of the source.
    pub span: Range<usize>,
    /// `None` when the warning is about the whole filter.
    part: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WarningKind {
    NeverMatches,
    AlwaysMatches,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.kind {
            WarningKind::NeverMatches => {
                "can never match: its conditions exclude each other; should an AND be an OR?"
            }
            WarningKind::AlwaysMatches => {
                "always matches: its conditions leave nothing out; should an OR be an AND?"
            }
        };
        match &self.part {
            Some(part) => write!(f, "the part {part} {verdict}"),
            None => write!(f, "the filter {verdict}"),
        }
    }
}

impl Filter {
    /// The outermost parts that are constant. An empty filter is meant to be, and gets no warning.
    pub fn warnings(&self) -> Vec<Warning> {
        let (mut warnings, mut search) = (Vec::new(), Search { steps_left: EFFORT });
        let mut pending: Vec<_> = self.root().map(|root| (root, true)).into_iter().collect();
        while let Some((expr, is_whole)) = pending.pop() {
            let mut outcomes =
                [(true, WarningKind::NeverMatches), (false, WarningKind::AlwaysMatches)]
                    .into_iter();
            let impossible =
                outcomes.find(|&(outcome, _)| !search.may_meet(vec![(expr, outcome)], Vec::new()));
            match (impossible, &expr.node) {
                (Some((_, kind)), _) => {
                    let part = (!is_whole).then(|| shorten(&self.source()[expr.span.clone()]));
                    warnings.push(Warning { kind, span: expr.span.clone(), part });
                }
                (None, Node::Test { .. }) => {}
                (None, Node::Not(inner)) => pending.push((inner, false)),
                (None, Node::And(parts) | Node::Or(parts)) => {
                    pending.extend(parts.iter().rev().map(|part| (part, false)));
                }
            }
        }
        warnings
    }
}

struct Search {
    steps_left: usize,
}

impl Search {
    /// False only if no message with these `facts` gives each of `goals` its outcome.
    fn may_meet<'a>(&mut self, mut goals: Vec<(&'a Expr, bool)>, mut facts: Vec<Fact<'a>>) -> bool {
        // Choices come last, when the facts can rule most of them out.
        let mut choices = Vec::new();
        while let Some((expr, holds)) = goals.pop() {
            let Some(steps_left) = self.steps_left.checked_sub(1 + facts.len()) else {
                return true;
            };
            self.steps_left = steps_left;
            match (&expr.node, holds) {
                (Node::Test { key, test }, _) => {
                    facts.push(Fact { key, test, holds });
                    if conflict(key, &facts) {
                        return false;
                    }
                }
                (Node::Not(inner), _) => goals.push((inner, !holds)),
                (Node::And(parts), true) | (Node::Or(parts), false) => {
                    goals.extend(parts.iter().map(|part| (part, holds)));
                }
                (Node::And(parts) | Node::Or(parts), _) => choices.push((expr, holds, parts)),
            }
        }
        let Some((_, holds, parts)) = choices.pop() else { return true };
        parts.iter().any(|part| {
            let others = choices.iter().map(|&(expr, holds, _)| (expr, holds));
            self.may_meet(others.chain([(part, holds)]).collect(), facts.clone())
        })
    }
}
