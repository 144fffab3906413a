//! The language through its public interface, in one binary so that it links once.

mod cases;
mod errors;
mod index;
mod insight;
mod limits;
mod properties;
mod values;

use fanq_filter::{Filter, ParseError, Syntax, Value};

#[track_caller]
fn filter(source: &str) -> Filter {
    Filter::parse(source, Syntax::WIDEST).unwrap_or_else(|error| panic!("{source}: {error}"))
}

#[track_caller]
fn refusal(source: &str, syntax: Syntax) -> ParseError {
    Filter::parse(source, syntax).expect_err(source)
}

fn text(text: &str) -> Value<'_> {
    Value::Text(text.as_bytes())
}
