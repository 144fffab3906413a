//! What a filter requires of a message, in terms that the index can look up.
//!
//! Invariant: whenever a filter matches, all terms of one of its alternatives hold. Leaving a term
//! out keeps that true, which is how the size of the result is bounded.

use std::ops::Range;
use std::sync::Arc;

use crate::expr::{Expr, Function, Node, Order, Test};
use crate::facts::opposite;
use crate::key::Key;
use crate::number::Number;

const MAX_TERMS: usize = 8;

/// A number, or with `true` the place just above it. That makes every interval half-open.
pub(super) type Point = (Number, bool);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Term {
    pub(super) key: Key,
    pub(super) condition: Condition,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Condition {
    Text(Arc<[u8]>),
    Number(Number),
    Prefix(Arc<[u8]>),
    Suffix(Arc<[u8]>),
    Within(Range<Point>),
    Present,
    /// Of a negated comparison, which also holds for what is no number. It can only narrow `Within`.
    WithinIfNumber(Range<Point>),
}

impl Term {
    /// Of two terms, that with the lower rank tends to hold for fewer messages.
    pub(super) fn rank(&self) -> u8 {
        match &self.condition {
            Condition::Text(_) | Condition::Number(_) => 0,
            Condition::Prefix(_) | Condition::Suffix(_) => 1,
            Condition::Within(range)
                if range.start.0 != Number::BOTTOM && range.end.0 != Number::TOP =>
            {
                2
            }
            Condition::Within(_) => 3,
            Condition::Present => 4,
            Condition::WithinIfNumber(_) => 5,
        }
    }
}

/// An alternative without terms requires nothing, and a filter without alternatives never matches.
pub(super) fn alternatives(root: &Expr) -> Vec<Vec<Term>> {
    let mut all = required(root, true);
    for terms in &mut all {
        terms.retain(|term| !matches!(term.condition, Condition::WithinIfNumber(_)));
    }
    all
}

/// For `expr` to come out as `outcome`.
fn required(expr: &Expr, outcome: bool) -> Vec<Vec<Term>> {
    match (&expr.node, outcome) {
        (Node::Test { key, test }, _) => {
            let conditions = conditions(test, outcome);
            let alone = |condition| vec![Term { key: key.clone(), condition }];
            conditions.map_or(vec![Vec::new()], |all| all.into_iter().map(alone).collect())
        }
        (Node::Not(inner), _) => required(inner, !outcome),
        (Node::Or(clauses), true) | (Node::And(clauses), false) => {
            clauses.iter().flat_map(|clause| required(clause, outcome)).collect()
        }
        (Node::And(clauses), true) | (Node::Or(clauses), false) => {
            let mut factors =
                Vec::from_iter(clauses.iter().map(|clause| required(clause, outcome)));
            factors.sort_by_key(|factor| (factor.iter().any(Vec::is_empty), factor.len()));
            // Multiplying out grows exponentially, and the index must stay in proportion to the filter.
            let budget = 64 + 2 * factors.iter().map(Vec::len).sum::<usize>();
            factors.iter().fold(vec![Vec::new()], |so_far, factor| {
                match so_far.len() * factor.len() <= budget {
                    true => so_far
                        .iter()
                        .flat_map(|one| factor.iter().filter_map(|other| both(one, other)))
                        .collect(),
                    false => so_far,
                }
            })
        }
    }
}

/// Those of which one holds if the test has this outcome, or `None` if it then requires nothing.
fn conditions(test: &Test, outcome: bool) -> Option<Vec<Condition>> {
    Some(match (test, outcome) {
        (Test::Order(order, bound), true) => vec![Condition::Within(interval(*order, *bound))],
        (Test::Order(order, bound), false) => {
            vec![Condition::WithinIfNumber(interval(opposite(*order), *bound))]
        }
        (_, false) => return None,
        (Test::OneOf(literals), _) => {
            let texts = literals.texts.iter().map(|text| Condition::Text((**text).into()));
            texts.chain(literals.numbers.iter().copied().map(Condition::Number)).collect()
        }
        (Test::Call(Function::HasPrefix, part), _) => vec![Condition::Prefix((**part).into())],
        (Test::Call(Function::HasSuffix, part), _) => vec![Condition::Suffix((**part).into())],
        (Test::Present | Test::Call(Function::Contains, _), _) => vec![Condition::Present],
    })
}

fn interval(order: Order, bound: Number) -> Range<Point> {
    match order {
        Order::Less => (Number::BOTTOM, false)..(bound, false),
        Order::LessOrEqual => (Number::BOTTOM, false)..(bound, true),
        Order::Greater => (bound, true)..(Number::TOP, false),
        Order::GreaterOrEqual => (bound, false)..(Number::TOP, false),
    }
}

/// With the bounds on one attribute taken together. `None` if those exclude each other.
fn both(one: &[Term], other: &[Term]) -> Option<Vec<Term>> {
    use Condition::{Within, WithinIfNumber};
    let mut terms = one.to_vec();
    for term in other {
        let is_interval = |it: &Term| matches!(it.condition, Within(_) | WithinIfNumber(_));
        let earlier = terms.iter_mut().find(|it| is_interval(it) && it.key == term.key);
        match (earlier.map(|it| &mut it.condition), &term.condition) {
            (Some(earlier), Within(new) | WithinIfNumber(new)) => {
                let (Within(old) | WithinIfNumber(old)) = &*earlier else {
                    unreachable!("an interval")
                };
                let common = old.start.max(new.start)..old.end.min(new.end);
                *earlier = match (&*earlier, &term.condition) {
                    (WithinIfNumber(_), WithinIfNumber(_)) => WithinIfNumber(common),
                    _ if common.is_empty() => return None,
                    _ => Within(common),
                };
            }
            _ => {
                if !terms.contains(term) {
                    terms.push(term.clone());
                }
            }
        }
    }
    terms.sort_by_key(Term::rank);
    terms.truncate(MAX_TERMS);
    Some(terms)
}
