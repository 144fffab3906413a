//! Decides whether the outcomes wanted of one attribute's tests exclude each other.
//!
//! Invariant: it may miss a conflict, but never reports one that some value escapes.

use crate::Value;
use crate::expr::{Function, Literals, Order, Test};
use crate::key::Key;
use crate::number::Number;

/// A test, and the outcome that is wanted of it.
#[derive(Clone, Copy)]
pub(crate) struct Fact<'a> {
    pub(crate) key: &'a Key,
    pub(crate) test: &'a Test,
    pub(crate) holds: bool,
}

pub(crate) fn conflict(key: &Key, facts: &[Fact<'_>]) -> bool {
    let facts: Vec<_> = facts.iter().copied().filter(|fact| fact.key == key).collect();
    let Some((newest, earlier)) = facts.split_last() else { return false };
    let list = facts.iter().find_map(|fact| match fact.test {
        Test::OneOf(literals) if fact.holds => Some(literals),
        _ => None,
    });
    earlier.iter().any(|fact| excludes(fact, newest) || excludes(newest, fact))
        || list.is_some_and(|Literals { texts, numbers }| {
            !texts.iter().any(|text| allow_text(&facts, text))
                && !numbers.iter().any(|number| allow_number(&facts, number))
        })
}

fn excludes(first: &Fact<'_>, second: &Fact<'_>) -> bool {
    if !first.holds {
        return false;
    }
    match (first.test, second.test, second.holds) {
        (_, Test::Present, holds) => !holds,
        // The first makes the value a number, so a failed comparison means the opposite one.
        (Test::Order(order, bound), Test::Order(other, limit), holds) => {
            let other = if holds { *other } else { opposite(*other) };
            points_up(*order) != points_up(other)
                && !(order.holds(limit.cmp(bound)) && other.holds(bound.cmp(limit)))
        }
        (Test::Call(function, part), Test::Call(other, piece), true) => {
            function == other
                && *function != Function::Contains
                && !function.holds(part, piece)
                && !function.holds(piece, part)
        }
        (Test::Call(function, part), Test::Call(other, piece), false) => {
            (function == other || *other == Function::Contains) && other.holds(part, piece)
        }
        _ => false,
    }
}

fn points_up(order: Order) -> bool {
    matches!(order, Order::Greater | Order::GreaterOrEqual)
}

pub(crate) fn opposite(order: Order) -> Order {
    match order {
        Order::Less => Order::GreaterOrEqual,
        Order::LessOrEqual => Order::Greater,
        Order::Greater => Order::LessOrEqual,
        Order::GreaterOrEqual => Order::Less,
    }
}

fn allow_text(facts: &[Fact<'_>], text: &[u8]) -> bool {
    // A large float is not the number that its text spells.
    let spelled = str::from_utf8(text).unwrap_or_default();
    let floats = [spelled.parse().map(Value::Float), spelled.parse().map(Value::Float32)];
    let mut values = [Value::Text(text)].into_iter().chain(floats.into_iter().flatten());
    values.any(|value| facts.iter().all(|fact| fact.test.passes(value) == fact.holds))
}

/// A number has many spellings, so a test of the text is taken to go either way.
fn allow_number(facts: &[Fact<'_>], number: &Number) -> bool {
    facts.iter().all(|fact| match fact.test {
        Test::Order(order, bound) => order.holds(number.cmp(bound)) == fact.holds,
        Test::OneOf(Literals { numbers, .. }) if numbers.contains(number) => fact.holds,
        Test::OneOf(Literals { texts, .. }) => !fact.holds || !texts.is_empty(),
        Test::Present | Test::Call(..) => true,
    })
}
